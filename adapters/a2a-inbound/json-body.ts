import { RouterError } from '../../core/index.js';
import { inboundErrors } from './errors.js';

const MAX_DEPTH = 64;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Looks at the text, since a value too deep for the stack cannot be walked, stored or sent back. */
function isTooDeep(json: string): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_DEPTH) return true;
  }
  return false;
}

export function checkDepth(json: string): void {
  if (isTooDeep(json)) throw inboundErrors.tooDeep(MAX_DEPTH);
}

export function parseJsonBody(body: Buffer | undefined): unknown {
  try {
    const json = utf8.decode(body);
    checkDepth(json);
    return JSON.parse(json);
  } catch (error) {
    throw error instanceof RouterError ? error : inboundErrors.parseError();
  }
}
