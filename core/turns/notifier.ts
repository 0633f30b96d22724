import type { Logger } from 'pino';
import type { Commit, Hooks, TaskFacts } from '../api/hooks.js';
import type { RecordChange, Records } from '../api/records.js';
import type { TaskRecord } from '../log/records.js';
import { parkOf } from '../log/state-machine.js';
import { copyOf } from '../model/json.js';
import { isSettled, stateName } from '../model/states.js';
import { recordsIn } from '../store/records.js';
import type { Change, Store } from '../store/contract.js';

/** Notes are removed in batches. A crash within this time after a hook has it run again. */
const BATCH_MS = 200;

const settles = ({ task, entries }: Change): boolean =>
  isSettled(task.status.state) && entries.some(({ kind }) => kind === 'status');
const keyOf = ({ id, metadata }: TaskRecord): string => `${id}/${String(metadata.resultId)}`;

function factsOf(task: TaskRecord): TaskFacts {
  const { status, metadata, workedMs } = task;
  return { status, metadata, workedMs, parks: (task.park && parkOf(task)?.count) ?? 0 };
}

function commitOf(before: TaskRecord, after: TaskRecord): Commit {
  const { caller, agent, contextId, id: taskId, runsOn } = after;
  return {
    caller,
    agent,
    contextId,
    taskId,
    runsOn,
    before: factsOf(before),
    after: factsOf(after),
    records: [],
    afterwards: [],
  };
}

/**
 * Tells the log and the `settled` hook that a task has ended or asks, at least once: a note is committed with the
 * status, and is removed when the hook has run. No task waits for a plugin here.
 */
export class Notifier {
  private readonly outbox: Records<{ router: string | undefined }>;
  private readonly notifying = new Set<string>();
  private removals: RecordChange[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Store,
    private readonly hooks: Hooks,
    private readonly log: Logger,
    /** This router's name, if it shares its store. */
    private readonly name: string | undefined,
    /** After a reload, what follows a turn is for the new plugins, which have its context from then on. */
    private readonly newest: () => Notifier,
  ) {
    this.outbox = recordsIn(store, 'core/outbox');
  }

  /** The store's `append`, for a change that may settle its task. It runs the `commit` hook. */
  async append(taskId: string, decide: (task: TaskRecord) => Change): Promise<Change> {
    const { hooks } = this;
    const isAwaited = this.newest().hooks.task.settled.taps.length > 0;
    let commit: Commit | undefined;
    const change = await this.store.append(taskId, (task) => {
      const decided = decide(task);
      const isHooked = hooks.commit.taps.length > 0 && decided.entries.length > 0;
      commit = isHooked ? commitOf(task, decided.task) : undefined;
      if (commit) hooks.commit.call(commit);
      const records = commit?.records ?? [];
      if (isAwaited && settles(decided))
        records.push(this.outbox.change(keyOf(decided.task), () => ({ router: this.name })));
      if (records.length > 0) decided.records = records;
      return decided;
    });
    for (const call of commit?.afterwards ?? []) call();
    if (settles(change)) {
      const { id, caller, agent, status, metadata } = change.task;
      const state = stateName(status.state);
      this.log.info({ taskId: id, caller, agent, state, errorCode: metadata.errorCode }, 'task settled');
      if (isAwaited) this.newest().notify(change.task);
    }
    return change;
  }

  /** Tells what the routers of these names have left untold. `undefined` stands for one that shared no store. */
  async catchUp(names: (string | undefined)[]): Promise<void> {
    for (const [key, { router }] of await this.outbox.list()) {
      if (!names.includes(router) || this.notifying.has(key)) continue;
      const task = await this.store.task(key.slice(0, key.indexOf('/')));
      // A question that has been answered is no news.
      if (task && keyOf(task) === key) this.notify(task);
      else this.remove(key);
    }
  }

  async flush(): Promise<void> {
    clearTimeout(this.timer);
    const { removals } = this;
    [this.removals, this.timer] = [[], undefined];
    if (removals.length === 0) return;
    await this.store
      .updateRecords(removals)
      .catch((err: unknown) => this.log.debug({ err }, 'the settled hook will run again at the next start'));
    for (const { key } of removals) this.notifying.delete(key);
  }

  private notify(record: TaskRecord): void {
    const { id, caller, agent, contextId, status, metadata } = record;
    const key = keyOf(record);
    this.notifying.add(key);
    const task = copyOf({ id, contextId, status, metadata });
    this.hooks.show.call(task.metadata, status.state);
    void this.hooks.task.settled
      .promise({ caller, agent, contextId, task })
      .catch((err: unknown) => this.log.error({ taskId: id, caller, err }, 'settled hook failed'))
      .then(() => this.remove(key));
  }

  private remove(key: string): void {
    this.removals.push(this.outbox.change(key, () => undefined));
    this.timer ??= setTimeout(() => void this.flush(), BATCH_MS).unref();
  }
}
