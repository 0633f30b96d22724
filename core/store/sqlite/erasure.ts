import type Database from 'better-sqlite3';
import { errors } from '../../api/errors.js';
import type { Statements } from './statements.js';

const NOTE = "records WHERE space = 'core' AND key = 'unerased'";

/** To be called in the transaction that deletes, so that a crash or a failure leaves the erasing to the next prune. */
export function noteUnerased(sql: Statements): void {
  sql.run("INSERT OR REPLACE INTO records VALUES ('core', 'unerased', 'true', NULL)");
}

/**
 * Rewrites the database and empties its WAL. `secure_delete` would slow every commit, and still leave text in the
 * unused middle of a page from which SQLite has moved rows.
 */
export function eraseDeleted(database: Database.Database, sql: Statements): void {
  if (sql.number(`SELECT count(*) FROM ${NOTE}`) === 0) return;
  try {
    // FTS5 only marks a row as deleted, and keeps its words until it merges their segment.
    database.exec("INSERT INTO search (search) VALUES ('optimize')");
    database.exec('VACUUM');
    if (database.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) !== 0)
      throw new Error('another program is reading them');
    sql.run(`DELETE FROM ${NOTE}`);
  } catch (error) {
    throw errors.notErased(error);
  }
}
