import { type SearchIndex, searchWords, type Store, type TaskFilter } from '../../core/store/index.js';
import type { Database, Query } from './database.js';
import { lock } from './migrations.js';
import { FILTERED, listing, valuesOf } from './reads.js';

/** Whatever changes the table `search` holds this lock, so that a pruned task's words are not written back. */
export const lockSearch = (query: Query): Promise<void> => lock(query, 'a2a-router', 'search');

export function searchIndexIn(database: Database): SearchIndex {
  return {
    async unindexed(limit) {
      const sql = 'SELECT (SELECT id FROM tasks WHERE num = task) FROM unindexed ORDER BY task LIMIT $1';
      return (await database.query<{ id: string }>(sql, limit)).map(({ id }) => id);
    },
    put: (slice) =>
      database.transaction(async (query) => {
        const given =
          'unnest($1::text[], $2::integer[]) WITH ORDINALITY AS given (id, seq, at) JOIN tasks USING (id)';
        const values = [slice.map(({ id }) => id), slice.map(({ seq }) => seq)];
        await lockSearch(query);
        await query(
          `INSERT INTO search SELECT num, seq, caller, agent, context_id, state, status_time,
              array_to_tsvector(string_to_array(($3::text[])[at], ' ')) FROM ${given}
            ON CONFLICT (task) DO UPDATE SET seq = excluded.seq, state = excluded.state, status_time = excluded.status_time,
              words = excluded.words, padding = DEFAULT WHERE search.seq <= excluded.seq`,
          ...values,
          slice.map(({ words }) => words),
        );
        await query(
          `DELETE FROM unindexed USING ${given} WHERE task = num AND unindexed.seq <= given.seq`,
          ...values,
        );
      }),
  };
}

/**
 * The index has the state and time of all tasks but the open and the unindexed. A join would do too, but the planner
 * takes any word for rare, and would then look up each task that has a common one.
 */
const current = (column: string): string => `CASE
    WHEN task IN (SELECT num FROM tasks WHERE open) OR task IN (SELECT task FROM unindexed)
    THEN (SELECT ${column} FROM tasks WHERE num = task) ELSE ${column} END AS ${column}`;

/** The tasks that have the words of this parameter. */
const matching = (parameter: string): string => `(
    SELECT task AS num, caller, agent, context_id, ${current('state')}, ${current('status_time')}
    FROM search WHERE words @@ ${parameter}::tsquery
  ) AS found`;

/** A listing and its total, for a filter with a search. */
export function searchesIn(database: Database): Pick<Store, 'tasks' | 'count'> {
  const tsqueryOf = ({ search = '' }: TaskFilter): string =>
    searchWords(search)
      .map((word) => `'${word}'`)
      .join(' & ');
  const byIndex = <T>(read: (query: Query) => Promise<T>): Promise<T> =>
    database.transaction(async (query) => {
      // For a common word the planner would pass over the index, not knowing what it costs to read each task's words.
      await query('SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off; SET LOCAL jit = off');
      return read(query);
    });
  return {
    tasks: (filter, limit, after) =>
      byIndex((query) => listing(query, filter, limit, after, [matching('$10'), tsqueryOf(filter)])),
    count: (filter) =>
      byIndex(async (query) => {
        const sql = `SELECT count(*)::integer FROM ${matching('$6')} WHERE ${FILTERED}`;
        const [found] = await query<{ count: number }>(sql, ...valuesOf(filter), tsqueryOf(filter));
        return found?.count ?? 0;
      }),
  };
}
