import { mediaTypeOf, type Part } from '../../../core/index.js';
import type { Block } from '../api/index.js';
import { textOfPatch } from './patch-text.js';

function blockOf(part: Part): Block {
  const { text, data, raw, url, filename } = part;
  const type = mediaTypeOf(part);
  const isDiff = type === 'text/x-diff';
  if (text !== undefined) return { kind: isDiff ? 'diff' : 'text', text };
  if (data !== undefined) return { kind: 'code', text: JSON.stringify(data, undefined, 2) };
  if (raw === undefined) return { kind: 'file', text: [filename, url].filter(Boolean).join(': ') };

  // The patch of a task that did not complete is a raw part.
  if (isDiff) return { kind: 'diff', text: textOfPatch(Buffer.from(raw, 'base64')) };
  const size = Buffer.byteLength(raw, 'base64');
  return {
    kind: 'file',
    text: `${filename ?? 'A file'} (${type}, ${size} ${size === 1 ? 'byte' : 'bytes'})`,
  };
}

/** Files and URLs are only named, so the page never loads what an agent or a caller has made. */
export function blocksOf(parts: Part[] = []): Block[] {
  return parts.map(blockOf);
}
