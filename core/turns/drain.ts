import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { LiveTask } from '../api/reload.js';
import type { Dispatcher } from './dispatcher.js';

const LOOK_MS = 100;

/** `RunningRouter.drain`. It looks now and then, so that no turn pays for it. */
export async function* drain(
  dispatcher: Dispatcher,
  stop: () => Promise<void>,
  signal?: AbortSignal,
): AsyncGenerator<LiveTask[]> {
  const { log } = dispatcher.dependencies;
  const resume = dispatcher.holdNewTurns();
  log.info('draining: no new turn begins');
  try {
    let shown: LiveTask[] | undefined;
    let stopping: Promise<void> | undefined;
    while (!stopping) {
      const live = dispatcher.liveTasks();
      // At once, before an answer sets a turn to work again.
      if (live.every(({ isAsking }) => isAsking)) stopping = stop();
      if (!isDeepStrictEqual(live, shown)) yield (shown = live);
      await (stopping ?? sleep(LOOK_MS, undefined, { signal }));
    }
  } finally {
    await resume();
  }
}
