import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { errors, hasCode, RouterError } from '../api/errors.js';

const PRIVATE_FILE = { mode: 0o600 };
/** The text of the `.gitignore` in a folder that a router has made. */
export const IGNORE_ALL = '*\n';
const OWN_FILE = /^(tasks\.sqlite3|router\.\w+$|(prompts|files|\.gitignore)$)/;

export function databaseIn(stateDir: string): string {
  return join(stateDir, 'tasks.sqlite3');
}

/** This file says that the folder's last router had a plugin's store, so a database here is not its own. */
export function elsewhereNoteIn(stateDir: string): string {
  return join(stateDir, 'router.elsewhere');
}

/** For commands that read the database themselves. */
export function hasOwnDatabase(stateDir: string): boolean {
  if (existsSync(elsewhereNoteIn(stateDir))) throw errors.storeElsewhere(stateDir);
  return existsSync(databaseIn(stateDir));
}

/** This file says that the database's open tasks go on in another store. */
export function handOverNoteIn(stateDir: string): string {
  return `${databaseIn(stateDir)}.copied`;
}

function ownerOf(ownerFile: string): string {
  return existsSync(ownerFile) ? readFileSync(ownerFile, 'utf8').trim() : 'another router';
}

/** The lock is SQLite's, which is the operating system's: it cannot outlive its process, even after `kill -9`. */
function lock(stateDir: string): () => void {
  const lockFile = join(stateDir, 'router.lock');
  const ownerFile = join(stateDir, 'router.owner');
  // Closing any descriptor of a file drops the process's locks on it, so an existing one is never opened here.
  if (!existsSync(lockFile)) writeFileSync(lockFile, '', { ...PRIVATE_FILE, flag: 'a' });
  const database = new Database(lockFile, { timeout: 200 });
  try {
    database.pragma('journal_mode = MEMORY');
    database.exec('BEGIN EXCLUSIVE');
    writeFileSync(
      ownerFile,
      `the router with process id ${process.pid}, started ${new Date().toISOString()}\n`,
      PRIVATE_FILE,
    );
  } catch (error) {
    database.close();
    throw hasCode(error, 'SQLITE_BUSY') ? errors.stateLocked(stateDir, ownerOf(ownerFile)) : error;
  }
  return () => {
    rmSync(ownerFile, { force: true });
    database.close();
  };
}

/** Throws if a router could not write the folder, or make it. */
export function checkStateFolder(stateDir: string): void {
  let nearest = stateDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/`, constants.W_OK);
  } catch (error) {
    throw errors.stateUnusable(stateDir, error);
  }
}

export interface StateFolder {
  release: () => void;
  /** Removes the folder if it was made just now, for a start that was refused over its place. */
  discardIfNew(): void;
}

/** Makes the folder, private and ignored by git, and takes it for this process. */
export function ownStateFolder(stateDir: string): StateFolder {
  try {
    const isNew = mkdirSync(stateDir, { recursive: true, mode: 0o700 }) !== undefined;
    // A folder that holds other files, such as /tmp, is not the router's to change. Its own files are private anyway.
    if (readdirSync(stateDir).every((name) => OWN_FILE.test(name))) {
      chmodSync(stateDir, 0o700);
    }
    if (isNew) writeFileSync(join(stateDir, '.gitignore'), IGNORE_ALL, PRIVATE_FILE);
    return {
      release: lock(stateDir),
      discardIfNew: () => {
        if (isNew) rmSync(stateDir, { recursive: true });
      },
    };
  } catch (error) {
    throw error instanceof RouterError ? error : errors.stateUnusable(stateDir, error);
  }
}
