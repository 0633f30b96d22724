/** What every benchmarked agent does: "hold" works for good, "chunks N" streams N chunks, and any other text is echoed. */
export const HOLD = 'hold';
/** It is echoed after a second. */
export const ONE_SECOND = 'one second';
/** It brings the time, over and over. */
export const TICKS = 'ticks';

/** A real source, such as a pipe, lets the event loop turn between its chunks. */
export const hasGaps = (prompt: string): boolean => prompt.endsWith(' with gaps');

export const now = (): number => performance.timeOrigin + performance.now();

export function* chunksFor(prompt: string): Generator<{ text: string; append: boolean; lastChunk: boolean }> {
  const [, count, size = '12'] = /^chunks (\d+)(?: of (\d+))?(?: with gaps)?$/.exec(prompt) ?? [];
  if (count === undefined) yield { text: prompt, append: false, lastChunk: true };
  for (let at = 0; at < Number(count); at++)
    yield { text: `${at} `.padStart(Number(size), '.'), append: at > 0, lastChunk: at === Number(count) - 1 };
}

export const answerTo = (prompt: string): string =>
  Array.from(chunksFor(prompt), ({ text }) => text).join('');
