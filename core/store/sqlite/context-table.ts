import type { ContextRecord } from '../../log/records.js';
import type { ContextKey } from '../../model/context.js';
import { keyOf } from './keys.js';
import type { Statements } from './statements.js';
import type { ContextFilter } from '../contract.js';

const MINE = 'SELECT record, updated, context_id FROM contexts WHERE caller = @caller AND agent = @agent';
const NAMED = `${MINE} AND label = @label UNION ALL ${MINE} AND context_id = @label AND label IS NULL`;

export class ContextTable {
  private readonly pending = new Map<string, ContextRecord>();

  constructor(private readonly sql: Statements) {}

  get(key: ContextKey): ContextRecord | undefined {
    return this.pending.get(keyOf(key)) ?? this.inTable(key);
  }

  /** Most recently used first. */
  list(filter: ContextFilter, limit = Number.MAX_SAFE_INTEGER): ContextRecord[] {
    const { caller, agent, label } = filter;
    const pending = this.pendingOf(filter).filter(
      (context) => label === undefined || label === (context.label ?? context.contextId),
    );
    // The plus keeps SQLite from walking all contexts by time in search of a label.
    const sql =
      label === undefined ? `${MINE} ORDER BY updated` : `SELECT record FROM (${NAMED}) ORDER BY +updated`;
    const fromTable = this.sql
      .parsed<ContextRecord>(`${sql} DESC, context_id DESC LIMIT @limit`, { caller, agent, label, limit })
      .filter((context) => !this.pending.has(keyOf(context)));
    return [...pending, ...fromTable]
      .sort(
        (a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt) || (a.contextId < b.contextId ? 1 : -1),
      )
      .slice(0, limit);
  }

  count(filter: ContextFilter): number {
    const sql = 'SELECT count(*) FROM contexts WHERE caller = ? AND agent = ?';
    const fresh = this.pendingOf(filter).filter((context) => !this.inTable(context));
    return this.sql.number(sql, filter.caller, filter.agent) + fresh.length;
  }

  put(context: ContextRecord): void {
    this.pending.set(keyOf(context), context);
  }

  checkpoint(): void {
    const sql = `INSERT INTO contexts VALUES (?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET updated = excluded.updated, record = excluded.record`;
    for (const context of this.pending.values()) {
      const { caller, agent, contextId, label = null, updatedAt } = context;
      this.sql.run(sql, caller, agent, contextId, label, updatedAt, JSON.stringify(context));
    }
    this.pending.clear();
  }

  private inTable({ caller, agent, contextId }: ContextKey): ContextRecord | undefined {
    const sql = 'SELECT record FROM contexts WHERE caller = ? AND agent = ? AND context_id = ?';
    return this.sql.parsed<ContextRecord>(sql, caller, agent, contextId)[0];
  }

  private pendingOf({ caller, agent }: ContextFilter): ContextRecord[] {
    return [...this.pending.values()].filter((one) => one.caller === caller && one.agent === agent);
  }
}
