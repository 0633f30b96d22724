import { getHeapStatistics } from 'node:v8';
import { inboundErrors } from './errors.js';

const HEAP_BYTES = getHeapStatistics().heap_size_limit;

/** A cancel, a query or a short message always gets through. `maxOpenStreams` bounds those that wait. */
const SMALL_BYTES = 16 * 1024;
/** A request is in memory several times over: as bytes, as text, and as values. */
const ROOM_BYTES = Math.floor(HEAP_BYTES / 16);

/** A JSON value, however short, takes about as much memory and time as this much text. */
export const VALUE_BYTES = 64;
/** A message outlasts its request while its task runs, so several of the largest have to fit beside a full room. */
export const MAX_VALUES = Math.floor(ROOM_BYTES / 8 / VALUE_BYTES);

/** All entries of a process count together, as they share its heap. */
let heldBytes = 0;

/** Adds to what one request holds, or throws if there is no room for that. One alone always fits. */
export type TakeRoom = (bytes: number) => void;

/**
 * Counts a request, which stays in memory until it is answered. Once it turns out large, `whenOver` gets the function
 * to call at its end.
 */
export function roomFor(whenOver: (release: () => void) => void): TakeRoom {
  let size = 0;
  let held = 0;
  let isOver = false;
  const release = (): void => {
    heldBytes -= held;
    held = 0;
    isOver = true;
  };
  return (bytes) => {
    size += bytes;
    if (size <= SMALL_BYTES || isOver) return;
    const others = heldBytes - held;
    if (others > 0 && others + size > ROOM_BYTES) {
      release();
      throw inboundErrors.noRoom(ROOM_BYTES);
    }
    const isFirst = held === 0;
    heldBytes = others + size;
    held = size;
    if (isFirst) whenOver(release);
  };
}
