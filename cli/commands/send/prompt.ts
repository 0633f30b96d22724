import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { RouterError } from '../../../core/control/index.js';
import { note } from '../../output/terminal.js';

/** A pipe that its parent left open cannot be told from one whose writer is slow. */
const SILENCE_SECONDS = 5;
const MAX_INPUT_MIB = 64;
const TO_WAIT = 'To wait for it, end the command with "-".';

export interface Prompt {
  text: string;
  /** Whether input has come on stdin since the text was settled without it. */
  lacksInput(): boolean;
}

export async function bytesOf(source: AsyncIterable<Buffer>, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_INPUT_MIB * 1024 * 1024)
      throw new RouterError(
        'REQUEST_TOO_LARGE',
        `${name} holds over ${MAX_INPUT_MIB} MiB. Nothing was sent.`,
      );
  }
  return Buffer.concat(chunks);
}

async function readInput(): Promise<string> {
  const bytes = await bytesOf(process.stdin, 'stdin');
  if (!isUtf8(bytes)) note('stdin is not UTF-8 text. Each byte that does not fit is sent as \uFFFD.');
  return new TextDecoder().decode(bytes);
}

/** Whether stdin brings its first byte, or its end, in good time. */
function stirs(): Promise<boolean> {
  return Promise.race([
    once(process.stdin, 'readable').then(() => true),
    sleep(SILENCE_SECONDS * 1000, false, { ref: false }),
  ]);
}

function joined(...pieces: string[]): string {
  const text = pieces.filter((piece) => piece.trim() !== '').join('\n\n');
  if (text === '')
    throw new RouterError('NO_MESSAGE', 'Give a message, as in: a2a-router send codex "Explain this repo"');
  return text;
}

/** The words of the command line, and after them what is piped in. A last word "-" waits for stdin however long. */
export async function promptOf(words: string[]): Promise<Prompt> {
  const waits = words.at(-1) === '-';
  const given = (waits ? words.slice(0, -1) : words).join(' ');
  if (process.stdin.isTTY && !waits) return { text: joined(given), lacksInput: () => false };
  if (waits || words.length === 0 || (await stirs()))
    return { text: joined(given, await readInput()), lacksInput: () => false };

  const text = joined(given);
  note(
    `stdin has been silent for ${SILENCE_SECONDS} s, so the message goes without it. ${TO_WAIT} If there is none, add </dev/null.`,
  );
  let isLate = false;
  process.stdin.once('data', () => {
    isLate = true;
    note(`Input came on stdin after the message had gone, and was NOT sent. ${TO_WAIT}`);
  });
  return { text, lacksInput: () => isLate };
}
