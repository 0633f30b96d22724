/** What every benchmarked agent does: "hold" works for good, "chunks N" streams N chunks, and any other text is echoed. */
export const HOLD = 'hold';
/** It is echoed after a second. */
export const ONE_SECOND = 'one second';
/** It brings the time, over and over. */
export const TICKS = 'ticks';

export const now = (): number => performance.timeOrigin + performance.now();

export function* chunksFor(prompt: string): Generator<{ text: string; append: boolean; lastChunk: boolean }> {
  const [, count, size = '12'] = /^chunks (\d+)(?: of (\d+))?$/.exec(prompt) ?? [];
  if (count === undefined) yield { text: prompt, append: false, lastChunk: true };
  for (let at = 0; at < Number(count); at++)
    yield { text: `${at} `.padStart(Number(size), '.'), append: at > 0, lastChunk: at === Number(count) - 1 };
}

export const answerTo = (prompt: string): string =>
  Array.from(chunksFor(prompt), ({ text }) => text).join('');
