import { useEffect, useRef, useState } from 'preact/hooks';
import type { Refusal } from '../../api/index.js';
import { get, isAway, PATIENCE_MS, refusalOf } from './client.js';

export const POLL_MS = 2000;

const changes = new EventTarget();

/** Has every poll ask again now. */
export function refresh(): void {
  changes.dispatchEvent(new Event('change'));
}

export interface Loaded<T> {
  value?: T;
  error?: Refusal;
}

interface Polling {
  /** With `false` it is asked for once, or until the router is there to answer. */
  repeat?: boolean;
  pauseMs?: number;
  /** Whether it is also asked for while the tab is hidden. */
  whileHidden?: boolean;
}

/**
 * The answer to `path`, asked for again after each pause. It is never the answer to an earlier path. While the router
 * is away, the last one stays beside the error, so that no form leaves the page.
 */
export function useAnswer<T>(
  path: string | undefined,
  { repeat = true, pauseMs = POLL_MS, whileHidden = false }: Polling = {},
): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    let asking: AbortController | undefined;
    let timer: number | undefined;
    let value: T | undefined;
    const end = (): void => {
      asking?.abort();
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', ask);
    };
    const load = async (signal: AbortSignal): Promise<void> => {
      let error: Refusal | undefined;
      try {
        value = await get<T>(
          path,
          repeat ? AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) : signal,
        );
      } catch (thrown) {
        error = refusalOf(thrown);
      }
      if (signal.aborted) return;
      setLoaded({ path, value: !error || isAway(error) ? value : undefined, error });
      if (repeat || isAway(error)) timer = setTimeout(askIfSeen, error ? POLL_MS : pauseMs);
    };
    const ask = (): void => {
      end();
      asking = new AbortController();
      void load(asking.signal);
    };
    const askIfSeen = (): void => {
      if (document.hidden && !whileHidden) document.addEventListener('visibilitychange', ask);
      else ask();
    };
    ask();
    if (repeat) changes.addEventListener('change', ask);
    return () => {
      end();
      changes.removeEventListener('change', ask);
    };
  }, [path, repeat, pauseMs, whileHidden]);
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
