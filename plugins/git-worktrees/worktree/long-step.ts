const LONG_MS = 1000;

/** The task that waits for a step. */
export interface Waiting {
  signal: AbortSignal;
  progress?(text: string): Promise<void>;
}

/** Tells of a step only if it takes a while. */
export async function longStep<T>(waiting: Waiting, text: string, work: () => Promise<T>): Promise<T> {
  waiting.signal.throwIfAborted();
  const timer = setTimeout(() => void waiting.progress?.(text).catch(() => undefined), LONG_MS);
  return work().finally(() => clearTimeout(timer));
}
