import { existsSync } from 'node:fs';
import { TaskLog } from '../log/task-log.js';
import { Queries } from '../queries.js';
import { readDatabase } from '../store/database.js';
import { sqliteStore } from '../store/sqlite-store.js';
import { databaseIn } from './state-folder.js';

/** Reads the tasks of a state folder whose router is not running, and changes nothing. `undefined` if it has none. */
export async function readStoredTasks<T>(
  stateDir: string,
  read: (queries: Queries) => Promise<T>,
  options?: { verify: boolean },
): Promise<T | undefined> {
  if (!existsSync(databaseIn(stateDir))) return undefined;
  const store = sqliteStore(readDatabase(databaseIn(stateDir), options));
  try {
    return await read(new Queries(store, new TaskLog(store)));
  } finally {
    await store.close();
  }
}
