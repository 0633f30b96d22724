import { setImmediate } from 'node:timers/promises';
import { errors, RouterError } from '../api/errors.js';
import {
  DEFAULT_CALLER,
  ListQuery,
  OPERATOR,
  type OperatorScope,
  type OperatorTask,
  type Scope,
  type TaskPage,
  TaskParams,
} from '../api/requests.js';
import type { TaskQueries } from '../api/router.js';
import { LogEvents } from '../log/log-events.js';
import type { LogEntry, TaskRecord } from '../log/records.js';
import type { SnapshotOptions } from '../log/snapshot.js';
import type { ActivityUpdate } from '../model/activity.js';
import { copyOf, measureJson } from '../model/json.js';
import type { LogEvent } from '../model/log-event.js';
import { titleOf } from '../model/parts.js';
import { isTerminal } from '../model/states.js';
import { parser } from '../model/validation.js';
import type { Task, TaskStatus } from '../model/wire.js';
import { FULL_LISTING_BYTES, type Store, type TaskCursor } from '../store/contract.js';
import type { TaskReader } from '../store/task-reader.js';

const parseTaskParams = parser(TaskParams, errors.invalidParams);
const parseListQuery = parser(ListQuery, errors.invalidParams);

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
  const { values, keys } = measureJson(json);
  return Buffer.byteLength(json) + (values + keys) * VALUE_BYTES;
}

const MAX_IDS = 20;
const LOWEST_ID = '00000000-0000-0000-0000-000000000000';

function callerOf({ caller = DEFAULT_CALLER }: Scope): string | undefined {
  return caller === OPERATOR ? undefined : caller;
}

/** Reads tasks within a caller's scope. It needs no running router. */
export class Queries implements TaskQueries {
  constructor(
    protected readonly store: Store,
    protected readonly reader: TaskReader,
  ) {}

  getTask(params: TaskParams, scope: OperatorScope): Promise<OperatorTask>;
  getTask(params: TaskParams, scope?: Scope): Promise<Task>;
  async getTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    // Until the event loop turns, other callers wait and large entries stay in memory, so a loop of calls must let it.
    await setImmediate();
    return this.snapshot(await this.find(params, scope), params, scope);
  }

  async titleOf(params: TaskParams, scope: Scope = {}): Promise<string> {
    const { id, title } = await this.find(params, scope);
    if (title !== undefined) return title;
    const [first] = await this.store.entries(id, 0, 1);
    return first?.kind === 'message' ? titleOf(first.message.parts) : '';
  }

  async taskIds(prefix: string): Promise<string[]> {
    if (!this.store.taskIds)
      throw new RouterError('TASK_NOT_FOUND', "This router's store finds a task only by its whole id.");
    // Bounds of an id's own form hold also in a database whose order of texts passes over hyphens.
    const rest = LOWEST_ID.slice(prefix.length);
    return this.store.taskIds(prefix + rest, prefix + rest.replaceAll('0', 'f'), MAX_IDS);
  }

  listTasks(query: ListQuery, scope: OperatorScope): Promise<TaskPage<OperatorTask>>;
  listTasks(query?: ListQuery, scope?: Scope): Promise<TaskPage>;
  async listTasks(query: ListQuery = {}, scope: Scope = {}): Promise<TaskPage> {
    const { contextId, status, statusTimestampAfter, pageToken, ...shown } = parseListQuery(query);
    const { pageSize = 50, historyLength = 0, includeArtifacts = false } = shown;
    const since = statusTimestampAfter === undefined ? undefined : firstMillisecondFrom(statusTimestampAfter);
    const words = query.search?.trim();
    const search = words === '' ? undefined : words;
    if (search !== undefined && !this.store.canSearch)
      throw errors.invalidParams({ path: 'search', message: "is not supported by this router's store." });
    const caller = callerOf(scope) ?? query.caller;
    if (caller !== (query.caller ?? caller)) return { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };
    const filter = { caller, agent: scope.agent, contextId, state: status, since, search };

    const [records, totalSize] = await Promise.all([
      this.store.tasks(filter, pageSize + 1, pageToken ? cursorOf(pageToken) : undefined),
      this.store.count(filter),
    ]);
    const tasks: Task[] = [];
    let bytes = 0;
    for (const record of records.slice(0, pageSize)) {
      const task = await this.snapshot(record, { historyLength, includeArtifacts }, scope);
      tasks.push(task);
      bytes += weightOf(JSON.stringify([record, task.history, task.artifacts]));
      if (bytes >= FULL_LISTING_BYTES) break;
    }
    const mayGoOn = records.length > pageSize || bytes >= FULL_LISTING_BYTES;
    const last = mayGoOn ? records[tasks.length - 1] : undefined;
    return { tasks, nextPageToken: last ? tokenOf(last) : '', pageSize, totalSize };
  }

  timeline(params: TaskParams, scope: Scope = {}): Promise<TaskStatus[]> {
    return this.collect(params, scope, (entry) => (entry.kind === 'status' ? entry.status : undefined));
  }

  activities(params: TaskParams, scope: Scope = {}): Promise<ActivityUpdate[]> {
    return this.collect(params, scope, (entry, { id: taskId, contextId }) =>
      entry.kind === 'activity'
        ? { taskId, contextId, timestamp: entry.timestamp, activity: entry.activity }
        : undefined,
    );
  }

  async logOf(params: TaskParams, scope: Scope = {}): Promise<LogEvent[]> {
    const events = new LogEvents();
    return (await this.collect(params, scope, (entry) => events.of(entry))).flat();
  }

  async positionOf(params: TaskParams, scope: Scope = {}): Promise<{ seq: number; ended: boolean }> {
    const { seq, status } = await this.find(params, scope);
    return { seq, ended: isTerminal(status.state) };
  }

  protected async find(params: TaskParams, scope: Scope): Promise<TaskRecord> {
    const task = await this.store.task(parseTaskParams(params).id);
    if (!task) throw errors.taskNotFound();
    const isVisible =
      task.caller === (callerOf(scope) ?? task.caller) && task.agent === (scope.agent ?? task.agent);
    if (!isVisible) throw errors.taskNotFound();
    return task;
  }

  private async snapshot(record: TaskRecord, shown: SnapshotOptions, scope: Scope): Promise<Task> {
    const task = await this.reader.snapshot(record, shown);
    return scope.caller === OPERATOR ? Object.assign(task, { caller: record.caller }) : task;
  }

  private async collect<T>(
    params: TaskParams,
    scope: Scope,
    pick: (entry: LogEntry, task: TaskRecord) => T | undefined,
  ): Promise<T[]> {
    const task = await this.find(params, scope);
    const found: T[] = [];
    await this.reader.read(task, [[1, task.seq]], (entry) => {
      const value = pick(entry, task);
      if (value) found.push(copyOf(value));
    });
    return found;
  }
}
