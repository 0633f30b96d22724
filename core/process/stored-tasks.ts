import { existsSync, writeFileSync } from 'node:fs';
import { errors } from '../errors.js';
import { TaskLog } from '../log/task-log.js';
import { Queries } from '../queries.js';
import { openDatabase, readDatabase } from '../store/database.js';
import { sqliteStore } from '../store/sqlite-store.js';
import type { Store } from '../store/store.js';
import { itemsIn, type StoredItem } from '../store/stored-items.js';
import { databaseIn, handOverNoteIn, ownStateFolder } from './state-folder.js';

/** Reads the tasks of a state folder as they are at one moment, and changes nothing. `undefined` if it has none. */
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

/** Has `work` use the store of a state folder, which no router may own meanwhile. `undefined` if it has none. */
export async function withOwnStore<T>(
  stateDir: string,
  work: (store: Store) => Promise<T>,
): Promise<T | undefined> {
  if (!existsSync(databaseIn(stateDir))) return undefined;
  const { release } = ownStateFolder(stateDir);
  try {
    const store = sqliteStore(openDatabase(databaseIn(stateDir)));
    return await work(store).finally(() => store.close());
  } finally {
    release();
  }
}

/** Has `copy` take all that a state folder stores. Its open tasks then belong to the copy, so no router starts on it again. */
export async function handOver<T>(
  stateDir: string,
  copy: (items: () => Iterable<StoredItem>) => Promise<T>,
): Promise<T> {
  if (!existsSync(databaseIn(stateDir))) throw errors.nothingStored(stateDir);
  const { release } = ownStateFolder(stateDir);
  try {
    const database = readDatabase(databaseIn(stateDir), { verify: true });
    const store = sqliteStore(database);
    const hasOpenTasks = (await store.heads()).length > 0;
    const result = await copy(() => itemsIn(database)).finally(() => store.close());
    if (hasOpenTasks) writeFileSync(handOverNoteIn(stateDir), '', { mode: 0o600, flush: true });
    return result;
  } finally {
    release();
  }
}
