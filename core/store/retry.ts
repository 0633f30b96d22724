import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../api/errors.js';

const RETRY_MS = 500;

/** Tries `work` again for as long as the store is unavailable and `keepTrying` agrees. It keeps no process alive. */
export async function retryWhileStoreIsDown<T>(
  work: () => Promise<T>,
  keepTrying?: (error: unknown, tries: number) => boolean,
): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, 'STORE_UNAVAILABLE') || keepTrying?.(error, tries) === false) throw error;
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}
