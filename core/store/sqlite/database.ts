import { existsSync, statSync, writeFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { errors, RouterError } from '../../api/errors.js';
import { MIGRATIONS } from './migrations.js';

/** "A2AR" in ASCII: marks the file as the router's, so that no other database is migrated by mistake. */
const APPLICATION_ID = 0x41324152;

/** Most commits rewrite the same few pages, so a longer WAL means less to copy from it. */
const WAL_PAGES = 4000;
/** A larger file would make the start slow. `doctor` checks one of any size. */
const CHECKED_BYTES = 32 * 1024 * 1024;

export function isDamage(error: unknown): boolean {
  return (
    error instanceof SyntaxError ||
    (error instanceof Database.SqliteError && /^SQLITE_(CORRUPT|NOTADB)/.test(error.code))
  );
}

/** Reads the whole database, and throws if it is damaged. */
export function assertIntact(database: Database.Database): void {
  const verdict = database.pragma('quick_check(1)', { simple: true }) as string;
  if (verdict !== 'ok') throw new Error(`it is damaged: ${verdict.split('\n').at(-1) ?? ''}`);
}

function formatOf(database: Database.Database): number {
  const format = database.pragma('user_version', { simple: true }) as number;
  if (format > MIGRATIONS.length) throw errors.storeTooNew(database.name, format, MIGRATIONS.length);
  const isEmpty = database.pragma('schema_version', { simple: true }) === 0;
  if (!isEmpty && database.pragma('application_id', { simple: true }) !== APPLICATION_ID) {
    throw new Error('it is the database of another program');
  }
  return format;
}

/** Opens a database and closes it again if `prepare` throws. */
function open(
  file: string,
  readonly: boolean,
  prepare: (database: Database.Database) => void,
): Database.Database {
  let database: Database.Database | undefined;
  try {
    database = new Database(file, { readonly });
    prepare(database);
    return database;
  } catch (error) {
    database?.close();
    throw error instanceof RouterError ? error : errors.storeUnreadable(file, error);
  }
}

/** Opens an existing database without the means to change it. Tasks are read alike in every format. */
export function readDatabase(file: string, { verify = false } = {}): Database.Database {
  return open(file, true, (database) => {
    if (formatOf(database) === 0) throw new Error('no router has finished setting it up');
    if (verify) assertIntact(database);
    // All that is read from here on is of one moment.
    database.exec('BEGIN');
  });
}

/** Opens the database for writing, creating or migrating it as needed. */
export function openDatabase(file: string): Database.Database {
  // Even closing a writable connection can rewrite the file, so a foreign format or damage is detected on a read-only one.
  const inspect = (database: Database.Database): void => {
    formatOf(database);
    if (statSync(file).size <= CHECKED_BYTES) assertIntact(database);
  };
  if (existsSync(file)) open(file, true, inspect).close();
  // SQLite gives its -wal and -shm files the mode of the database.
  else writeFileSync(file, '', { mode: 0o600 });

  return open(file, false, (database) => {
    database.pragma('journal_mode = WAL');
    database.pragma('synchronous = FULL');
    database.pragma(`wal_autocheckpoint = ${WAL_PAGES}`);
    const migrate = database.transaction((sql: string, format: number) => {
      database.exec(sql);
      database.pragma(`application_id = ${APPLICATION_ID}`);
      database.pragma(`user_version = ${format}`);
    });
    const found = formatOf(database);
    MIGRATIONS.slice(found).forEach((sql, index) => {
      migrate(sql, found + index + 1);
    });
  });
}
