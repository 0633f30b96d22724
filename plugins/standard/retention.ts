import type { Plugin } from '../../core/index.js';

const HOUR_MS = 60 * 60 * 1000;
/** Erasing rewrites the database and holds up all calls, so it gets a thousandth of the time at most. */
const REST_FACTOR = 1000;

/** Prunes the tasks that ended this long ago: at the start and every hour, or less often if that takes long. */
export function retention(days: number): Plugin {
  const stopping = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let pruning: Promise<void> | undefined;
  return {
    name: 'retention',
    setup(router) {
      const prune = async (): Promise<void> => {
        const began = Date.now();
        await router.prune(began - days * 24 * HOUR_MS, stopping.signal).then(
          (tasks) => router.log[tasks > 0 ? 'info' : 'debug']({ tasks }, 'pruned'),
          (err: unknown) => router.log.warn({ err }, 'could not prune'),
        );
        const pause = Math.min(Math.max(HOUR_MS, (Date.now() - began) * REST_FACTOR), 24 * HOUR_MS);
        if (!stopping.signal.aborted) timer = setTimeout(() => void (pruning = prune()), pause).unref();
      };
      // Not in `start`, since a reload may yet be refused.
      router.hooks.configured.tap('retention', () => void (pruning = prune()));
    },
    stop() {
      clearTimeout(timer);
      stopping.abort();
      return pruning;
    },
  };
}
