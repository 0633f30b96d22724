import { getHeapStatistics } from 'node:v8';
import { inboundErrors } from './errors.js';

/** A cancel, a query or a short message always gets through. `maxOpenStreams` bounds those that wait. */
export const SMALL_BYTES = 16 * 1024;
/** A request is in memory several times over: as bytes, as text, and as values. */
const ROOM_BYTES = Math.floor(getHeapStatistics().heap_size_limit / 16);

/** All entries of a process count together, as they share its heap. */
let heldBytes = 0;

/**
 * Counts a large request, which stays in memory until it is answered, or throws if there is no room for it. One alone
 * always fits. Returns the function to call, once, when the request is over.
 */
export function takeRoom(bytes: number): () => void {
  if (heldBytes > 0 && heldBytes + bytes > ROOM_BYTES) throw inboundErrors.noRoom(ROOM_BYTES);
  heldBytes += bytes;
  return () => void (heldBytes -= bytes);
}
