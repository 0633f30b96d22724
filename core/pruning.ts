import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Store } from './store/store.js';

const HOUR_MS = 60 * 60 * 1000;
/** A commit this large does not hold up other callers for long. */
const PER_COMMIT = 200;
const TASK_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f-]{21}$/;

/** Removes the tasks that ended before this time, with their files. Returns how many. */
export async function prune(
  store: Store,
  stateDir: string,
  before: number,
  signal?: AbortSignal,
): Promise<number> {
  let count = 0;
  for (let ids; !signal?.aborted && (ids = await store.prune(before, PER_COMMIT)).length > 0;)
    count += ids.length;
  // Another node, or a router that was killed, may have removed a task whose files are here.
  const files = join(stateDir, 'files');
  for (const id of existsSync(files) ? await readdir(files) : []) {
    if (TASK_ID.test(id) && !(await store.task(id)))
      await rm(join(files, id), { recursive: true, force: true });
  }
  return count;
}

/** Prunes now and every hour. Returns the way to stop. */
export function keepRetention(
  store: Store,
  stateDir: string,
  days: number,
  log: Logger,
): () => Promise<void> {
  const stopping = new AbortController();
  const once = (): Promise<void> =>
    prune(store, stateDir, Date.now() - days * 24 * HOUR_MS, stopping.signal).then(
      (tasks) => log[tasks > 0 ? 'info' : 'debug']({ tasks }, 'pruned'),
      (err: unknown) => log.warn({ err }, 'could not prune'),
    );
  let last = once();
  const timer = setInterval(() => void (last = last.then(once)), HOUR_MS).unref();
  return () => {
    clearInterval(timer);
    stopping.abort();
    return last;
  };
}
