import { useEffect, useState } from 'preact/hooks';

/** Drafts are in `localStorage`, because the link to a restarted router opens a new tab. */
const PREFIX = 'a2a-router-draft:';

/** A draft is somebody's words, so one that is left alone for this long is deleted. */
const KEEP_MS = 7 * 24 * 3600_000;

type Fields = Record<string, string>;

/** What the browser would not store, because its storage is full or turned off. It lasts until a reload. */
const unsaved = new Map<string, Fields>();
const changes = new EventTarget();

function attempt<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

function isFields(value: unknown): value is Fields {
  return value instanceof Object && Object.values(value).every((field) => typeof field === 'string');
}

function stored(item: string): Fields | undefined {
  const kept = attempt((): unknown => JSON.parse(localStorage.getItem(item) ?? ''));
  if (!(kept instanceof Object && 'time' in kept && 'fields' in kept)) return undefined;
  return Date.now() - Number(kept.time) < KEEP_MS && isFields(kept.fields) ? kept.fields : undefined;
}

const read = (key: string): Fields | undefined => unsaved.get(key) ?? stored(PREFIX + key);

function write(key: string, fields: Fields | undefined): void {
  unsaved.delete(key);
  try {
    if (fields) localStorage.setItem(PREFIX + key, JSON.stringify({ time: Date.now(), fields }));
    else localStorage.removeItem(PREFIX + key);
  } catch {
    if (fields) unsaved.set(key, fields);
    // Otherwise a reload would bring back older words, which may have been sent since.
    attempt(() => localStorage.removeItem(PREFIX + key));
  }
  changes.dispatchEvent(new Event('change'));
}

function deleteExpired(): void {
  for (const item of Object.keys(localStorage))
    if (item.startsWith(PREFIX) && !stored(item)) localStorage.removeItem(item);
}

attempt(deleteExpired);

export interface Draft<Kept extends Fields> {
  fields: Kept;
  edit: (changed: Partial<Kept>) => void;
  /** Call it once the draft has been sent. It also works after the form has left the page. */
  clear: () => void;
  /** `false` if a reload would lose the draft. */
  isSaved: boolean;
}

/** What is typed into a form, kept across reloads and restarts. Every tab shows the same draft under one `key`. */
export function useDraft<Kept extends Fields>(key: string, empty: Kept): Draft<Kept> {
  const [, redraw] = useState({});
  useEffect(() => {
    const update = (): void => redraw({});
    changes.addEventListener('change', update);
    addEventListener('storage', update);
    return () => {
      changes.removeEventListener('change', update);
      removeEventListener('storage', update);
    };
  }, []);
  return {
    fields: { ...empty, ...read(key) },
    edit: (changed) => {
      write(key, Object.assign({}, read(key), changed));
      redraw({});
    },
    clear: () => write(key, undefined),
    isSaved: !unsaved.has(key),
  };
}
