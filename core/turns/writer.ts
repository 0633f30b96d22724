import { errors } from '../api/errors.js';
import type { ContextRecord, TaskRecord } from '../log/records.js';
import { advance, type Command } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import type { Dependencies } from './dependencies.js';
import type { Change } from '../store/contract.js';
import { retryWhileStoreIsDown } from '../store/retry.js';

/** A commit holds up the whole process, so a quick stream of events gets one this often at most. */
const STREAM_COMMIT_MS = 5;

interface Batch {
  commands: Command[];
  context?: Partial<ContextRecord>;
  /** Somebody waits for it to be on disk. */
  isAwaited: boolean;
  /** Set while it waits for further events. */
  commitNow?: () => void;
}

/**
 * A turn's only way to write. Commands keep their order, and those given while a commit is under way share the
 * next one. Every commit checks the claim's epoch, so a turn that has lost its task changes nothing.
 */
export class TurnWriter {
  private open: Batch | undefined;
  private last: Promise<TaskRecord>;
  private streamedAt = -Infinity;
  private isRetrying = true;
  private closed = false;

  constructor(
    private readonly dependencies: Dependencies,
    /** The task as of this writer's last commit. */
    public task: TaskRecord,
  ) {
    this.last = Promise.resolve(task);
  }

  /** Resolves with the task once the commands are on disk. After one rejection, every later write rejects too. */
  write(commands: Command[], context?: Partial<ContextRecord>): Promise<TaskRecord> {
    const batch = this.add(commands);
    if (context) batch.context = { ...batch.context, ...context };
    batch.isAwaited = true;
    batch.commitNow?.();
    return this.last;
  }

  /** Lets the backend run ahead of the disk. The next `write` reports a failure. */
  stream(command: Command): void {
    this.add([command]);
  }

  /** From now on a failing store is an error. Until then the writer waits for it, so that no result is lost. */
  stopRetrying(): void {
    this.isRetrying = false;
  }

  /** Shuts out a backend that was left behind. */
  close(): void {
    this.closed = true;
  }

  /** Tries `work` again for as long as the store is away. */
  retry<T>(work: () => Promise<T>): Promise<T> {
    return retryWhileStoreIsDown(work, (err, tries) => {
      if (tries === 1)
        this.dependencies.log.error(
          { taskId: this.task.id, caller: this.task.caller, err },
          'turn waits for the store',
        );
      return this.isRetrying;
    });
  }

  private add(commands: Command[]): Batch {
    if (!this.open) {
      const batch = { commands: [], isAwaited: false };
      this.open = batch;
      this.last = this.last.then(() => this.commit(batch));
      this.last.catch(() => undefined);
    }
    this.open.commands.push(...commands);
    return this.open;
  }

  private async commit(batch: Batch): Promise<TaskRecord> {
    const pause = batch.isAwaited ? 0 : this.streamedAt + STREAM_COMMIT_MS - performance.now();
    if (pause > 0) await new Promise<void>((resolve) => setTimeout((batch.commitNow = resolve), pause));
    const { task } = await this.retry(() =>
      this.dependencies.notifier.append(this.task.id, (current) => this.decide(current, batch)),
    );
    if (!batch.isAwaited) this.streamedAt = performance.now();
    return (this.task = task);
  }

  private decide(task: TaskRecord, batch: Batch): Change {
    if (this.open === batch) this.open = undefined;
    const isOurs = !this.closed && task.claim?.epoch === this.task.claim?.epoch;
    if (!isOurs || isTerminal(task.status.state)) throw errors.staleTurn();
    const change: Change = advance(task, batch.commands);
    change.context = batch.context;
    return change;
  }
}
