import { dirname, join } from 'node:path';
import type Database from 'better-sqlite3';
import { errors } from '../../api/errors.js';
import type { ContextRecord, LogEntry, TaskRecord } from '../../log/records.js';
import { openDatabase } from './database.js';
import { PrivatePrompts } from './private-prompts.js';
import { Statements } from './statements.js';
import type { StoredItem } from '../contract.js';
import { Tables } from './tables.js';

/** A router that was killed has left its last changes in the journal. */
export function checkpointJournal(file: string): void {
  const database = openDatabase(file);
  try {
    const tables = new Tables(new Statements(database));
    tables.requestCheckpoint();
    database.transaction(() => tables.flush())();
  } catch (error) {
    throw errors.storeUnreadable(file, error);
  } finally {
    database.close();
  }
}

/** All that a database holds after a checkpoint, with its tasks in the order in which they came. */
export function* itemsIn(database: Database.Database): Generator<StoredItem> {
  const sql = new Statements(database);
  const prompts = new PrivatePrompts(join(dirname(database.name), 'prompts'));
  for (const [num, record] of sql.iterate<[number, string]>('SELECT num, record FROM tasks ORDER BY num')) {
    const task = JSON.parse(record) as TaskRecord;
    const rows = sql.parsed<LogEntry[]>(
      'SELECT entries FROM entries WHERE place > @num << 28 AND place < (@num + 1) << 28 ORDER BY place',
      { num },
    );
    const waits = task.attempt.isPrivate && task.status.state === 'TASK_STATE_SUBMITTED';
    yield { kind: 'task', task, entries: rows.flat(), privateParts: waits ? prompts.read(task) : undefined };
  }
  for (const [record] of sql.iterate<[string]>('SELECT record FROM contexts'))
    yield { kind: 'context', context: JSON.parse(record) as ContextRecord };
  const receipts = sql.iterate<[string, string, string, string, string]>(
    'SELECT caller, agent, message_id, hash, task_id FROM receipts',
  );
  for (const [caller, agent, messageId, hash, taskId] of receipts)
    yield { kind: 'receipt', caller, agent, receipt: { messageId, hash, taskId } };
  for (const [space, key, value, taskId] of sql.iterate<[string, string, string, string | null]>(
    'SELECT space, key, value, task_id FROM records',
  ))
    yield { kind: 'record', space, key, taskId: taskId ?? undefined, value: JSON.parse(value) };
}
