import { setTimeout as sleep } from 'node:timers/promises';
import { RouterError } from '../../../../core/index.js';

const FIRST_RETRY_MS = 500;
const SLOWEST_RETRY_MS = 5 * 60_000;

/**
 * Calls `deliver` until it succeeds, with pauses that double up to five minutes. Throws a `RouterError` at once, any
 * other error once the time `giveUpAt` has passed, and when the signal ends a pause.
 */
export async function retryDelivery(
  deliver: () => Promise<void>,
  { giveUpAt, signal }: { giveUpAt: number; signal: AbortSignal },
): Promise<void> {
  for (let pause = FIRST_RETRY_MS; ; pause = Math.min(pause * 2, SLOWEST_RETRY_MS)) {
    try {
      await deliver();
      return;
    } catch (error) {
      if (error instanceof RouterError || Date.now() >= giveUpAt) throw error;
    }
    await sleep(pause, undefined, { signal });
  }
}
