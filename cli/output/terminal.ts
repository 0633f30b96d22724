import { once } from 'node:events';
import { isatty } from 'node:tty';

/** Characters that a terminal obeys, and those that reorder the text around them. */
const ACTIVE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

// A reader such as `head` may leave early. What it did not want is dropped.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** Text that cannot move the cursor, recolour or retitle a terminal. */
export function inert(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(ACTIVE, escaped);
}

/** For code under review: also a line's carriage return and what takes no space are spelt out. */
export function visible(text: string): string {
  return text.replace(/[\r\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, (character) =>
    character.split('').map(escaped).join(''),
  );
}

export function print(text: string): void {
  process.stdout.write(`${inert(text)}\n`);
}

/** Where streamed text has stopped in the middle of a line. */
let openLine: NodeJS.WriteStream | undefined;

/** Streamed text can be taken back, so it goes to stdout only if that is a terminal. */
export function printLive(text: string): void {
  if (text === '') return;
  const stream = process.stdout.isTTY ? process.stdout : process.stderr;
  stream.write(inert(text));
  openLine = text.endsWith('\n') ? undefined : stream;
}

export function endLine(): void {
  openLine?.write('\n');
  openLine = undefined;
}

/** For all that is not the command's result. */
export function note(text: string): void {
  endLine();
  process.stderr.write(`${inert(text)}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Prints a piece of a long result, and waits until the reader has taken it. */
export function printPiece(text: string): Promise<unknown> {
  return new Promise((taken) => process.stdout.write(inert(text), taken));
}

export function printError(error: unknown): void {
  const isExplained = error instanceof Error && /^(Router|Config)Error$/.test(error.name);
  note(error instanceof Error && !isExplained ? (error.stack ?? error.message) : String(error));
}

/** Rows as aligned columns, each cell on one line. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map((cell) => inert(cell).replace(/[\n\t]+/g, ' ')));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** What the user types, or `undefined` if they leave with Ctrl-C or Ctrl-D. */
export async function typedLine(prompt: string): Promise<string | undefined> {
  const { createInterface } = await import('node:readline/promises');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = once(terminal, 'close').then(() => undefined);
  terminal.on('SIGINT', () => terminal.close());
  const typed = terminal.question(inert(prompt)).catch(() => undefined);
  return (await Promise.race([typed, closed]).finally(() => terminal.close()))?.trim();
}

export const canAsk = (): boolean => isatty(0) && isatty(2);

/** Asks for a yes or a no. Without a terminal, the answer is no. */
export async function confirm(question: string): Promise<boolean> {
  return canAsk() && /^y(es)?$/i.test((await typedLine(`${question} [y/N] `)) ?? '');
}
