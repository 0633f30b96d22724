import type { Message, Part } from '../../core/index.js';
import { codexErrors } from './errors.js';

export const INPUT_MODES = ['text/plain', 'text/markdown'];

const MAX_CHARACTERS = 1_048_576;

function textIn({ text, raw, url, data }: Part): string {
  return text ?? url ?? (raw === undefined ? JSON.stringify(data) : Buffer.from(raw, 'base64').toString());
}

/** A message as the input of a Codex turn. */
export function inputOf({ parts }: Message): object[] {
  const text = parts.map(textIn).join('\n');
  if (text.trim() === '') throw codexErrors.blankInput();
  // Codex counts code points, of which a string never has more than its length.
  if (
    text.length > MAX_CHARACTERS &&
    Array.from(text.slice(0, 2 * MAX_CHARACTERS + 1)).length > MAX_CHARACTERS
  ) {
    throw codexErrors.inputTooLarge(MAX_CHARACTERS);
  }
  return [{ type: 'text', text }];
}
