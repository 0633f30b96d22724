import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { errors } from '../api/errors.js';
import type { TaskEvent } from '../api/router.js';
import type { LogEntry, TaskRecord } from '../log/records.js';
import {
  eventOf,
  showsProvisionalText,
  Snapshot,
  type SnapshotOptions,
  type Span,
  spansOf,
} from '../log/snapshot.js';
import type { Artifact, Metadata, Task, TaskState } from '../model/wire.js';
import type { Store } from './contract.js';
import { retryWhileStoreIsDown } from './retry.js';

/** What is read is in memory whole, so only this many reads of more than a page go on at once. */
const LONG_READS = 4;

/** Changes a copy of a task's metadata before it is shown. */
export type Show = (metadata: Metadata, state: TaskState) => void;

export interface FollowOptions extends SnapshotOptions {
  /** The stream ends after the first status for which this holds. */
  until: (state: TaskState) => boolean;
  signal?: AbortSignal;
  activities?: boolean;
}

/**
 * Reads tasks from their logs. Every stream takes a snapshot and then the entries after it, a page at a
 * time, so a slow one falls behind on disk and holds no more than a page in memory.
 */
export class TaskReader {
  private readonly wakers = new Set<() => void>();
  private readonly limit = pLimit(LONG_READS);
  private closed = false;

  constructor(
    private readonly store: Store,
    private readonly show?: Show,
  ) {}

  async snapshot(record: TaskRecord, options: SnapshotOptions = {}): Promise<Task> {
    return this.shown((await this.fold(record, options)).task(options));
  }

  /** Calls `take` with each entry of these spans, once and in order. */
  async read({ id }: TaskRecord, spans: Span[], take: (entry: LogEntry) => void): Promise<void> {
    const end = spans.reduce((furthest, [, last]) => Math.max(furthest, last), 0);
    let at = 0;
    let seq = 0;
    const readPage = async (): Promise<void> => {
      seq = Math.max(seq, (spans[at]?.[0] ?? 0) - 1);
      const page = await this.store.entries(id, seq, end - seq);
      if (page.length === 0) throw errors.taskNotFound();
      for (const entry of page) {
        ({ seq } = entry);
        if (seq >= (spans[at]?.[0] ?? Infinity)) take(entry);
        while (seq >= (spans[at]?.[1] ?? Infinity)) at++;
      }
    };
    if (seq < end) await readPage();
    if (seq >= end) return;
    await this.limit(async () => {
      // SQLite reads block, so a long log would hold up every other caller.
      while (seq < end) await setImmediate().then(readPage);
    });
  }

  /** The task as `record` has it, then every later event, with no hole and no overlap. */
  async *follow(record: TaskRecord, options: FollowOptions): AsyncGenerator<TaskEvent> {
    const withheld = yield* this.opening(record, options);
    if (options.until(record.status.state)) return;

    const { id: taskId, contextId } = record;
    for await (const entry of this.entriesAfter(taskId, record.seq, options.signal)) {
      if (
        entry.kind === 'artifact' ||
        (entry.kind === 'status' && showsProvisionalText(entry.status.state))
      ) {
        for (const artifact of withheld.splice(0))
          yield { artifactUpdate: { taskId, contextId, artifact, append: false, lastChunk: false } };
      }
      const event = this.eventOf(record, entry);
      if (event && (options.activities || entry.kind !== 'activity')) yield event;
      if (entry.kind === 'status' && options.until(entry.status.state)) return;
    }
  }

  eventOf(record: TaskRecord, entry: LogEntry): TaskEvent | undefined {
    const event = eventOf(record, entry);
    if (event && 'statusUpdate' in event) this.shown(event.statusUpdate);
    return event;
  }

  /** The entries after `seq`, as they come, without end. */
  async *entriesAfter(id: string, seq: number, signal?: AbortSignal): AsyncGenerator<LogEntry> {
    const changes = this.watch(id, signal);
    try {
      for (;;) {
        const page = await this.retry(() => this.store.entries(id, seq), signal);
        if (page.length === 0) {
          // A task can be pruned under a reader that has fallen behind.
          if (!(await this.retry(() => this.store.task(id), signal))) throw errors.taskNotFound();
          await changes.next();
        }
        seq = page.at(-1)?.seq ?? seq;
        yield* page;
      }
    } finally {
      changes.stop();
    }
  }

  /** The task's record, as soon as `ready` holds for its state. */
  async waitFor(
    taskId: string,
    ready: (state: TaskState) => boolean,
    signal?: AbortSignal,
  ): Promise<TaskRecord> {
    const changes = this.watch(taskId, signal, ({ status }) => ready(status.state));
    try {
      for (;;) {
        const task = await this.retry(() => this.store.task(taskId), signal);
        if (!task) throw errors.taskNotFound();
        if (ready(task.status.state)) return task;
        await changes.next();
      }
    } finally {
      changes.stop();
    }
  }

  /** Lets each reader catch up, and then ends it with an error. */
  close(): void {
    this.closed = true;
    for (const wake of this.wakers) wake();
  }

  /** In a generator of its own, so that a stream does not hold the snapshot for as long as it lasts. */
  private async *opening(
    record: TaskRecord,
    options: SnapshotOptions,
  ): AsyncGenerator<TaskEvent, Artifact[]> {
    const snapshot = await this.fold(record, options);
    yield { task: this.shown(snapshot.task(options)) };
    return snapshot.withheld();
  }

  private async fold(record: TaskRecord, options: SnapshotOptions): Promise<Snapshot> {
    const snapshot = new Snapshot(record);
    await this.read(record, spansOf(record, options), (entry) => snapshot.add(entry));
    return snapshot;
  }

  private shown<T extends Pick<Task, 'status'> & { metadata?: Metadata }>(value: T): T {
    if (value.metadata) this.show?.(value.metadata, value.status.state);
    return value;
  }

  private retry<T>(read: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    signal?.throwIfAborted();
    return retryWhileStoreIsDown(read, () => {
      signal?.throwIfAborted();
      return !this.closed;
    });
  }

  /**
   * `next` resolves once the task has changed since the last call, so no commit between two reads is missed.
   * A change is passed over if it is known not to matter.
   */
  private watch(
    taskId: string,
    signal?: AbortSignal,
    matters: (task: TaskRecord) => boolean = () => true,
  ): { next(): Promise<void>; stop(): void } {
    let changed = false;
    let resolve: (() => void) | undefined;
    const wake = (): void => resolve?.();
    const unwatch = this.store.watch(taskId, (task) => {
      if (task && !matters(task)) return;
      changed = true;
      wake();
    });
    this.wakers.add(wake);
    signal?.addEventListener('abort', wake);
    return {
      next: async () => {
        while (!changed) {
          signal?.throwIfAborted();
          if (this.closed) throw errors.routerStopping();
          await new Promise<void>((woken) => (resolve = woken));
        }
        changed = false;
      },
      stop: () => {
        unwatch();
        this.wakers.delete(wake);
        signal?.removeEventListener('abort', wake);
      },
    };
  }
}
