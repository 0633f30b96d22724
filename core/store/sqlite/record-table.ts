import type { Statements } from './statements.js';
import type { RecordChange } from '../../api/records.js';

/** The last character there is, so that `prefix + END` bounds all keys with that prefix. */
const END = '\u{10ffff}';
const WITH_PREFIX = 'records WHERE space = ? AND key >= ? AND key < ?';

/** Plugins' records. They do not go through the journal. */
export class RecordTable {
  constructor(private readonly sql: Statements) {}

  get(space: string, key: string): unknown {
    return this.sql.parsed('SELECT value FROM records WHERE space = ? AND key = ?', space, key)[0];
  }

  list(space: string, prefix: string): [string, unknown][] {
    return this.sql
      .rows<[string, string]>(
        `SELECT key, value FROM ${WITH_PREFIX} ORDER BY key`,
        space,
        prefix,
        prefix + END,
      )
      .map(([key, value]) => [key, JSON.parse(value)]);
  }

  /** Decides and serialises the changes, which is all that can refuse them. The result writes them, and gives their values. */
  prepare(changes: RecordChange[]): () => unknown[] {
    const decided = changes.map(({ space, key, decide, taskId = null }) => {
      const value = decide(this.get(space, key));
      return { space, key, taskId, value, json: value === undefined ? undefined : JSON.stringify(value) };
    });
    return () =>
      decided.map(({ space, key, taskId, value, json }) => {
        if (json === undefined) this.sql.run('DELETE FROM records WHERE space = ? AND key = ?', space, key);
        else this.sql.run('INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)', space, key, json, taskId);
        return value;
      });
  }

  removeThoseOf(taskIds: string[]): void {
    for (const id of taskIds) this.sql.run('DELETE FROM records WHERE task_id = ?', id);
    for (const [space] of this.sql.rows<[string]>('SELECT DISTINCT space FROM records'))
      for (const id of taskIds) this.sql.run(`DELETE FROM ${WITH_PREFIX}`, space, `${id}/`, `${id}/${END}`);
  }
}
