import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../errors.js';

const RETRY_MS = 500;

/** For a read or write within a turn, which an outage of the store must not fail. It keeps no process alive. */
export async function retryWhileStoreIsDown<T>(work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}
