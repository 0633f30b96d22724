import type { ContextKey, ContextRecord, LogEntry, TaskRecord } from '../log/records.js';
import type { Step } from '../log/state-machine.js';
import type { Part, TaskState } from '../model/wire.js';
import type { Watcher } from './watchers.js';

/** Proof that a message was accepted. */
export interface Receipt {
  messageId: string;
  hash: string;
  taskId: string;
}

/** Replaces one of a plugin's own JSON values. `decide` is pure and does not throw; `undefined` removes the value. */
export interface RecordChange {
  space: string;
  key: string;
  decide: (value: unknown) => unknown;
  /** The task that the record is pruned with, if its key does not say so. */
  taskId?: string;
}

/** What one atomic write adds. `task` is what the entries make of the stored one, so with none it is left as it is. */
export interface Change extends Step {
  /** Merged into the task's context. The first change of a context gives all of it. */
  context?: Partial<ContextRecord>;
  receipt?: Receipt;
  records?: RecordChange[];
  /** The parts of a private message. They are erased when the task next leaves SUBMITTED. */
  privateParts?: Part[];
}

export interface AdmissionQuery extends ContextKey {
  /** Absent when the agent does not deduplicate. */
  messageId?: string;
  /** The task that the message names. */
  taskId?: string;
  /** The label that the caller gave the conversation. */
  label?: string;
  /** The agent that a new context would run on. */
  runsOn: string;
}

/** What the store holds that bears on a new message, read in the transaction that writes it. */
export interface AdmissionFacts {
  /** A receipt outlasts its task. */
  repeat?: { receipt: Receipt; task: TaskRecord | undefined };
  context?: ContextRecord;
  /** The open context that has the query's label. */
  labelled?: ContextRecord;
  /** The task that the message names, or else the context's head. */
  addressed?: TaskRecord;
  /** How many tasks are queued for the agent that the context runs on. */
  queued: number;
  /** How many wait for an answer there. */
  waiting: number;
}

export interface TaskFilter {
  caller?: string;
  agent?: string;
  contextId?: string;
  state?: TaskState;
  /** Status time in milliseconds, inclusive. */
  since?: number;
}

export interface ContextFilter {
  caller: string;
  agent: string;
  /** A context without a label goes by its id. */
  label?: string;
}

/** A listing's page ends with the task that takes it past this. A hundred large ones may not fit in memory. */
export const FULL_LISTING_BYTES = 16 * 1024 * 1024;

/** A place in the listing order: newest status first, and of equal times the newest task. */
export interface TaskCursor {
  time: number;
  id: string;
}

/**
 * Durable task logs. A write resolves once it is on disk. Its `decide` function is pure, sees the latest state
 * and has the rows to itself; if it throws, nothing is written. A failing store rejects with `STORE_UNAVAILABLE`.
 */
export interface Store {
  admit(query: AdmissionQuery, decide: (facts: AdmissionFacts) => Change): Promise<Change>;
  append(taskId: string, decide: (task: TaskRecord) => Change): Promise<Change>;
  updateContext(
    key: ContextKey,
    decide: (context: ContextRecord, head: TaskRecord | undefined) => ContextRecord,
  ): Promise<ContextRecord>;

  /** Removes up to `limit` tasks that ended before this time, with their records: those that name them, and those whose keys start with `<task id>/`. */
  prune(before: number, limit: number): Promise<string[]>;
  /** Erases what pruned tasks have left in the store's files, if it has files of its own. */
  erasePruned?(): Promise<void>;

  task(id: string): Promise<TaskRecord | undefined>;
  /** The next entries after `seq`, in order: a page of bounded size, and at least one if there is any. */
  entries(taskId: string, seq: number, limit?: number): Promise<LogEntry[]>;
  /** Newest first. It may leave out what comes after `2 * FULL_LISTING_BYTES` of their JSON. */
  tasks(filter: TaskFilter, limit: number, after?: TaskCursor): Promise<TaskRecord[]>;
  count(filter: TaskFilter): Promise<number>;
  repeat(caller: string, agent: string, messageId: string): Promise<AdmissionFacts['repeat']>;
  context(key: ContextKey): Promise<ContextRecord | undefined>;
  /** Most recently used first. */
  contexts(filter: ContextFilter, limit: number): Promise<ContextRecord[]>;
  countContexts(filter: ContextFilter): Promise<number>;
  /** The parts of the task's newest message, if it is private and they have not been erased. */
  privateParts(task: TaskRecord): Promise<Part[] | undefined>;
  /** The context's head: its oldest task that has not ended. */
  head(key: ContextKey): Promise<TaskRecord | undefined>;
  /** The head of every context, oldest first. */
  heads(): Promise<TaskRecord[]>;

  /** Makes all of the changes, each to another record, or none. Resolves with the new values. */
  updateRecords(changes: RecordChange[]): Promise<unknown[]>;
  record(space: string, key: string): Promise<unknown>;
  /** The records whose keys start with `prefix`, in the order of their keys. */
  records(space: string, prefix: string): Promise<[key: string, value: unknown][]>;

  /** Calls `listener` after each commit to the task, until the returned function is called. */
  watch(taskId: string, listener: Watcher): () => void;
  close(): Promise<void>;
}
