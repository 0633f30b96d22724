import type { Logger } from 'pino';
import type { ActivityUpdate } from '../model/activity.js';
import type { ContextView } from '../model/context.js';
import type { LogEvent } from '../model/log-event.js';
import type { Message, SendResponse, StreamResponse, Task, TaskStatus } from '../model/wire.js';
import type { BackendDescription, Finding } from './description.js';
import type { Hooks } from './hooks.js';
import type { LiveTask, Reloaded, ReloadOptions } from './reload.js';
import type {
  ContextScope,
  ListQuery,
  OperatorAnswer,
  OperatorScope,
  OperatorTask,
  Scope,
  SendParams,
  SendScope,
  TaskPage,
  TaskParams,
} from './requests.js';

/** What a stream has when its scope asks for `activities`. */
export type TaskEvent = StreamResponse | { activityUpdate: ActivityUpdate };

/** The calls that read tasks. They need a store, and no running router. */
export interface TaskQueries {
  getTask(params: TaskParams, scope: OperatorScope): Promise<OperatorTask>;
  getTask(params: TaskParams, scope?: Scope): Promise<Task>;
  /** Newest status first. History and artifacts are left out unless asked for. */
  listTasks(query: ListQuery, scope: OperatorScope): Promise<TaskPage<OperatorTask>>;
  listTasks(query?: ListQuery, scope?: Scope): Promise<TaskPage>;
  /** The first 200 characters of the task's first message, without reading that. */
  titleOf(params: TaskParams, scope?: Scope): Promise<string>;
  /** As the operator: the first 20 ids of any caller's tasks that start so. */
  taskIds(prefix: string): Promise<string[]>;
  /** Every status that the task has had, oldest first. */
  timeline(params: TaskParams, scope?: Scope): Promise<TaskStatus[]>;
  /** Every activity that its backend has told of, oldest first. */
  activities(params: TaskParams, scope?: Scope): Promise<ActivityUpdate[]>;
  /** Its messages, statuses and activities, in the order of its log. */
  logOf(params: TaskParams, scope?: Scope): Promise<LogEvent[]>;
  /** How far the task's log goes now. */
  positionOf(params: TaskParams, scope?: Scope): Promise<{ seq: number; ended: boolean }>;
}

/** The contexts that one caller has with one agent. */
export interface Contexts {
  get(contextId: string, scope: ContextScope): Promise<ContextView>;
  /** Most recently used first, so a label's open context comes before its closed ones. */
  list(params: { label?: string; limit?: number }, scope: ContextScope): Promise<ContextView[]>;
  count(scope: ContextScope): Promise<number>;
  /** Has a context take no more messages, and lets its backend release what it holds. Its tasks stay readable. */
  close(contextId: string, scope: ContextScope): Promise<ContextView>;
  /** As the operator: closes the context of any caller's task, or the owner's own context of this id, which outlasts its tasks. */
  closeOfTask(id: string): Promise<ContextView>;
}

/**
 * What entries and embedding programs call. Each method takes the params of its A2A operation as wire JSON,
 * checks them, and refuses with a `RouterError`.
 */
export interface Router extends TaskQueries {
  readonly hooks: Hooks;
  readonly log: Logger;
  /** The names of the configured agents. */
  readonly agents: string[];
  readonly contexts: Contexts;
  /** Throws a `ConfigError` if an entry's option `agents` names one that is not configured. */
  assertAgents(listed: string[]): void;
  describe(agent: string): BackendDescription & { name: string };
  /** Whether the agent's backend threw at the start, so that its fallback stands in. */
  failedToStart(agent: string): boolean;
  /** The read-only checks of the agent's backend. They call no model. */
  check(agent: string): Promise<Finding[]>;
  /** Resolves once the task has ended or asks; with `returnImmediately`, once it is on disk. */
  send(params: SendParams, scope: SendScope): Promise<SendResponse>;
  /** Resolves once the message is on disk, and tells whether it was there before. */
  submit(
    params: SendParams,
    scope: SendScope,
  ): Promise<{ task: Task; repeated: boolean } | { message: Message }>;
  /** Yields the task, and then its events until it has ended or asks. */
  stream(params: SendParams, scope: SendScope & { activities: true }): AsyncGenerator<TaskEvent>;
  stream(params: SendParams, scope: SendScope): AsyncGenerator<StreamResponse>;
  /** Yields the task, and then its events until it has ended. */
  subscribe(params: TaskParams, scope: Scope & { activities: true }): AsyncGenerator<TaskEvent>;
  subscribe(params: TaskParams, scope?: Scope): AsyncGenerator<StreamResponse>;
  /** The task's events after a place in its log, each with its own place, until the task has ended. */
  eventsAfter(
    params: TaskParams,
    seq: number,
    scope?: Scope,
  ): AsyncGenerator<{ seq: number; event: StreamResponse }>;
  /** Yields what `logOf` gives, and then what is added to that, until the task has ended. */
  followLog(params: TaskParams, scope?: Scope): AsyncGenerator<LogEvent[]>;
  /** Resolves once the task has ended or asks. */
  waitForTask(params: TaskParams, scope?: Scope): Promise<Task>;
  /** Resolves once the task has ended. Work that finished before the cancel reached it keeps its true state. */
  cancelTask(params: TaskParams, scope?: Scope): Promise<Task>;
  /** Answers any caller's task as the operator. */
  answerAsOperator(params: OperatorAnswer): Promise<Task>;
  /** Removes the tasks that ended before this time, in milliseconds. Resolves with how many. */
  prune(before: number, signal?: AbortSignal): Promise<number>;
}

/** What `createRouter` resolves with. */
export interface RunningRouter extends Router {
  readonly stateDir: string;
  /** Resolves once the router has stopped, whoever stopped it. */
  readonly stopped: Promise<void>;
  /** What is served, and where, for the operator. */
  facts(): Record<string, string>;
  /** No client is attached to the private socket, and no task is open; or with `butWaiting`, none but those that ask. */
  isIdle(options?: { butWaiting?: boolean }): Promise<boolean>;
  /** Applies the config that the option `reread` gives. Live turns finish on the old one. If it throws, nothing has changed. */
  reload(options?: ReloadOptions): Promise<Reloaded>;
  /**
   * Begins no more turns, yields the live ones whenever they change, and stops the router once all of those have ended or
   * ask. If `signal` is aborted before that, it throws, and the router goes on.
   */
  drain(signal?: AbortSignal): AsyncGenerator<LiveTask[]>;
  /** Stops live turns, closes ports and lets go of the state folder. Queued and waiting tasks are kept. */
  stop(): Promise<void>;
}
