import { getHeapStatistics } from 'node:v8';

const MIB = 1024 * 1024;
const heapBytes = getHeapStatistics().heap_size_limit;

/** Of one reply or event, after decompression. On its way to the store a text is copied several times. */
export const MAX_REPLY_BYTES = Math.min(128, Math.ceil(heapBytes / 32 / MIB)) * MIB;

/** Of one reply or event, and of all data of a turn. Parsed, a value such as `[]` takes tens of times its text. */
export const MAX_VALUES = Math.min(1000, Math.ceil(heapBytes / 4 / MIB)) * 1000;

/** A week is the longest window of a provider's subscription. */
const LONGEST_WAIT_MS = 8 * 24 * 60 * 60_000;

/** A time until which a peer wants to be waited for, unless it is no time, has passed or is too far off. */
export function timeToWaitFor(ms: number): Date | undefined {
  const left = ms - Date.now();
  return left > 0 && left <= LONGEST_WAIT_MS ? new Date(ms) : undefined;
}

/** A value too deep for the stack cannot be copied or stored. */
export const MAX_DEPTH = 200;
