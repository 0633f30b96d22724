import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { hasCode, RouterError } from '../../api/errors.js';
import type { LogEntry } from '../../log/records.js';
import type { Store } from '../contract.js';
import { TaskReader } from '../task-reader.js';
import { changesWords, wordsOfTask } from './words.js';

/** A slice this large does not hold up other callers, or a search that waits for it, for long. */
const SLICE = { tasks: 100, characters: 100_000, ms: 1000 };
const DELAY_MS = 1000;
/** With more changes than this in that time, the router has better things to do. */
const BUSY_CHANGES = 50;
const SEARCH_WAITS_MS = 3000;

/** A task's words, with spaces between, as of the entry `seq`. */
export interface TaskWords {
  id: string;
  seq: number;
  words: string;
}

/** A store's index. The store notes a task as unindexed along with the entries that change its words. */
export interface SearchIndex {
  /** The ids of up to `limit` unindexed tasks. */
  unindexed(limit: number): Promise<string[]>;
  /** Replaces the words of those tasks that still exist. One stays unindexed if it was noted after its `seq`. */
  put(tasks: TaskWords[]): Promise<void>;
}

/** Keeps an index up to date apart from the commits of tasks: while the router is not busy, and before a search. */
export class Indexer {
  private readonly reader: TaskReader;
  private readonly inTurn = pLimit(1);
  private changes = 0;
  private timer: NodeJS.Timeout | undefined;
  private isStopped = false;

  constructor(
    private readonly store: Store,
    private readonly index: SearchIndex,
  ) {
    this.reader = new TaskReader(store);
    this.schedule();
  }

  /** To be called after each commit. */
  committed(entries: LogEntry[]): void {
    if (!changesWords(entries)) return;
    this.changes++;
    this.schedule();
  }

  /** Resolves once all that was committed before is indexed. It rejects if that takes long, since a search would miss tasks. */
  async catchUp(): Promise<void> {
    const deadline = Date.now() + SEARCH_WAITS_MS;
    while (await this.inTurn(() => this.indexSlice())) {
      if (Date.now() > deadline)
        throw new RouterError(
          'SEARCH_NOT_READY',
          'Many tasks are not indexed for search yet. A running router indexes them while it is not busy. Search again later.',
          { retryable: true },
        );
    }
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  private schedule(delay = DELAY_MS): void {
    if (!this.isStopped) this.timer ??= setTimeout(() => void this.indexUnlessBusy(), delay).unref();
  }

  private async indexUnlessBusy(): Promise<void> {
    const isBusy = this.changes > BUSY_CHANGES;
    this.changes = 0;
    const until = Date.now() + DELAY_MS;
    let hasMore = true;
    // After a failure the tasks stay unindexed, and a search that meets it reports it.
    while (hasMore && !isBusy && !this.isStopped && this.changes <= BUSY_CHANGES && Date.now() < until)
      hasMore = await this.inTurn(() => this.indexSlice()).catch(() => false);
    this.timer = undefined;
    if (hasMore || this.changes > 0) this.schedule(hasMore && !isBusy ? 0 : DELAY_MS);
  }

  /** Resolves with whether there may be more. */
  private async indexSlice(): Promise<boolean> {
    const ids = await this.index.unindexed(SLICE.tasks);
    const slice: TaskWords[] = [];
    const until = Date.now() + SLICE.ms;
    let characters = 0;
    let isFull = false;
    for (const id of ids) {
      isFull = characters >= SLICE.characters || (slice.length > 0 && Date.now() > until);
      if (isFull) break;
      try {
        const task = await this.store.task(id);
        if (task) slice.push({ id, seq: task.seq, words: await wordsOfTask(this.reader, task) });
        characters += slice.at(-1)?.words.length ?? 0;
      } catch (error) {
        // It has been pruned meanwhile.
        if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
      }
    }
    if (slice.length > 0) await this.index.put(slice).then(() => setImmediate());
    return isFull || ids.length === SLICE.tasks;
  }
}
