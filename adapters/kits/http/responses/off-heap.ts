const LARGE_CHARACTERS = 64 * 1024;

/** Node keeps what is written until the caller has read it. Large texts would fill the heap meanwhile, so they go as bytes. */
export function offHeap<T>(payload: T): T | Buffer {
  return typeof payload === 'string' && payload.length > LARGE_CHARACTERS ? Buffer.from(payload) : payload;
}
