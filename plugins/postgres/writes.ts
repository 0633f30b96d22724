import { type ContextKey, isTerminal, type Part, type RecordChange } from '../../core/index.js';
import {
  changesWords,
  type ContextRecord,
  type LogEntry,
  type Receipt,
  rowsOf,
  type TaskRecord,
} from '../../core/store/index.js';
import type { Query } from './database.js';

export const CHANNEL = 'a2a_router';

/** Writes a task's record and further entries of its log. Every node hears of it when the transaction commits. */
export async function writeTask(query: Query, task: TaskRecord, entries: LogEntry[]): Promise<void> {
  const { id, caller, agent, contextId, runsOn, status } = task;
  const rows = rowsOf(entries);
  const unindexed = changesWords(entries)
    ? `, noted AS (INSERT INTO unindexed SELECT num, ${task.seq} FROM task ON CONFLICT (task) DO UPDATE SET seq = excluded.seq)`
    : '';
  const sql = `WITH task AS (
      INSERT INTO tasks (id, caller, agent, context_id, runs_on, state, open, status_time, record, metadata)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $12)
      ON CONFLICT (id) DO UPDATE SET state = $6, open = $7, status_time = $8, record = $9,
        metadata = CASE WHEN tasks.metadata = $12 THEN tasks.metadata ELSE $12 END RETURNING num
    ), logged AS (INSERT INTO entries SELECT num, seq, json FROM task, unnest($10::integer[], $11::text[]) AS given (seq, json))
    ${unindexed}
    SELECT pg_notify('${CHANNEL}', $1)`;
  const current = [
    status.state,
    !isTerminal(status.state),
    Date.parse(status.timestamp),
    JSON.stringify({ ...task, metadata: undefined }),
  ];
  await query(
    sql,
    id,
    caller,
    agent,
    contextId,
    runsOn,
    ...current,
    rows.map(({ seq }) => seq),
    rows.map(({ json }) => json),
    JSON.stringify(task.metadata),
  );
}

export async function writePrompt(query: Query, key: string, parts: Part[] | undefined): Promise<void> {
  await query('DELETE FROM prompts WHERE task_id = $1', key);
  if (parts) await query('INSERT INTO prompts VALUES ($1, $2)', key, JSON.stringify(parts));
}

export async function writeReceipt(
  query: Query,
  { caller, agent }: Omit<ContextKey, 'contextId'>,
  { messageId, hash, taskId }: Receipt,
): Promise<void> {
  await query('INSERT INTO receipts VALUES ($1, $2, $3, $4, $5)', caller, agent, messageId, hash, taskId);
}

export async function writeContext(query: Query, context: ContextRecord): Promise<void> {
  const { caller, agent, contextId, label, updatedAt } = context;
  const sql =
    'INSERT INTO contexts VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (caller, agent, context_id) DO UPDATE SET updated = $5, record = $6';
  await query(sql, caller, agent, contextId, label, updatedAt, JSON.stringify(context));
}

export async function writeRecord(
  query: Query,
  { space, key, taskId }: Omit<RecordChange, 'decide'>,
  value: unknown,
): Promise<void> {
  if (value === undefined) await query('DELETE FROM records WHERE space = $1 AND key = $2', space, key);
  else
    await query(
      'INSERT INTO records VALUES ($1, $2, $3, $4) ON CONFLICT (space, key) DO UPDATE SET value = $3, task_id = $4',
      space,
      key,
      JSON.stringify(value),
      taskId,
    );
}
