import { inboundErrors } from './errors.js';
import { MAX_VALUES, VALUE_BYTES } from './request-room.js';

const MAX_DEPTH = 64;
const utf8 = new TextDecoder('utf-8', { fatal: true });

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\,:[]{}');

/**
 * The room that JSON will take for its values and keys, on top of its text. It is read from the text, since a parser
 * cannot be stopped halfway. Throws if there are too many, or if they are nested too deep to be stored and sent back.
 */
export function weighValues(json: Buffer): number {
  let values = 0;
  let depth = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      depth--;
    } else {
      const opens = byte === OPEN_ARRAY || byte === OPEN_OBJECT;
      if (opens && ++depth > MAX_DEPTH) throw inboundErrors.tooDeep(MAX_DEPTH);
      if ((opens || byte === COMMA || byte === COLON) && ++values > MAX_VALUES)
        throw inboundErrors.tooManyValues(MAX_VALUES);
    }
  }
  return values * VALUE_BYTES;
}

/** For a body that has been weighed. */
export function parseJsonBody(body: Buffer | undefined): unknown {
  try {
    return JSON.parse(utf8.decode(body));
  } catch {
    throw inboundErrors.parseError();
  }
}
