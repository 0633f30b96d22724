import { isUtf8 } from 'node:buffer';

/** `line` holds bytes, as Latin-1. */
function decoded(line: string): string {
  const bytes = Buffer.from(line, 'latin1');
  if (isUtf8(bytes)) return bytes.toString();
  const units = Buffer.from(line, 'utf16le');
  bytes.forEach((byte, at) => {
    if (byte >= 0x80) units[at * 2 + 1] = 0xdc;
  });
  return units.toString('utf16le');
}

/** In a line that is not UTF-8, a byte past ASCII becomes U+DC00 plus that byte, so lines that differ never look the same. */
export const textOfPatch = (patch: Buffer): string =>
  isUtf8(patch) ? patch.toString() : patch.toString('latin1').replace(/[\x80-\xff][^\n]*/g, decoded);
