import { useEffect, useRef, useState } from 'preact/hooks';
import type { Refusal } from '../../api/index.js';
import { get, refusalOf } from './client.js';

export const POLL_MS = 2000;

/** A suspended router keeps its port open, and the page must not go on calling it live. */
const PATIENCE_MS = 15_000;

const changes = new EventTarget();

/** Has every poll ask again now. */
export function refresh(): void {
  changes.dispatchEvent(new Event('change'));
}

export interface Loaded<T> {
  value?: T;
  error?: Refusal;
}

/** The answer to `path`, asked for again after each pause. It is never the answer to an earlier path. */
export function useAnswer<T>(path: string | undefined, { repeat = true } = {}): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    let asking: AbortController | undefined;
    let timer: number | undefined;
    const end = (): void => {
      asking?.abort();
      clearTimeout(timer);
    };
    const load = async (signal: AbortSignal): Promise<void> => {
      const result: Loaded<T> = await get<T>(
        path,
        repeat ? AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) : signal,
      ).then(
        (value) => ({ value }),
        (error: unknown) => ({ error: refusalOf(error) }),
      );
      if (signal.aborted) return;
      setLoaded({ path, ...result });
      if (repeat) timer = setTimeout(ask, POLL_MS);
    };
    const ask = (): void => {
      end();
      asking = new AbortController();
      void load(asking.signal);
    };
    ask();
    if (repeat) changes.addEventListener('change', ask);
    return () => {
      end();
      changes.removeEventListener('change', ask);
    };
  }, [path, repeat]);
  return loaded.path === path ? loaded : {};
}

export interface Action {
  busy: boolean;
  error?: Refusal;
  /** Does nothing while an earlier call is under way. */
  run: (work: () => Promise<unknown>) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  const running = useRef(false);
  const run = (work: () => Promise<unknown>): void => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    void work()
      .then(() => undefined, refusalOf)
      .then((error) => {
        running.current = false;
        setState({ busy: false, error });
        refresh();
      });
  };
  return { ...state, run };
}
