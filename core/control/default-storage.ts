import { existsSync, rmSync } from 'node:fs';
import { errors } from '../api/errors.js';
import { databaseIn, elsewhereNoteIn, handOverNoteIn } from './state-folder.js';
import { inProcessQueue } from '../store/queue.js';
import { openDatabase } from '../store/sqlite/database.js';
import { sqliteStore } from '../store/sqlite/sqlite-store.js';
import type { Storage } from '../store/contract.js';

export function defaultStorage(stateDir: string): Storage {
  if (existsSync(handOverNoteIn(stateDir))) throw errors.handedOver(handOverNoteIn(stateDir));
  rmSync(elsewhereNoteIn(stateDir), { force: true });
  return { store: sqliteStore(openDatabase(databaseIn(stateDir))), queue: inProcessQueue() };
}
