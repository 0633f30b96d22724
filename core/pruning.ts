import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Store } from './store/store.js';

const HOUR_MS = 60 * 60 * 1000;
/** Erasing rewrites the database and holds up all calls, so it gets a thousandth of the time at most. */
const REST_FACTOR = 1000;
/** A commit this large does not hold up other callers for long. */
const PER_COMMIT = 200;
/** These hold a folder for each task that has files. */
const TASK_FOLDERS = ['files', 'snapshots'];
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
  for (const folder of TASK_FOLDERS.map((name) => join(stateDir, name))) {
    for (const id of existsSync(folder) ? await readdir(folder) : []) {
      if (TASK_ID.test(id) && !(await store.task(id)))
        await rm(join(folder, id), { recursive: true, force: true });
    }
  }
  await store.erasePruned?.();
  return count;
}

/** Prunes now and every hour, or less often if that takes long. Returns the way to stop. */
export function keepRetention(
  store: Store,
  stateDir: string,
  days: number,
  log: Logger,
): () => Promise<void> {
  const stopping = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const once = async (): Promise<void> => {
    const began = Date.now();
    await prune(store, stateDir, began - days * 24 * HOUR_MS, stopping.signal).then(
      (tasks) => log[tasks > 0 ? 'info' : 'debug']({ tasks }, 'pruned'),
      (err: unknown) => log.warn({ err }, 'could not prune'),
    );
    const pause = Math.min(Math.max(HOUR_MS, (Date.now() - began) * REST_FACTOR), 24 * HOUR_MS);
    if (!stopping.signal.aborted) timer = setTimeout(() => void (last = once()), pause).unref();
  };
  let last = once();
  return () => {
    clearTimeout(timer);
    stopping.abort();
    return last;
  };
}
