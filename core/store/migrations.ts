/** Migration n takes the database from format n - 1 to format n. A released one is never edited. */
export const MIGRATIONS = [
  `
  CREATE TABLE tasks (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    context_id TEXT NOT NULL,
    runs_on TEXT NOT NULL,
    state TEXT NOT NULL,
    open INTEGER NOT NULL,
    status_time INTEGER NOT NULL,
    record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX tasks_by_time ON tasks (status_time, id);
  CREATE INDEX tasks_by_context ON tasks (context_id);
  CREATE INDEX tasks_open ON tasks (caller, agent, context_id, num) WHERE open = 1;
  CREATE INDEX tasks_queued ON tasks (runs_on) WHERE state = 'TASK_STATE_SUBMITTED';

  CREATE TABLE entries (
    task INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (task, seq)
  ) STRICT;

  CREATE TABLE receipts (
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    message_id TEXT NOT NULL,
    hash TEXT NOT NULL,
    task INTEGER NOT NULL,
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
  ) STRICT;
  CREATE INDEX contexts_by_label ON contexts (caller, agent, label) WHERE label IS NOT NULL;
  CREATE INDEX contexts_by_time ON contexts (caller, agent, updated);

  CREATE TABLE records (
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (space, key)
  ) STRICT;
  `,
];
