import { isUtf8 } from 'node:buffer';

/** What may be one character of UTF-8, or else one byte past ASCII. */
const SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

function decoded(sequence: string): string {
  const bytes = sequence.length > 1 ? Buffer.from(sequence, 'latin1') : undefined;
  if (bytes && isUtf8(bytes)) return bytes.toString();
  return Array.from(sequence, (byte) => String.fromCharCode(0xdc00 + byte.charCodeAt(0))).join('');
}

/** A byte that is not UTF-8 becomes U+DC00 plus that byte, so that two lines which differ never look the same. */
export const textOfPatch = (patch: Buffer): string =>
  isUtf8(patch) ? patch.toString() : patch.toString('latin1').replace(SEQUENCE, decoded);
