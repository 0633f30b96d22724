/**
 * Migration n takes the database from format n - 1 to format n. A released one is never edited. After a kill it meets
 * notes in the journal, so `Note`, and what `apply` makes of an entry, are part of the format.
 */
export const MIGRATIONS = [
  `
  -- The tasks of one caller and agent that are in one state. Listing and counting go by these.
  CREATE TABLE lanes (
    lane INTEGER PRIMARY KEY,
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    tasks INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE tasks (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    context_id TEXT NOT NULL,
    lane INTEGER NOT NULL,
    status_time INTEGER NOT NULL,
    record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX tasks_by_lane ON tasks (lane, status_time);
  CREATE INDEX tasks_by_context ON tasks (context_id);

  -- A row is a JSON array of one task's entries. Its place is (the task's num << 28) + the seq of its last entry.
  CREATE TABLE entries (
    place INTEGER PRIMARY KEY,
    entries TEXT NOT NULL
  ) STRICT;

  CREATE TABLE receipts (
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    message_id TEXT NOT NULL,
    hash TEXT NOT NULL,
    task_id TEXT NOT NULL,
    PRIMARY KEY (caller, agent, message_id)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE contexts (
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    context_id TEXT NOT NULL,
    label TEXT,
    updated TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (caller, agent, context_id)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX contexts_by_label ON contexts (caller, agent, label) WHERE label IS NOT NULL;
  CREATE INDEX contexts_by_time ON contexts (caller, agent, updated);

  -- A row is a JSON array of one commit's changes to tasks, contexts and receipts that those tables do not have yet.
  CREATE TABLE journal (
    num INTEGER PRIMARY KEY,
    notes TEXT NOT NULL
  ) STRICT;

  CREATE TABLE records (
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (space, key)
  ) STRICT;
  `,
  // From here on an entry's metadata may be partial, which a router of format 1 would misread.
  `
  ALTER TABLE records ADD COLUMN task_id TEXT;
  CREATE INDEX records_by_task ON records (task_id) WHERE task_id IS NOT NULL;
  UPDATE records SET task_id = iif(key ->> 0 = 'receipt', key ->> 1, value ->> '$') WHERE space = 'plugin:mcp-outbound';

  -- Format 1 has left the text of pruned tasks in the file.
  INSERT INTO records SELECT 'core', 'unerased', 'true', NULL WHERE EXISTS (SELECT 1 FROM contexts);
  `,
  `
  -- The words of each task, by its num. They come split and folded, and only which task has which is kept.
  CREATE VIRTUAL TABLE search USING fts5(words, tokenize = ascii, detail = none, content = '', contentless_delete = 1);

  -- The tasks whose words have changed, with the seq that the index has to reach.
  CREATE TABLE unindexed (
    num INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL
  ) STRICT;
  INSERT INTO unindexed SELECT num, 0 FROM tasks;
  `,
];
