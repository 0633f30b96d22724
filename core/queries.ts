import Type, { type Static } from 'typebox';
import { errors } from './errors.js';
import type { TaskRecord } from './log/records.js';
import type { TaskLog } from './log/task-log.js';
import { titleOf } from './model/parts.js';
import { isTerminal } from './model/states.js';
import { parser } from './model/validation.js';
import { Id, type StreamResponse, type Task, TaskState } from './model/wire.js';
import { FULL_LISTING_BYTES, type Store, type TaskCursor } from './store/store.js';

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

export const HistoryLength = Type.Optional(Type.Integer({ minimum: 0 }));

export const TaskParams = Type.Object({
  id: Type.String({ minLength: 1 }),
  historyLength: HistoryLength,
  includeArtifacts: Type.Optional(Type.Boolean()),
});
export type TaskParams = Static<typeof TaskParams>;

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

export interface TaskPage {
  tasks: Task[];
  /** Empty on the last page. */
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}

const parseTaskParams = parser(TaskParams, errors.invalidParams);
const parseListParams = parser(ListParams, errors.invalidParams);

function tokenOf({ id, status }: TaskRecord): string {
  return Buffer.from(`${Date.parse(status.timestamp)} ${id}`).toString('base64url');
}

function cursorOf(token: string): TaskCursor {
  const [, time, id] = /^(\d{1,15}) (\S+)$/.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (!time || !id)
    throw errors.invalidParams({ path: 'pageToken', message: 'is not a token of this router.' });
  return { time: Number(time), id };
}

/** Stored times are whole milliseconds, so an inclusive bound between two of them belongs to the later one. */
function firstMillisecondFrom(time: string): number {
  return Date.parse(time) + (/\.\d{3}\d*[1-9]/.test(time) ? 1 : 0);
}

/** In memory, each value or key of JSON takes about this much besides its text. */
const VALUE_BYTES = 32;

function weightOf(json: string): number {
  const marks = json.length - json.replace(/[,:[{]/g, '').length;
  return Buffer.byteLength(json) + marks * VALUE_BYTES;
}

function callerOf({ caller = DEFAULT_CALLER }: Scope): string | undefined {
  return caller === OPERATOR ? undefined : caller;
}

/** Reads tasks within a caller's scope. It needs no running router. */
export class Queries {
  constructor(
    private readonly store: Store,
    private readonly taskLog: TaskLog,
  ) {}

  async find(params: TaskParams, scope: Scope): Promise<TaskRecord> {
    const task = await this.store.task(parseTaskParams(params).id);
    if (!task) throw errors.taskNotFound();
    const isVisible =
      task.caller === (callerOf(scope) ?? task.caller) && task.agent === (scope.agent ?? task.agent);
    if (!isVisible) throw errors.taskNotFound();
    return task;
  }

  async getTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    return this.taskLog.snapshot(await this.find(params, scope), params);
  }

  async titleOf(params: TaskParams, scope: Scope = {}): Promise<string> {
    const { id, title } = await this.find(params, scope);
    if (title !== undefined) return title;
    const [first] = await this.store.entries(id, 0, 1);
    return first?.kind === 'message' ? titleOf(first.message.parts) : '';
  }

  async listTasks(params: ListParams = {}, scope: Scope = {}): Promise<TaskPage> {
    const { contextId, status, statusTimestampAfter, pageToken, ...shown } = parseListParams(params);
    const { pageSize = 50, historyLength = 0, includeArtifacts = false } = shown;
    const since = statusTimestampAfter === undefined ? undefined : firstMillisecondFrom(statusTimestampAfter);
    const filter = { caller: callerOf(scope), agent: scope.agent, contextId, state: status, since };

    const [records, totalSize] = await Promise.all([
      this.store.tasks(filter, pageSize + 1, pageToken ? cursorOf(pageToken) : undefined),
      this.store.count(filter),
    ]);
    const tasks: Task[] = [];
    let bytes = 0;
    for (const record of records.slice(0, pageSize)) {
      const task = await this.taskLog.snapshot(record, { historyLength, includeArtifacts });
      tasks.push(task);
      bytes += weightOf(JSON.stringify([record, task.history, task.artifacts]));
      if (bytes >= FULL_LISTING_BYTES) break;
    }
    const mayGoOn = records.length > pageSize || bytes >= FULL_LISTING_BYTES;
    const last = mayGoOn ? records[tasks.length - 1] : undefined;
    return { tasks, nextPageToken: last ? tokenOf(last) : '', pageSize, totalSize };
  }

  async *subscribe(params: TaskParams, scope: Scope = {}): AsyncGenerator<StreamResponse> {
    this.taskLog.enter();
    try {
      const task = await this.find(params, scope);
      if (isTerminal(task.status.state)) throw errors.taskEnded(task.status.state);
      yield* this.taskLog.follow(task, {
        until: isTerminal,
        historyLength: params.historyLength,
        signal: scope.signal,
      });
    } finally {
      this.taskLog.leave();
    }
  }
}
