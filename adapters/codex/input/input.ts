import { mkdir, writeFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { type Host, mediaTypeOf, type Message, type Part } from '../../../core/index.js';
import { codexErrors } from '../errors.js';
import { newMessageFolder, type TaskKey } from './attachments.js';

const IMAGES = new Map([
  ['image/png', '.png'],
  ['image/jpeg', '.jpg'],
  ['image/gif', '.gif'],
  ['image/webp', '.webp'],
]);
/** Whatever is not text, JSON or an image reaches Codex as a file. */
export const INPUT_MODES = ['text/plain', 'application/json', ...IMAGES.keys(), '*/*'];

const MAX_CHARACTERS = 1_048_576;
const MAX_NAME_BYTES = 200;

/** Allowed for the line that points to a file. */
const FILE_CHARACTERS = 700;

export interface Input {
  text: string;
  /** Paths of image files. */
  images: string[];
}

/** A name that stays inside its folder on any system, and is as close to the given one as that allows. */
export function safeName(filename: string | undefined, fallback: string): string {
  const base = (filename ?? '').toWellFormed().split(/[/\\]/).at(-1) ?? '';
  const name = base
    .replace(/[\p{Cc}\p{Cf}<>:"|?*,]/gu, '_')
    .replace(/^[\s-]+/, '')
    .trimEnd();
  if (/^\.*$/.test(name)) return fallback;
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  return name.slice(0, 50).toWellFormed() + extname(name).slice(0, 10).toWellFormed();
}

function textIn({ text, url, data, filename }: Part): string {
  if (text !== undefined) return text;
  const named = filename ? ` ${JSON.stringify(filename)}` : '';
  return url === undefined
    ? `Attached JSON${named}:\n${JSON.stringify(data)}`
    : `Attached link${named} (not fetched): ${url}`;
}

function isImage(part: Part, name: string): boolean {
  return part.mediaType ? IMAGES.has(mediaTypeOf(part)) : /\.(png|jpe?g|gif|webp)$/i.test(name);
}

/** Throws if Codex could not take the message. */
export function checkInput({ parts }: Message): void {
  const text = parts
    .map((part) => (part.raw === undefined ? textIn(part) : 'x'.repeat(FILE_CHARACTERS)))
    .join('\n');
  if (text.trim() === '') throw codexErrors.blankInput();
  // Codex counts code points, of which a string never has more than its length.
  if (
    text.length > MAX_CHARACTERS &&
    Array.from(text.slice(0, 2 * MAX_CHARACTERS + 1)).length > MAX_CHARACTERS
  ) {
    throw codexErrors.inputTooLarge(MAX_CHARACTERS);
  }
}

/**
 * Parts as Codex takes them. Each message's files go to a new folder, which no sandbox has had open, and each file to
 * one of its own in there, so that none can replace another.
 */
export async function inputOf(parts: Part[], host: Host, task: TaskKey): Promise<Input> {
  const texts: string[] = [];
  const images: string[] = [];
  let content: string | undefined;
  for (const [at, part] of parts.entries()) {
    if (part.raw === undefined) {
      texts.push(textIn(part));
      continue;
    }
    content ??= (await newMessageFolder(host, task)).content;
    const folder = join(content, String(at));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const name = safeName(part.filename, `file${IMAGES.get(mediaTypeOf(part)) ?? ''}`);
    const path = join(folder, name);
    await writeFile(path, part.raw, { encoding: 'base64', mode: 0o600, flag: 'wx' });
    if (isImage(part, name)) images.push(path);
    texts.push(`Attached file (${JSON.stringify(mediaTypeOf(part).slice(0, 100))}), saved at: ${path}`);
  }
  return { text: texts.join('\n'), images };
}
