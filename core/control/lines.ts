import type { Readable } from 'node:stream';

/** The whole lines of a stream. Newer `readline`s also split at U+2028, which JSON holds unescaped. */
export async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let begun = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = begun + (lines[0] ?? '');
    begun = lines.pop() ?? '';
    yield* lines;
  }
}
