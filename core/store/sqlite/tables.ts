import type { ContextRecord, TaskRecord } from '../../log/records.js';
import { apply, emptyTask } from '../../log/state-machine.js';
import { ContextTable } from './context-table.js';
import { rowsOf } from '../entry-rows.js';
import { Journal, type Note } from './journal.js';
import { ReceiptTable } from './receipt-table.js';
import type { Statements } from './statements.js';
import type { Change } from '../contract.js';
import { TaskTable } from './task-table.js';

/**
 * Tasks, contexts and receipts. Each table holds its pending changes in memory and reads through them, while the
 * journal keeps them on disk. Memory runs ahead of the transaction, so all this is made anew when one fails.
 */
export class Tables {
  readonly tasks: TaskTable;
  readonly contexts: ContextTable;
  readonly receipts: ReceiptTable;
  private readonly journal: Journal;
  private isCheckpointRequested = false;

  constructor(sql: Statements) {
    this.tasks = new TaskTable(sql);
    this.contexts = new ContextTable(sql);
    this.receipts = new ReceiptTable(sql);
    this.journal = new Journal(sql);
    for (const note of this.journal.load()) this.replay(note);
  }

  write({ task, entries, newContext, context, receipt }: Change): void {
    const { id, caller, agent, contextId, runsOn, createdAt } = task;
    // All is serialised before the first change, so that a value JSON cannot hold leaves nothing behind.
    const rows = rowsOf(entries);
    if (newContext) this.writeContext(newContext);
    const before = context && this.contexts.get(task);
    if (before) this.writeContext({ ...before, ...context });
    if (entries[0]?.seq === 1)
      this.note({ kind: 'task', task: { id, caller, agent, contextId, runsOn }, createdAt });
    // An `entries` note, put together from the JSON that is at hand.
    for (const { json } of rows)
      this.journal.add(`{"kind":"entries","id":${JSON.stringify(id)},"entries":${json}}`);
    if (rows.length > 0) this.tasks.put(task, rows);
    if (receipt) {
      this.note({ kind: 'receipt', caller, agent, receipt });
      this.receipts.put(caller, agent, receipt);
    }
  }

  writeContext(context: ContextRecord): void {
    this.note({ kind: 'context', context });
    this.contexts.put(context);
  }

  /** The last step of each transaction. */
  flush(): void {
    const isDue = this.journal.isFull || (this.isCheckpointRequested && !this.journal.isEmpty);
    this.isCheckpointRequested = false;
    if (isDue) this.checkpoint();
    else this.journal.flush();
  }

  /** Has this transaction move all that the journal holds to the tables. */
  requestCheckpoint(): void {
    this.isCheckpointRequested = true;
  }

  private checkpoint(): void {
    for (const table of [this.tasks, this.contexts, this.receipts]) table.checkpoint();
    this.journal.clear();
  }

  private note(note: Note): void {
    this.journal.add(JSON.stringify(note));
  }

  private replay(note: Note): void {
    if (note.kind === 'context') this.contexts.put(note.context);
    else if (note.kind === 'receipt') this.receipts.put(note.caller, note.agent, note.receipt);
    else if (note.kind === 'task') this.tasks.put(emptyTask(note.task, note.createdAt), []);
    else {
      const task = { ...this.tasks.task(note.id) } as TaskRecord;
      for (const entry of note.entries) apply(task, entry);
      this.tasks.put(task, rowsOf(note.entries));
    }
  }
}
