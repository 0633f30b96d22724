import type { ContextKey, ContextRecord } from '../log/records.js';
import type { Statements } from './statements.js';
import type { ContextFilter, Receipt } from './store.js';

/** The last character there is, so that `prefix + END` bounds all keys with that prefix. */
const END = '\u{10ffff}';

/** Contexts, receipts and plugins' records. */
export class KeyedTables {
  constructor(private readonly sql: Statements) {}

  context({ caller, agent, contextId }: ContextKey): ContextRecord | undefined {
    const sql = 'SELECT record FROM contexts WHERE caller = ? AND agent = ? AND context_id = ?';
    return this.sql.parsed<ContextRecord>(sql, caller, agent, contextId)[0];
  }

  contexts({ caller, agent, label }: ContextFilter, limit: number): ContextRecord[] {
    const mine = 'SELECT record, updated FROM contexts WHERE caller = @caller AND agent = @agent';
    const named = `${mine} AND label = @label UNION ALL ${mine} AND context_id = @label AND label IS NULL`;
    // The plus keeps SQLite from walking all contexts by time in search of a label.
    const sql =
      label === undefined ? `${mine} ORDER BY updated` : `SELECT record FROM (${named}) ORDER BY +updated`;
    return this.sql.parsed(`${sql} DESC LIMIT @limit`, { caller, agent, label, limit });
  }

  countContexts({ caller, agent }: ContextFilter): number {
    return (
      this.sql.rows<[number]>(
        'SELECT count(*) FROM contexts WHERE caller = ? AND agent = ?',
        caller,
        agent,
      )[0]?.[0] ?? 0
    );
  }

  writeContext(context: ContextRecord): void {
    const { caller, agent, contextId, label = null, updatedAt } = context;
    const sql = `INSERT INTO contexts VALUES (?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET updated = excluded.updated, record = excluded.record`;
    this.sql.run(sql, caller, agent, contextId, label, updatedAt, JSON.stringify(context));
  }

  receipt(caller: string, agent: string, messageId: string): Receipt | undefined {
    const sql = 'SELECT hash, task_id FROM receipts WHERE caller = ? AND agent = ? AND message_id = ?';
    const [row] = this.sql.rows<[string, string]>(sql, caller, agent, messageId);
    return row && { messageId, hash: row[0], taskId: row[1] };
  }

  writeReceipt({ caller, agent }: ContextKey, { messageId, hash, taskId }: Receipt): void {
    this.sql.run('INSERT INTO receipts VALUES (?, ?, ?, ?, ?)', caller, agent, messageId, hash, taskId);
  }

  record(space: string, key: string): unknown {
    return this.sql.parsed('SELECT value FROM records WHERE space = ? AND key = ?', space, key)[0];
  }

  records(space: string, prefix: string): [string, unknown][] {
    const sql = 'SELECT key, value FROM records WHERE space = ? AND key >= ? AND key < ? ORDER BY key';
    return this.sql
      .rows<[string, string]>(sql, space, prefix, prefix + END)
      .map(([key, value]) => [key, JSON.parse(value)]);
  }

  writeRecord(space: string, key: string, value: unknown): void {
    if (value === undefined) this.sql.run('DELETE FROM records WHERE space = ? AND key = ?', space, key);
    else this.sql.run('INSERT OR REPLACE INTO records VALUES (?, ?, ?)', space, key, JSON.stringify(value));
  }

  removeRecordsOf(taskIds: string[]): void {
    for (const [space] of this.sql.rows<[string]>('SELECT DISTINCT space FROM records')) {
      for (const id of taskIds)
        this.sql.run(
          'DELETE FROM records WHERE space = ? AND key >= ? AND key < ?',
          space,
          `${id}/`,
          `${id}/${END}`,
        );
    }
  }
}
