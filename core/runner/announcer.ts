import type { Logger } from 'pino';
import type { Hooks } from '../hooks.js';
import type { TaskRecord } from '../log/records.js';
import { copyOf } from '../model/json.js';
import { isSettled, stateName } from '../model/states.js';
import { type Records, recordsIn } from '../store/records.js';
import type { Change, RecordChange, Store } from '../store/store.js';

/** Receipts share a commit. A crash within this time after a hook has it run again. */
const RECEIPT_MS = 200;

const settles = ({ task, entries }: Change): boolean =>
  isSettled(task.status.state) && entries.some(({ kind }) => kind === 'status');
const keyOf = ({ id, metadata }: TaskRecord): string => `${id}/${String(metadata.resultId)}`;

/**
 * Tells the log and the `settled` hook that a task has ended or asks, at least once: a note is committed with the
 * status, and is removed when the hook has run. No task waits for a plugin here.
 */
export class Announcer {
  private readonly owed: Records<{ node: string | undefined }>;
  private readonly telling = new Set<string>();
  private receipts: RecordChange[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Store,
    private readonly hook: Hooks['task']['settled'],
    private readonly log: Logger,
    private readonly node: string | undefined,
  ) {
    this.owed = recordsIn(store, 'core/unannounced');
  }

  /** The store's `append`, for a change that may settle its task. */
  async append(taskId: string, decide: (task: TaskRecord) => Change): Promise<Change> {
    const change = await this.store.append(taskId, (task) => {
      const decided = decide(task);
      if (settles(decided) && this.hook.taps.length > 0)
        decided.records = [this.owed.change(keyOf(decided.task), () => ({ node: this.node }))];
      return decided;
    });
    if (settles(change)) {
      const { id, agent, status, metadata } = change.task;
      const state = stateName(status.state);
      this.log.info({ taskId: id, agent, state, errorCode: metadata.errorCode }, 'task settled');
      if (change.records) this.tell(change.task);
    }
    return change;
  }

  /** Tells what these nodes have left untold. `undefined` stands for a router that was no node. */
  async catchUp(nodes: (string | undefined)[]): Promise<void> {
    for (const [key, { node }] of await this.owed.list()) {
      if (!nodes.includes(node) || this.telling.has(key)) continue;
      const task = await this.store.task(key.slice(0, key.indexOf('/')));
      // A question that has been answered is no news.
      if (task && keyOf(task) === key) this.tell(task);
      else this.told(key);
    }
  }

  async flush(): Promise<void> {
    clearTimeout(this.timer);
    const { receipts } = this;
    [this.receipts, this.timer] = [[], undefined];
    if (receipts.length === 0) return;
    await this.store
      .updateRecords(receipts)
      .catch((err: unknown) => this.log.debug({ err }, 'the settled hook will run again at the next start'));
    for (const { key } of receipts) this.telling.delete(key);
  }

  private tell(record: TaskRecord): void {
    const { id, caller, agent, contextId, status, metadata } = record;
    const key = keyOf(record);
    this.telling.add(key);
    void this.hook
      .promise({ caller, agent, contextId, task: copyOf({ id, contextId, status, metadata }) })
      .catch((err: unknown) => this.log.error({ taskId: id, err }, 'settled hook failed'))
      .then(() => this.told(key));
  }

  private told(key: string): void {
    this.receipts.push(this.owed.change(key, () => undefined));
    this.timer ??= setTimeout(() => void this.flush(), RECEIPT_MS).unref();
  }
}
