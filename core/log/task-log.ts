import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { errors, hasCode } from '../errors.js';
import { copyOf } from '../model/json.js';
import { isTerminal } from '../model/states.js';
import type { Artifact, Message, StreamResponse, Task, TaskState, TaskStatus } from '../model/wire.js';
import type { Store } from '../store/store.js';
import type { LogEntry, Question, TaskRecord } from './records.js';
import { eventOf, showsProvisionalText, Snapshot, type SnapshotOptions } from './snapshot.js';

const LONG_LOG = 1000;
/** A snapshot is in memory whole, so only this many are made at once of logs that fill more than a page. */
const LONG_FOLDS = 4;
const RETRY_MS = 1000;

export interface FollowOptions extends SnapshotOptions {
  /** The stream ends after the first status for which this holds. */
  until: (state: TaskState) => boolean;
  signal?: AbortSignal;
}

/** The caller's newest message to a task. */
export interface Attempt {
  number: number;
  message: Message;
  /** The question that it answers. */
  question: Question | undefined;
  /** The message was private, and its parts are gone. */
  erased: boolean;
}

/**
 * Reads tasks from their logs. Every reader takes a snapshot and then the entries after it, a page at a
 * time, so a slow one falls behind on disk and holds no more than a page in memory.
 */
export class TaskLog {
  private readonly wakers = new Set<() => void>();
  private readonly inTurn = pLimit(LONG_FOLDS);
  private closed = false;

  /** The streams and waits that are open. */
  private readers = 0;
  /** Whoever pages through a long answer reads the same log again and again. */
  private lastFold: { id: string; seq: number; snapshot: WeakRef<Snapshot> } | undefined;

  constructor(
    private readonly store: Store,
    private readonly maxReaders = Infinity,
  ) {}

  /** Takes one of the places for streams and waits, or throws. `leave` gives it back. */
  enter(): void {
    if (this.readers >= this.maxReaders) throw errors.tooManyStreams(this.maxReaders);
    this.readers++;
  }

  leave(): void {
    this.readers--;
  }

  async snapshot(record: TaskRecord, options: SnapshotOptions = {}): Promise<Task> {
    if (options.includeArtifacts !== false) return (await this.fold(record)).task(options);
    const snapshot = new Snapshot(record);
    const { historyLength = Infinity } = options;
    for (const seq of historyLength > 0 ? record.history.slice(-historyLength) : [])
      snapshot.add(await this.entryAt(record, seq));
    return snapshot.task(options);
  }

  async attemptOf(task: TaskRecord): Promise<Attempt> {
    const { number, seq, isPrivate } = task.attempt;
    const entry = await this.entryAt(task, seq);
    if (entry.kind !== 'message') throw errors.taskNotFound();
    const parts = isPrivate ? await this.store.privateParts(task) : entry.message.parts;
    const message = copyOf(entry.message);
    if (isPrivate && parts) message.parts = parts;
    return { number, message, question: copyOf(entry.answers), erased: parts === undefined };
  }

  /** Every status that the task has had, oldest first. */
  async statusesOf(record: TaskRecord): Promise<TaskStatus[]> {
    const statuses: TaskStatus[] = [];
    await this.read(record, (entry) => entry.kind === 'status' && statuses.push(copyOf(entry.status)));
    return statuses;
  }

  /** The task as `record` has it, then every later event, with no hole and no overlap. */
  async *follow(record: TaskRecord, options: FollowOptions): AsyncGenerator<StreamResponse> {
    const withheld = yield* this.opening(record, options);
    if (options.until(record.status.state)) return;

    for await (const entry of this.entriesAfter(record, options.signal)) {
      if (
        entry.kind === 'artifact' ||
        (entry.kind === 'status' && showsProvisionalText(entry.status.state))
      ) {
        for (const artifact of withheld.splice(0)) {
          const { id: taskId, contextId } = record;
          yield { artifactUpdate: { taskId, contextId, artifact, append: false, lastChunk: false } };
        }
      }
      const event = eventOf(record, entry);
      if (event) yield event;
      if (entry.kind === 'status' && options.until(entry.status.state)) return;
    }
  }

