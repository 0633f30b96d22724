import type { RecordChange } from '../api/records.js';
import type { ContextRecord, LogEntry, TaskRecord } from '../log/records.js';
import type { Step } from '../log/state-machine.js';
import type { ContextKey } from '../model/context.js';
import type { Part, TaskState } from '../model/wire.js';
import type { Watcher } from './watchers.js';

/** Proof that a message was accepted. */
export interface Receipt {
  messageId: string;
  hash: string;
  taskId: string;
}

/** What one atomic write adds. `task` is what the entries make of the stored one, so with none it is left as it is. */
export interface Change extends Step {
  /** The task's whole context, with a message. */
  newContext?: ContextRecord;
  /** Merged into the task's context. */
  context?: Partial<ContextRecord>;
  receipt?: Receipt;
  records?: RecordChange[];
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
  /** What a person typed: the task's prompts and answers have each of its words. Given only to a store that `canSearch`. */
  search?: string;
}

export interface ContextFilter {
  caller: string;
  agent: string;
  /** A context without a label goes by its id. */
  label?: string;
}

/** A listing's page ends with the task that takes it past this. A hundred large ones may not fit in memory. */
export const FULL_LISTING_BYTES = 16 * 1024 * 1024;

/** A store may leave out of a listing what comes after this much JSON. */
export const MAX_LISTING_BYTES = 2 * FULL_LISTING_BYTES;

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
  /** `tasks` and `count` heed a filter's `search`. Without it, the router refuses to search. */
  readonly canSearch?: boolean;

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
  /** The ids of up to `limit` tasks, from `first` to `last` inclusive. Without it, commands take only whole ids. */
  taskIds?(first: string, last: string, limit: number): Promise<string[]>;
  /** The next entries after `seq`, in order: a page of bounded size, and at least one if there is any. */
  entries(taskId: string, seq: number, limit?: number): Promise<LogEntry[]>;
  /** Newest first. It may leave out what comes after `MAX_LISTING_BYTES`. */
  tasks(filter: TaskFilter, limit: number, after?: TaskCursor): Promise<TaskRecord[]>;
  count(filter: TaskFilter): Promise<number>;
  repeat(caller: string, agent: string, messageId: string): Promise<AdmissionFacts['repeat']>;
  context(key: ContextKey): Promise<ContextRecord | undefined>;
  /** Most recently used first. */
  contexts(filter: ContextFilter, limit: number): Promise<ContextRecord[]>;
  countContexts(filter: ContextFilter): Promise<number>;
  /** The parts of the message of the task's attempt, or of this `steer` entry, if it is private and they have not been erased. */
  privateParts(task: TaskRecord, steer?: number): Promise<Part[] | undefined>;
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

/** One of the things that a store holds, in a form that any other can take. */
export type StoredItem =
  | { kind: 'task'; task: TaskRecord; entries: LogEntry[]; privateParts: Part[] | undefined }
  | { kind: 'context'; context: ContextRecord }
  | { kind: 'receipt'; caller: string; agent: string; receipt: Receipt }
  | { kind: 'record'; space: string; key: string; value: unknown; taskId: string | undefined };

/** A task that wants a slot. */
export interface Job extends ContextKey {
  id: string;
}

/**
 * Hands runnable tasks to free slots. Which task of a context is runnable is the core's decision, and adding one
 * twice is harmless: a job that finds nothing to do ends at once.
 */
export interface Queue {
  /** Runs up to `concurrency` jobs of the agent at a time. A job holds its slot until `run` resolves, and is never retried. A reload calls it again, with a concurrency that may differ. */
  work(agent: string, concurrency: number, run: (job: Job) => Promise<void>): Promise<void>;
  /** Adds a job for the agent that the task runs on. */
  add(task: TaskRecord): Promise<void>;
  /** Says whether the router drains. It then drops the jobs of new turns, so a shared queue leaves those to others. */
  setDraining?(isDraining: boolean): void;
  /** Starts no more jobs, and resolves once the running ones have had their time to end. */
  drain(): Promise<void>;
  close(): Promise<void>;
}

/** What a router does at the word of a store that it shares. */
export interface LocalRouter {
  /** Looks at the context's head, and moves it on if it can. */
  dispatch(context: ContextKey): Promise<void>;
  /** If the context is closed, has its backend and the plugins release what they hold for it. */
  release(context: ContextKey): Promise<void>;
  /** The store's `append`. It also runs the `settled` hook where that is due. */
  append: Store['append'];
  /** Runs the `settled` hooks that the routers of these names have left undone. */
  notifyFor(names: string[]): Promise<void>;
}

/** How several routers divide the contexts of one store. */
export interface Sharing {
  /** Names this router in its claims, the same on every start. */
  name: string;
  /** Called once, before any task is dispatched. */
  start(local: LocalRouter): Promise<void>;
  /** Passes on a context's head that is another router's to act on. Resolves with whether it was. */
  forward(head: TaskRecord): Promise<boolean>;
  /** Has the router that holds a closed context release it. */
  release(context: ContextRecord): Promise<void>;
}

/** Where a router keeps its tasks, and how they get to a slot. */
export interface Storage {
  store: Store;
  queue: Queue;
  sharing?: Sharing;
}
