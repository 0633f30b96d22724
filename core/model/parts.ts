import type { Content, Part } from './wire.js';

/** The text that the log has in place of a private message's parts. */
export const NOT_STORED = '(not stored)';

export function partsOf(content: Content): Part[] {
  return typeof content === 'string' ? [{ text: content }] : content.parts;
}

/** The text parts, joined by line breaks. */
export function textOf(parts: Part[] | undefined): string {
  return (parts ?? []).flatMap((part) => part.text ?? []).join('\n');
}

/** A part's media type without parameters, or the default for its kind of content. */
export function mediaTypeOf(part: Part): string {
  const declared = part.mediaType?.split(';')[0]?.trim().toLowerCase();
  if (declared) return declared;
  if (part.text !== undefined) return 'text/plain';
  return part.data !== undefined ? 'application/json' : 'application/octet-stream';
}

/** Whether `mediaType` is one of `modes`, which may hold wildcards such as `image/*`. */
export function acceptsMediaType(modes: string[], mediaType: string): boolean {
  const family = `${mediaType.split('/')[0] ?? ''}/*`;
  return modes.some((mode) => mode === mediaType || mode === family || mode === '*/*');
}

const TITLE_CHARACTERS = 200;

/** The start of the parts' text. It is a copy, since a slice of a string keeps all of that string in memory. */
export function titleOf(parts: Part[]): string {
  const starts = parts.flatMap(({ text }) => text?.trimStart().slice(0, TITLE_CHARACTERS) ?? []);
  return Buffer.from(starts.join('\n').slice(0, TITLE_CHARACTERS)).toString();
}

function continuesText(last: Part, next: Part): boolean {
  const sameType = next.mediaType === undefined || next.mediaType === last.mediaType;
  return last.text !== undefined && next.text !== undefined && sameType && !next.metadata && !next.filename;
}

/** Adds a chunk's parts in place. Text that goes on from the last part joins it. */
export function appendParts(parts: Part[], chunk: Part[]): void {
  const [first, ...rest] = chunk;
  const last = parts.at(-1);
  if (first && last && continuesText(last, first)) {
    parts.splice(-1, 1, { ...last, text: `${last.text ?? ''}${first.text ?? ''}` }, ...rest);
  } else {
    parts.push(...chunk);
  }
}
