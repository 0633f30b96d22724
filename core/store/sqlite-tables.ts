import type Database from 'better-sqlite3';
import type { ContextKey, ContextRecord, LogEntry, TaskRecord } from '../log/records.js';
import { isTerminal } from '../model/states.js';
import type { AdmissionFacts, Change, ContextFilter, TaskCursor, TaskFilter } from './store.js';

const PAGE_CHARACTERS = 64 * 1024;
const IN_CONTEXT = 'caller = ? AND agent = ? AND context_id = ?';
const FILTERS: Record<keyof TaskFilter, string> = {
  caller: 'caller = @caller',
  agent: 'agent = @agent',
  contextId: 'context_id = @contextId',
  state: 'state = @state',
  since: 'status_time >= @since',
};

function conditionOf(filter: TaskFilter): string {
  const used = Object.entries(FILTERS).filter(([key]) => filter[key as keyof TaskFilter] !== undefined);
  return used.map(([, condition]) => condition).join(' AND ') || 'true';
}

/** The store's SQL, run synchronously. */
export class SqliteTables {
  private readonly statements = new Map<string, Database.Statement>();

  constructor(private readonly database: Database.Database) {}

  task(id: string): TaskRecord | undefined {
    return this.parsed<TaskRecord>('SELECT record FROM tasks WHERE id = ?', id)[0];
  }

  head({ caller, agent, contextId }: ContextKey): TaskRecord | undefined {
    const sql = `SELECT record FROM tasks INDEXED BY tasks_open WHERE open = 1 AND ${IN_CONTEXT} ORDER BY num LIMIT 1`;
    return this.parsed<TaskRecord>(sql, caller, agent, contextId)[0];
  }

  heads(): TaskRecord[] {
    const oldest = 'SELECT min(num) FROM tasks WHERE open = 1 GROUP BY caller, agent, context_id';
    return this.parsed(`SELECT record FROM tasks WHERE num IN (${oldest}) ORDER BY num`);
  }

  tasks(filter: TaskFilter, limit: number, after?: TaskCursor): TaskRecord[] {
    const condition = conditionOf(filter) + (after ? ' AND (status_time, id) < (@time, @id)' : '');
    const sql = `SELECT record FROM tasks WHERE ${condition} ORDER BY status_time DESC, id DESC LIMIT @limit`;
    return this.parsed(sql, { ...filter, ...after, limit });
  }

  count(filter: TaskFilter): number {
    return this.sql(`SELECT count(*) FROM tasks WHERE ${conditionOf(filter)}`)
      .pluck()
      .get(filter) as number;
  }

  queued(runsOn: string): number {
    const sql = "SELECT count(*) FROM tasks WHERE state = 'TASK_STATE_SUBMITTED' AND runs_on = ?";
    return this.sql(sql).pluck().get(runsOn) as number;
  }

  entries(taskId: string, seq: number, limit = Infinity): LogEntry[] {
    const sql =
      'SELECT entry FROM entries WHERE task = (SELECT num FROM tasks WHERE id = ?) AND seq > ? ORDER BY seq';
    const page: LogEntry[] = [];
    let characters = 0;
    for (const entry of this.sql(sql).pluck().iterate(taskId, seq) as Iterable<string>) {
      page.push(JSON.parse(entry) as LogEntry);
      characters += entry.length;
      if (characters >= PAGE_CHARACTERS || page.length >= limit) break;
    }
    return page;
  }

  repeat(caller: string, agent: string, messageId: string): AdmissionFacts['repeat'] {
    const sql = `SELECT hash, record FROM receipts JOIN tasks ON num = task
      WHERE receipts.caller = ? AND receipts.agent = ? AND message_id = ?`;
    const row = this.sql(sql).get(caller, agent, messageId) as { hash: string; record: string } | undefined;
    return row && { task: JSON.parse(row.record) as TaskRecord, receipt: { messageId, hash: row.hash } };
  }

