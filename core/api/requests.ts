import type { Static } from 'typebox';
import { Type } from '../model/typebox.js';
import { Id, Message, Metadata, Parts, type Task, TaskState } from '../model/wire.js';
import type { TraceContext } from './hooks.js';
import type { RecordChange } from './records.js';

/** The caller of every request that does not name one. */
export const DEFAULT_CALLER = 'default';

/** Stands in for a caller, and sees the tasks of all of them. */
export const OPERATOR = Symbol.for('a2a-router.operator');

/** Whose tasks a call may see. Any other task looks like a missing one. */
export interface Scope {
  /** @default 'default' */
  caller?: string | typeof OPERATOR;
  /** @default every agent */
  agent?: string;
  /** Ends the call, and never the task. */
  signal?: AbortSignal;
}

/** The scope of the owner, who is also told whose each task is. */
export interface OperatorScope extends Scope {
  caller: typeof OPERATOR;
}

/** A task as the operator reads it. `caller` is the router's own record, and no message or metadata can set it. */
export interface OperatorTask extends Task {
  caller: string;
}

const HistoryLength = Type.Optional(Type.Integer({ minimum: 0 }));

export const TaskParams = Type.Object({
  id: Type.String({ minLength: 1 }),
  historyLength: HistoryLength,
  includeArtifacts: Type.Optional(Type.Boolean()),
});
export type TaskParams = Static<typeof TaskParams>;

/** The params of A2A's `ListTasks`. */
export const ListParams = Type.Object({
  contextId: Type.Optional(Id),
  status: Type.Optional(TaskState),
  statusTimestampAfter: Type.Optional(Type.String({ format: 'date-time' })),
  pageSize: Type.Optional(Type.Integer({ minimum: 1, maximum: 100 })),
  pageToken: Type.Optional(Type.String()),
  historyLength: HistoryLength,
  includeArtifacts: Type.Optional(Type.Boolean()),
});
export type ListParams = Static<typeof ListParams>;

/** What `listTasks` takes: A2A's params, and the filters that A2A lacks. */
export const ListQuery = Type.Object({
  ...ListParams.properties,
  /** Only this caller's tasks, of those that the scope may see. */
  caller: Type.Optional(Type.String()),
  /** Only tasks whose prompts and answers have each of these words. A blank one is no filter. */
  search: Type.Optional(Type.String({ maxLength: 1000 })),
});
export type ListQuery = Static<typeof ListQuery>;

export interface TaskPage<Listed extends Task = Task> {
  tasks: Listed[];
  /** Empty on the last page. */
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}

export const SendParams = Type.Object({
  message: Type.Object({ ...Message.properties, role: Type.Enum(['ROLE_USER']) }),
  configuration: Type.Optional(
    Type.Object({ returnImmediately: Type.Optional(Type.Boolean()), historyLength: HistoryLength }),
  ),
  /** Its `a2a_router_` keys are the request's baggage. */
  metadata: Type.Optional(Metadata),
});
export type SendParams = Static<typeof SendParams>;

/** `inReplyTo` is the id of the status message that asks. */
export const OperatorAnswer = Type.Object({ id: Type.String(), parts: Parts, inReplyTo: Type.String() });
export type OperatorAnswer = Static<typeof OperatorAnswer>;

/** A message and its task. */
export interface Admitted {
  taskId: string;
  /** The place in the task's log after which the events of this message come. */
  seq: number;
  repeated: boolean;
}

/** Takes part in the commit that stores a message, so that a refused call has stored nothing. */
export interface CommitParticipant {
  /** Called before anything is stored, if the message is for a task that exists. A throw refuses it. */
  check(taskId: string): Promise<void>;
  records(admitted: Admitted): RecordChange[];
  /** Awaited once both are on disk. For a repeated message, nothing has been stored. */
  stored(admitted: Admitted): Promise<void> | void;
}

/** Who sends, to whom, and how the message is to be taken. */
export interface SendScope extends Scope {
  agent: string;
  caller?: string;
  /** The extension URIs that the caller asked for. */
  extensions?: string[];
  /** What the entry adds to the task's metadata. */
  metadata?: Metadata;
  /** The caller's W3C trace headers. */
  trace?: TraceContext;
  /** The caller's own name for the conversation. It finds the open context that has it, or names a new one. */
  label?: string;
  /** The id to give a new context, if the message names none. */
  newContextId?: string;
  /** Refuses a message to a context that has an open task, unless it names that task. */
  exclusive?: boolean;
  /** Refuses a message that would be the answer to a question, also one that is asked just as it arrives. */
  neverAnswers?: boolean;
  /** The owner writes in the caller's context. The log says so, and so does the message's `metadata.sender`. */
  byOperator?: boolean;
  /** Keeps the message's parts out of the log, and erases them once its attempt begins. */
  private?: boolean;
  participant?: CommitParticipant;
}

export interface ContextScope {
  agent: string;
  /** @default 'default' */
  caller?: string;
}
