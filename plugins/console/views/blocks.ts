import { isUtf8 } from 'node:buffer';
import { mediaTypeOf, type Part } from '../../../core/index.js';
import type { Block } from '../api/index.js';

function blockOf(part: Part): Block {
  const { text, data, raw, url, filename } = part;
  const type = mediaTypeOf(part);
  const isDiff = type === 'text/x-diff';
  if (text !== undefined) return { kind: isDiff ? 'diff' : 'text', text };
  if (data !== undefined) return { kind: 'code', text: JSON.stringify(data, undefined, 2) };
  if (raw === undefined) return { kind: 'file', text: [filename, url].filter(Boolean).join(': ') };

  // The patch of a task that did not complete is a raw part.
  const patch = isDiff ? Buffer.from(raw, 'base64') : undefined;
  if (patch && isUtf8(patch)) return { kind: 'diff', text: patch.toString() };
  return {
    kind: 'file',
    text: `${filename ?? 'A file'} (${type}, ${Buffer.byteLength(raw, 'base64')} bytes)`,
  };
}

/** Files and URLs are only named, so the page never loads what an agent or a caller has made. */
export function blocksOf(parts: Part[] = []): Block[] {
  return parts.map(blockOf);
}
