import { errors } from '../../core/index.js';
import type { Query } from './database.js';

/** Migration n takes the schema from format n - 1 to format n. A released one is never edited. */
export const MIGRATIONS = [
  `
  -- JSON is kept as text, since jsonb takes neither a NUL nor half of a surrogate pair.
  CREATE TABLE tasks (
    num bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    caller text NOT NULL,
    agent text NOT NULL,
    context_id text NOT NULL,
    runs_on text NOT NULL,
    state text NOT NULL,
    open boolean NOT NULL,
    status_time bigint NOT NULL,
    record text NOT NULL
  );
  CREATE INDEX tasks_by_time ON tasks (status_time, num);
  CREATE INDEX tasks_by_state ON tasks (state, status_time, num);
  CREATE INDEX tasks_by_caller ON tasks (caller, agent, status_time, num);
  CREATE INDEX tasks_by_context ON tasks (context_id);
  CREATE INDEX tasks_open ON tasks (caller, agent, context_id, num) WHERE open;

  -- A row is a JSON array of one task's entries, with the seq of the last.
  CREATE TABLE entries (
    task bigint REFERENCES tasks ON DELETE CASCADE,
    seq integer,
    entries text NOT NULL,
    PRIMARY KEY (task, seq)
  );

  CREATE TABLE prompts (
    task_id text PRIMARY KEY,
    parts text NOT NULL
  );

  CREATE TABLE receipts (
    caller text,
    agent text,
    message_id text,
    hash text NOT NULL,
    task_id text NOT NULL,
    PRIMARY KEY (caller, agent, message_id)
  );

  CREATE TABLE contexts (
    caller text,
    agent text,
    context_id text,
    label text,
    updated text COLLATE "C" NOT NULL,
    record text NOT NULL,
    PRIMARY KEY (caller, agent, context_id)
  );
  CREATE INDEX contexts_by_label ON contexts (caller, agent, label) WHERE label IS NOT NULL;
  CREATE INDEX contexts_by_time ON contexts (caller, agent, updated);

  CREATE TABLE records (
    space text,
    key text COLLATE "C",
    value text NOT NULL,
    PRIMARY KEY (space, key)
  );

  CREATE TABLE nodes (
    name text PRIMARY KEY,
    seen timestamptz NOT NULL
  );
  `,
  `
  -- Apart from the record, so that a large value is not written again with each commit. A row of format 1 has it in the record.
  ALTER TABLE tasks ADD COLUMN metadata text;

  ALTER TABLE records ADD COLUMN task_id text;
  CREATE INDEX records_by_task ON records (task_id) WHERE task_id IS NOT NULL;
  UPDATE records SET task_id = CASE WHEN key LIKE '["receipt",%' THEN split_part(key, '"', 4) ELSE btrim(value, '"') END
    WHERE space = 'plugin:mcp-outbound';
  `,
  `
  -- The words of each task as of the entry seq, beside what a listing filters and sorts by. A search for a common word
  -- reads every row, so rows are kept short: the padding, which compresses to nearly nothing, takes each past the size
  -- at which PostgreSQL moves its words out of line.
  CREATE TABLE search (
    task bigint PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    seq integer NOT NULL,
    caller text NOT NULL,
    agent text NOT NULL,
    context_id text NOT NULL,
    state text NOT NULL,
    status_time bigint NOT NULL,
    words tsvector NOT NULL,
    padding text NOT NULL DEFAULT repeat(' ', 2048)
  ) WITH (toast_tuple_target = 256);
  -- Statistics would keep words of pruned tasks.
  ALTER TABLE search ALTER words SET STORAGE EXTERNAL, ALTER words SET STATISTICS 0;
  CREATE INDEX search_by_word ON search USING gin (words) WITH (gin_pending_list_limit = 1024);

  -- The tasks whose words have changed, with the seq that the index has to reach.
  CREATE TABLE unindexed (
    task bigint PRIMARY KEY,
    seq integer NOT NULL
  );
  INSERT INTO unindexed SELECT num, 0 FROM tasks;
  `,
];

/** Takes a lock until the end of the transaction. */
export async function lock(query: Query, ...name: string[]): Promise<void> {
  await query('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', name.join('\n'));
}

/** Within a transaction. Nodes that start together take turns. */
export async function migrate(query: Query): Promise<void> {
  await lock(query, 'a2a-router', 'migration');
  const [schema] = await query<{ name: string | null }>("SELECT to_regclass('a2a_router.formats') AS name");
  if (!schema?.name)
    await query(
      'CREATE SCHEMA IF NOT EXISTS a2a_router; CREATE TABLE a2a_router.formats (format integer PRIMARY KEY)',
    );
  const found = (await query('SELECT format FROM formats')).length;
  if (found > MIGRATIONS.length) throw errors.storeTooNew('The schema a2a_router', found, MIGRATIONS.length);
  for (const [at, sql] of [...MIGRATIONS.entries()].slice(found))
    await query(`${sql}; INSERT INTO formats VALUES (${at + 1})`);
}
