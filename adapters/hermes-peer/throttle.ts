import { setTimeout as sleep } from 'node:timers/promises';

/** Hermes allows 60 calls a minute, reads included. The margin covers its clock, and leaves room to cancel. */
const WINDOW_MS = 62_000;
const ORDINARY_CALLS = 52;
const ALL_CALLS = 58;

/** Returns a function that resolves when one more call stays within Hermes' rate limit. */
export function createThrottle(): (urgent: boolean, signal?: AbortSignal) => Promise<void> {
  let calls: number[] = [];
  return async (urgent, signal) => {
    for (;;) {
      const now = Date.now();
      calls = calls.filter((time) => time > now - WINDOW_MS);
      const blocker = calls.at(-(urgent ? ALL_CALLS : ORDINARY_CALLS));
      if (blocker === undefined) {
        calls.push(now);
        return;
      }
      await sleep(Math.min(blocker + WINDOW_MS - now, 1000), undefined, { signal });
    }
  };
}
