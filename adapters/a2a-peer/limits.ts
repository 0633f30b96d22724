import { getHeapStatistics } from 'node:v8';

const MIB = 1024 * 1024;
const heapBytes = getHeapStatistics().heap_size_limit;

/** Of one reply or event, after decompression. On its way to the store a text is copied several times. */
export const MAX_REPLY_BYTES = Math.min(128, Math.ceil(heapBytes / 32 / MIB)) * MIB;

/** Of one reply or event, and of all data of a turn. Parsed, a value such as `[]` takes tens of times its text. */
export const MAX_VALUES = Math.min(1000, Math.ceil(heapBytes / 4 / MIB)) * 1000;

/** A value too deep for the stack cannot be copied or stored. */
export const MAX_DEPTH = 200;
