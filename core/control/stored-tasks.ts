import { existsSync, writeFileSync } from 'node:fs';
import { errors } from '../api/errors.js';
import type { TaskQueries } from '../api/router.js';
import { type Show, TaskReader } from '../store/task-reader.js';
import { Queries } from '../router/queries.js';
import { openDatabase, readDatabase } from '../store/sqlite/database.js';
import { sqliteStore } from '../store/sqlite/sqlite-store.js';
import type { Store, StoredItem } from '../store/contract.js';
import { checkpointJournal, itemsIn } from '../store/sqlite/stored-items.js';
import {
  databaseIn,
  elsewhereNoteIn,
  handOverNoteIn,
  hasOwnDatabase,
  ownStateFolder,
} from './state-folder.js';

/** Reads the tasks of a state folder as they are at one moment, and changes nothing. `undefined` if it has none. */
export async function readStoredTasks<T>(
  stateDir: string,
  read: (queries: TaskQueries) => Promise<T>,
  options: { verify?: boolean; show?: Show } = {},
): Promise<T | undefined> {
  if (!hasOwnDatabase(stateDir)) return undefined;
  const store = sqliteStore(readDatabase(databaseIn(stateDir), options));
  try {
    return await read(new Queries(store, new TaskReader(store, options.show)));
  } finally {
    await store.close();
  }
}

/** Has `work` use the store of a state folder, which no router may own meanwhile. `undefined` if it has none. */
export async function withOwnStore<T>(
  stateDir: string,
  work: (store: Store) => Promise<T>,
): Promise<T | undefined> {
  if (!hasOwnDatabase(stateDir)) return undefined;
  const { release } = ownStateFolder(stateDir);
  try {
    const store = sqliteStore(openDatabase(databaseIn(stateDir)));
    return await work(store).finally(() => store.close());
  } finally {
    release();
  }
}

export interface HandOver {
  items: () => Iterable<StoredItem>;
  /** To be called just before the copy is made final. Its open tasks then belong to it, so no router starts here again. */
  committing: () => void;
}

/** Has `copy` take all that a state folder stores. */
export async function handOver<T>(stateDir: string, copy: (source: HandOver) => Promise<T>): Promise<T> {
  if (!existsSync(databaseIn(stateDir))) throw errors.nothingStored(stateDir);
  if (existsSync(handOverNoteIn(stateDir))) throw errors.handedOver(handOverNoteIn(stateDir));
  const { release } = ownStateFolder(stateDir);
  try {
    // A damaged file is not written to.
    readDatabase(databaseIn(stateDir), { verify: true }).close();
    checkpointJournal(databaseIn(stateDir));
    const database = readDatabase(databaseIn(stateDir));
    const store = sqliteStore(database);
    const notes = [
      elsewhereNoteIn(stateDir),
      ...((await store.heads()).length > 0 ? [handOverNoteIn(stateDir)] : []),
    ];
    const committing = (): void =>
      notes.forEach((note) => writeFileSync(note, '', { mode: 0o600, flush: true }));
    return await copy({ items: () => itemsIn(database), committing }).finally(() => store.close());
  } finally {
    release();
  }
}
