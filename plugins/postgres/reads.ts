import {
  type ContextRecord,
  type LogEntry,
  MAX_LISTING_BYTES,
  PAGE_CHARACTERS,
  type Store,
  type TaskCursor,
  type TaskFilter,
  type TaskRecord,
} from '../../core/store/index.js';
import { type Part } from '../../core/index.js';
import { type Query, unescaped } from './database.js';

type Writes = 'admit' | 'append' | 'updateContext' | 'updateRecords' | 'prune' | 'watch' | 'close';

const IN_CONTEXT = 'caller = $1 AND agent = $2 AND context_id = $3';
export const FILTERED = `($1::text IS NULL OR caller = $1) AND ($2::text IS NULL OR agent = $2) AND ($3::text IS NULL OR context_id = $3)
  AND ($4::text IS NULL OR state = $4) AND ($5::bigint IS NULL OR status_time >= $5)`;
const RECORD = `coalesce('{"metadata":' || metadata || ',' || substr(record, 2), record)`;
const PAGE_ROWS = 100;

export const valuesOf = ({ caller, agent, contextId, state, since }: TaskFilter): unknown[] => [
  caller,
  agent,
  contextId,
  state,
  since,
];

/** The key of a private message: that of the task's attempt, or the one in this `steer` entry. */
export function promptKey({ id }: TaskRecord, steer?: number): string {
  return steer === undefined ? id : `${id}.steer-${steer}`;
}

/** A page of the tasks in `source`, whose own parameters start at $10. */
export async function listing(
  query: Query,
  filter: TaskFilter,
  limit: number,
  after: TaskCursor | undefined,
  [source, ...values]: [source: string, ...values: unknown[]] = ['tasks'],
): Promise<TaskRecord[]> {
  const next = `SELECT status_time, num FROM ${source} WHERE ${FILTERED}
    AND ($6::bigint IS NULL OR (status_time, num) < ($6, coalesce((SELECT num FROM tasks WHERE id = $7), 0)))
    ORDER BY status_time DESC, num DESC LIMIT $8`;
  const size = 'octet_length(record) + coalesce(octet_length(metadata), 0)';
  const sql = `SELECT ${RECORD} AS json FROM (
      SELECT next.status_time, num, record, metadata, sum(${size}) OVER (ORDER BY next.status_time DESC, num DESC) - (${size}) AS before
      FROM (${next}) AS next JOIN tasks USING (num)
    ) AS page WHERE before < $9 ORDER BY status_time DESC, num DESC`;
  const given = [...valuesOf(filter), after?.time, after?.id, limit, MAX_LISTING_BYTES, ...values];
  return (await query<{ json: string }>(sql, ...given)).map(({ json }) => JSON.parse(json) as TaskRecord);
}

/** The store's reads, on the pool or within a transaction. */
export function readsBy(query: Query): Omit<Store, Writes> {
  const parsed = async <T>(sql: string, ...values: unknown[]): Promise<T[]> =>
    (await query<{ json: string }>(sql, ...values)).map(({ json }) => JSON.parse(json) as T);
  const first = async <T>(sql: string, ...values: unknown[]): Promise<T | undefined> =>
    (await parsed<T>(sql, ...values))[0];
  const count = async (from: string, ...values: unknown[]): Promise<number> =>
    (await first<number>(`SELECT count(*)::text AS json FROM ${from}`, ...values)) ?? 0;
  const task = (id: string) => first<TaskRecord>(`SELECT ${RECORD} AS json FROM tasks WHERE id = $1`, id);

  return {
    task,
    async taskIds(first, last, limit) {
      const sql = 'SELECT id FROM tasks WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3';
      return (await query<{ id: string }>(sql, first, last, limit)).map(({ id }) => id);
    },
    async entries(taskId, seq, limit = Infinity) {
      const next = `SELECT seq, entries, octet_length(entries) AS size FROM entries
        WHERE task = (SELECT num FROM tasks WHERE id = $1) AND seq > $2 ORDER BY seq LIMIT $3`;
      const sql = `SELECT json FROM (SELECT seq, entries AS json, sum(size) OVER (ORDER BY seq) - size AS before FROM (${next}) AS next) AS page
        WHERE before < $4 ORDER BY seq`;
      const rows = await parsed<LogEntry[]>(sql, taskId, seq, Math.min(limit, PAGE_ROWS), PAGE_CHARACTERS);
      return rows
        .flat()
        .filter((entry) => entry.seq > seq)
        .slice(0, limit);
    },
    tasks: (filter, limit, after) => listing(query, filter, limit, after),
    count: (filter) => count(`tasks WHERE ${FILTERED}`, ...valuesOf(filter)),
    async repeat(caller, agent, messageId) {
      const sql =
        'SELECT hash, task_id AS "taskId" FROM receipts WHERE caller = $1 AND agent = $2 AND message_id = $3';
      const [found] = await query<{ hash: string; taskId: string }>(sql, caller, agent, messageId);
      return found && { receipt: { messageId, ...found }, task: await task(found.taskId) };
    },
    context: ({ caller, agent, contextId }) =>
      first(`SELECT record AS json FROM contexts WHERE ${IN_CONTEXT}`, caller, agent, contextId),
    contexts({ caller, agent, label }, limit) {
      const sql = `SELECT record AS json FROM contexts WHERE caller = $1 AND agent = $2
        AND ($3::text IS NULL OR label = $3 OR (label IS NULL AND context_id = $3)) ORDER BY updated DESC LIMIT $4`;
      return parsed<ContextRecord>(sql, caller, agent, label, limit);
    },
    countContexts: ({ caller, agent }) => count('contexts WHERE caller = $1 AND agent = $2', caller, agent),
    privateParts: (task, steer) =>
      first<Part[]>('SELECT parts AS json FROM prompts WHERE task_id = $1', promptKey(task, steer)),
    head: ({ caller, agent, contextId }) =>
      first(
        `SELECT ${RECORD} AS json FROM tasks WHERE open AND ${IN_CONTEXT} ORDER BY num LIMIT 1`,
        caller,
        agent,
        contextId,
      ),
    heads: () =>
      parsed(
        `SELECT ${RECORD} AS json FROM tasks WHERE num IN (SELECT min(num) FROM tasks WHERE open GROUP BY caller, agent, context_id) ORDER BY num`,
      ),
    record: (space, key) =>
      first('SELECT value AS json FROM records WHERE space = $1 AND key = $2', space, key),
    async records(space, prefix) {
      const sql = 'SELECT key, value FROM records WHERE space = $1 AND key >= $2 AND key < $3 ORDER BY key';
      const rows = await query<{ key: string; value: string }>(sql, space, prefix, `${prefix}\u{10ffff}`);
      return rows.map(({ key, value }) => [unescaped(key), JSON.parse(value)]);
    },
  };
}
