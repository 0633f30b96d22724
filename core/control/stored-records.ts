import type { Records } from '../api/records.js';
import { recordsIn } from '../store/records.js';
import { readDatabase } from '../store/sqlite/database.js';
import { sqliteStore } from '../store/sqlite/sqlite-store.js';
import { databaseIn, hasOwnDatabase } from './state-folder.js';

/** Reads the records of the plugin called `name` from a state folder, and changes nothing. `undefined` if it has no store. */
export async function readStoredRecords<Value, Result>(
  stateDir: string,
  name: string,
  read: (records: Records<Value>) => Promise<Result>,
): Promise<Result | undefined> {
  if (!hasOwnDatabase(stateDir)) return undefined;
  const store = sqliteStore(readDatabase(databaseIn(stateDir)));
  return read(recordsIn(store, `plugin:${name}`)).finally(() => store.close());
}