  async *eventsAfter(
    record: TaskRecord,
    seq: number,
    signal?: AbortSignal,
  ): AsyncGenerator<{ seq: number; event: StreamResponse }> {
    if (isTerminal(record.status.state) && seq >= record.seq) return;
    for await (const entry of this.entriesAfter({ ...record, seq }, signal)) {
      const event = eventOf(record, entry);
      if (event) yield { seq: entry.seq, event };
      if (entry.kind === 'status' && isTerminal(entry.status.state)) return;
    }
  }

  /** The task's record, as soon as `ready` holds for it. */
  async waitFor(
    taskId: string,
    ready: (task: TaskRecord) => boolean,
    signal?: AbortSignal,
  ): Promise<TaskRecord> {
    const changes = this.watch(taskId, signal, ready);
    try {
      for (;;) {
        const task = await this.throughOutage(() => this.store.task(taskId), signal);
        if (!task) throw errors.taskNotFound();
        if (ready(task)) return task;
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
  ): AsyncGenerator<StreamResponse, Artifact[]> {
    const snapshot = await this.fold(record);
    yield { task: snapshot.task(options) };
    return snapshot.withheld();
  }

  private async throughOutage<T>(read: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    for (;;) {
      try {
        return await read();
      } catch (error) {
        if (!hasCode(error, 'STORE_UNAVAILABLE') || this.closed) throw error;
        await sleep(RETRY_MS, undefined, { signal });
      }
    }
  }

  private async entryAt({ id }: TaskRecord, seq: number): Promise<LogEntry> {
    const [entry] = await this.store.entries(id, seq - 1, 1);
    if (!entry) throw errors.taskNotFound();
    return entry;
  }

  private async fold(record: TaskRecord): Promise<Snapshot> {
    return (await this.foldOnePage(record)) ?? this.inTurn(() => this.foldPages(record));
  }

  private async foldOnePage(record: TaskRecord): Promise<Snapshot | undefined> {
    const page = await this.store.entries(record.id, 0, record.seq);
    if (page.length < record.seq) return undefined;
    const snapshot = new Snapshot(record);
    for (const entry of page) snapshot.add(entry);
    return snapshot;
  }

  private async foldPages(record: TaskRecord): Promise<Snapshot> {
    const { id, seq } = record;
    const known =
      this.lastFold?.id === id && this.lastFold.seq === seq ? this.lastFold.snapshot.deref() : undefined;
    if (known) return known;
    const snapshot = new Snapshot(record);
    await this.read(record, (entry) => snapshot.add(entry));
    if (seq > LONG_LOG) this.lastFold = { id, seq, snapshot: new WeakRef(snapshot) };
    return snapshot;
  }

  private async read(record: TaskRecord, take: (entry: LogEntry) => unknown): Promise<void> {
    let seq = 0;
    while (seq < record.seq) {
      // SQLite reads block, so a long log would hold up every other caller.
      if (seq > 0) await setImmediate();
      const page = await this.store.entries(record.id, seq);
      if (page.length === 0) throw errors.taskNotFound();
      for (const entry of page) {
        if (entry.seq <= record.seq) take(entry);
        seq = entry.seq;
      }
    }
  }

  private async *entriesAfter({ id, seq }: TaskRecord, signal?: AbortSignal): AsyncGenerator<LogEntry> {
    const changes = this.watch(id, signal);
    try {
      for (;;) {
        signal?.throwIfAborted();
        const page = await this.throughOutage(() => this.store.entries(id, seq), signal);
        if (page.length === 0) {
          // A task can be pruned under a reader that has fallen behind.
          if (!(await this.throughOutage(() => this.store.task(id), signal))) throw errors.taskNotFound();
          await changes.next();
        }
        seq = page.at(-1)?.seq ?? seq;
        yield* page;
      }
    } finally {
      changes.stop();
    }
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
