import {
  hasCode,
  isSettled,
  isTerminal,
  type Metadata,
  type Records,
  type Router,
  type Services,
  type Task,
} from '../../core/index.js';

/** A job that a Codex thread has started and not yet read to its end. */
export interface Watch {
  caller: string;
  threadId: string;
  taskId: string;
  /** The last result that the thread has read. */
  read?: string;
  /** The last result that the thread was woken for. */
  woken?: string;
}

const LISTED_MS = 7 * 24 * 60 * 60 * 1000;

const prefixOf = (caller: string, threadId: string): string => JSON.stringify([caller, threadId]);
const keyOf = ({ caller, threadId, taskId }: Watch): string => prefixOf(caller, threadId) + taskId;

const resultIdOf = ({ metadata: { resultId } }: Task): string | undefined =>
  typeof resultId === 'string' ? resultId : undefined;

/** Which results each Codex thread has yet to read. It is on disk, so it outlasts a restart. */
export class Unread {
  constructor(
    private readonly records: Records<Watch>,
    private readonly router: Router,
    private readonly mcp: Services['mcp'],
  ) {}

  /** The watch for a task, if a Codex thread has sent its newest message. */
  watchFor(caller: string, taskId: string, metadata: Metadata): Watch | undefined {
    const threadId = this.mcp.sourceOf(metadata)?.threadId;
    return threadId === undefined ? undefined : { caller, threadId, taskId };
  }

  async watch(watch: Watch): Promise<void> {
    await this.update(watch, (known) => known ?? watch);
  }

  async markRead(watch: Watch, task: Task): Promise<void> {
    const { status } = task;
    if (!isSettled(status.state) || !(await this.records.get(keyOf(watch)))) return;
    await this.update(watch, (known) =>
      isTerminal(status.state) ? undefined : known && { ...known, read: resultIdOf(task) },
    );
  }

  /** Notes that the thread is being woken for its task's result, and says whether this is the first time. */
  async claimWake(watch: Watch, task: Task): Promise<boolean> {
    const resultId = resultIdOf(task);
    let isFirst = false;
    await this.update(watch, (known) => {
      isFirst = known !== undefined && known.woken !== resultId && known.read !== resultId;
      return isFirst && known ? { ...known, woken: resultId } : known;
    });
    return isFirst;
  }

  private update(watch: Watch, decide: (known: Watch | undefined) => Watch | undefined): Promise<unknown> {
    return this.records.update(keyOf(watch), decide, watch.taskId);
  }

  async all(): Promise<Watch[]> {
    return (await this.records.list()).map(([, watch]) => watch);
  }

  async ofThread(caller: string, threadId: string): Promise<Task[]> {
    const watches = await this.records.list(prefixOf(caller, threadId));
    return (await Promise.all(watches.map(([, watch]) => this.unreadTask(watch)))).flatMap(
      (task) => task ?? [],
    );
  }

  /** The watched task, if it has a result that the thread has not read. */
  async unreadTask(watch: Watch): Promise<Task | undefined> {
    const params = { id: watch.taskId, historyLength: 0, includeArtifacts: false };
    const task = await this.router.getTask(params, { caller: watch.caller }).catch((error: unknown) => {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
    });
    const isOld =
      task && isTerminal(task.status.state) && Date.parse(task.status.timestamp) < Date.now() - LISTED_MS;
    if (task && !isOld && this.mcp.sourceOf(task.metadata)?.threadId === watch.threadId) {
      return isSettled(task.status.state) && resultIdOf(task) !== watch.read ? task : undefined;
    }
    // The task is gone or old, or another thread has taken it over by answering it.
    await this.update(watch, () => undefined);
    return undefined;
  }
}
