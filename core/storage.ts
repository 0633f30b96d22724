import { existsSync, rmSync } from 'node:fs';
import { errors } from './errors.js';
import { databaseIn, elsewhereNoteIn, handOverNoteIn } from './process/state-folder.js';
import { inProcessQueue, type Queue } from './queue.js';
import { openDatabase } from './store/database.js';
import { sqliteStore } from './store/sqlite-store.js';
import type { Store } from './store/store.js';

/** Where a router keeps its tasks, and how they get to a slot. */
export interface Storage {
  store: Store;
  queue: Queue;
  /** Names this router among those that share the store, the same on every start. A context stays on its first node. */
  node?: string;
}

export function defaultStorage(stateDir: string): Storage {
  if (existsSync(handOverNoteIn(stateDir))) throw errors.handedOver(handOverNoteIn(stateDir));
  rmSync(elsewhereNoteIn(stateDir), { force: true });
  return { store: sqliteStore(openDatabase(databaseIn(stateDir))), queue: inProcessQueue() };
}