  context({ caller, agent, contextId }: ContextKey): ContextRecord | undefined {
    const sql = `SELECT record FROM contexts WHERE ${IN_CONTEXT}`;
    return this.parsed<ContextRecord>(sql, caller, agent, contextId)[0];
  }

  contexts({ caller, agent, label }: ContextFilter, limit: number): ContextRecord[] {
    const mine = 'SELECT record, updated FROM contexts WHERE caller = @caller AND agent = @agent';
    const named = `${mine} AND label = @label UNION ALL ${mine} AND context_id = @label AND label IS NULL`;
    const sql = `${label === undefined ? mine : named} ORDER BY updated DESC LIMIT @limit`;
    return this.parsed(sql, { caller, agent, label, limit });
  }

  countContexts({ caller, agent }: ContextFilter): number {
    return this.sql('SELECT count(*) FROM contexts WHERE caller = ? AND agent = ?')
      .pluck()
      .get(caller, agent) as number;
  }

  writeContext(context: ContextRecord): void {
    const { caller, agent, contextId, label = null, updatedAt } = context;
    const sql = `INSERT INTO contexts VALUES (?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET updated = excluded.updated, record = excluded.record`;
    this.sql(sql).run(caller, agent, contextId, label, updatedAt, JSON.stringify(context));
  }

  record(space: string, key: string): unknown {
    return this.parsed('SELECT value FROM records WHERE space = ? AND key = ?', space, key)[0];
  }

  records(space: string, prefix: string): [string, unknown][] {
    const sql = 'SELECT key, value FROM records WHERE space = ? AND key >= ? AND key < ? ORDER BY key';
    const rows = this.sql(sql).raw().all(space, prefix, `${prefix}\u{10ffff}`) as [string, string][];
    return rows.map(([key, value]) => [key, JSON.parse(value)]);
  }

  writeRecord(space: string, key: string, value: unknown): void {
    if (value === undefined) this.sql('DELETE FROM records WHERE space = ? AND key = ?').run(space, key);
    else this.sql('INSERT OR REPLACE INTO records VALUES (?, ?, ?)').run(space, key, JSON.stringify(value));
  }

  write({ task, entries, context, receipt }: Change): void {
    // The entries are serialised before the first write, so that a value JSON cannot hold leaves nothing behind.
    const rows = entries.map((entry) => [entry.seq, JSON.stringify(entry)] as const);
    if (rows.length > 0) {
      const num = this.writeTask(task);
      for (const [seq, entry] of rows) this.sql('INSERT INTO entries VALUES (?, ?, ?)').run(num, seq, entry);
      if (receipt) {
        const sql = 'INSERT INTO receipts VALUES (?, ?, ?, ?, ?)';
        this.sql(sql).run(task.caller, task.agent, receipt.messageId, receipt.hash, num);
      }
    }
    if (context) this.writeContext({ ...this.context(task), ...context } as ContextRecord);
  }

  private writeTask(task: TaskRecord): number {
    const sql = `INSERT INTO tasks (id, caller, agent, context_id, runs_on, state, open, status_time, record)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
      ON CONFLICT (id) DO UPDATE SET
        state = excluded.state, open = excluded.open, status_time = excluded.status_time, record = excluded.record
      RETURNING num`;
    const { state, timestamp } = task.status;
    const identity = [task.id, task.caller, task.agent, task.contextId, task.runsOn];
    const current = [state, isTerminal(state) ? 0 : 1, Date.parse(timestamp), JSON.stringify(task)];
    return this.sql(sql)
      .pluck()
      .get(...identity, ...current) as number;
  }

  private parsed<T>(sql: string, ...values: unknown[]): T[] {
    return (
      this.sql(sql)
        .pluck()
        .all(...values) as string[]
    ).map((record) => JSON.parse(record) as T);
  }

  private sql(source: string): Database.Statement {
    let statement = this.statements.get(source);
    if (!statement) {
      statement = this.database.prepare(source);
      this.statements.set(source, statement);
    }
    return statement;
  }
}
