import { isUtf8 } from 'node:buffer';
import mime from 'mime';

/** Any text goes as plain text, which every agent takes. By its name, a `.ts` file would be a video. */
export function mediaTypeOf(path: string, bytes: Buffer): string {
  const named = mime.getType(path) ?? 'application/octet-stream';
  if (isUtf8(bytes) && !bytes.includes(0)) return named === 'application/pdf' ? named : 'text/plain';
  return /^text\/|json$/.test(named) ? 'application/octet-stream' : named;
}
