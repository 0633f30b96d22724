import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Store } from '../store/contract.js';

/** A commit this large does not hold up other callers for long. */
const PER_COMMIT = 200;
const TASK_FOLDERS = 'files';
const TASK_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f-]{21}(?=$|\.)/;

export function taskFolderIn(stateDir: string, taskId: string, name?: string): string {
  return join(stateDir, TASK_FOLDERS, name === undefined ? taskId : `${taskId}.${name}`);
}

/** Removes the tasks that ended before this time, with their folders. Returns how many. */
export async function prune(
  store: Store,
  stateDir: string,
  before: number,
  signal?: AbortSignal,
): Promise<number> {
  let count = 0;
  for (let ids; !signal?.aborted && (ids = await store.prune(before, PER_COMMIT)).length > 0;)
    count += ids.length;
  // Another router, or one that was killed, may have removed a task whose folder is here.
  const folders = join(stateDir, TASK_FOLDERS);
  for (const name of existsSync(folders) ? await readdir(folders) : []) {
    const [id] = TASK_ID.exec(name) ?? [];
    if (id && !(await store.task(id))) await rm(join(folders, name), { recursive: true, force: true });
  }
  await store.erasePruned?.();
  return count;
}
