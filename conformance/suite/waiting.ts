import { setTimeout as sleep } from 'node:timers/promises';

/** Looks again and again, ever more rarely, until `isDone` or the time is up. Gives what it saw last. */
export async function watch<T>(
  look: () => Promise<T> | T,
  isDone: (seen: T) => boolean,
  waitMs: number,
): Promise<T> {
  const deadline = Date.now() + waitMs;
  for (let pause = 20; ; pause = Math.min(pause * 2, 1000)) {
    const seen = await look();
    if (isDone(seen) || Date.now() >= deadline) return seen;
    await sleep(pause);
  }
}

/** Gives something that should not happen the time to happen. */
export const lull = (): Promise<void> => sleep(300);
