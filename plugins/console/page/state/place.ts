import { useEffect, useState } from 'preact/hooks';
import { withQuery } from './client.js';

/** Where the operator is. It is kept in the URL's fragment, so that a reload and the back button work. */
export interface Place {
  view: string;
  agent?: string;
  caller?: string;
  context?: string;
  search?: string;
  state?: string;
  task?: string;
}

export function linkTo({ view, ...query }: Place): string {
  return withQuery(`#/${view}`, query);
}

export function go(place: Place): void {
  location.hash = linkTo(place);
}

/** Goes there without a step in the browser's history. */
export function replacePlace(place: Place): void {
  location.replace(linkTo(place));
}

function currentPlace(): Place {
  const [, view = 'tasks', query] = /^#\/(\w+)\??(.*)$/.exec(location.hash) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = (): void => setPlace(currentPlace());
    update();
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return place;
}

/** State that belongs to a step in the browser's history, so that the back button and a reload bring it back. */
export function useHistoryState<T>(key: string, initial: T): [T, (value: T) => void] {
  const kept = (): T | undefined => (history.state as Record<string, T> | null)?.[key];
  const [value, setValue] = useState(kept() ?? initial);
  useEffect(() => {
    // A link makes a new step, which has nothing yet and goes on with the value.
    const restore = (): void => setValue((current) => kept() ?? current);
    addEventListener('popstate', restore);
    return () => removeEventListener('popstate', restore);
  }, [key]);
  const { hash } = location;
  useEffect(() => history.replaceState({ [key]: value }, ''), [key, value, hash]);
  return [value, setValue];
}
