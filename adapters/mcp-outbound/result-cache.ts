import { getHeapStatistics } from 'node:v8';
import type { Task } from '../../core/index.js';
import type { Job } from './job.js';

const IDLE_MS = 5 * 60_000;

/** A character takes up to two bytes, so this is a sixteenth of the heap at most. */
const MAX_CHARACTERS = Math.min(64_000_000, getHeapStatistics().heap_size_limit / 32);

export interface CachedResult {
  /** Without its artifacts and its status message. */
  task: Task;
  /** With its whole result. */
  job: Job;
  /** Whether the store would still give the same. It must cost less than reading the result. */
  isCurrent(): Promise<boolean>;
}

/**
 * The long results that callers are paging through, so that each page does not read the whole result again. Those
 * that were read longest ago give way. The newest stays even if it alone is over the limit: reading it took as much.
 */
export class ResultCache {
  /** In the order of last use. */
  private readonly entries = new Map<
    string,
    { result: CachedResult; characters: number; expiry: NodeJS.Timeout }
  >();
  private characters = 0;

  constructor(private readonly maxCharacters = MAX_CHARACTERS) {}

  async get(key: string): Promise<CachedResult | undefined> {
    const result = this.entries.get(key)?.result;
    if (!result || (await result.isCurrent())) return result;
    this.delete(key);
    return undefined;
  }

  set(key: string, result: CachedResult): void {
    this.delete(key);
    const characters = result.job.result_chars + JSON.stringify(result.task).length;
    this.characters += characters;
    for (const oldest of this.entries.keys()) {
      if (this.characters <= this.maxCharacters) break;
      this.delete(oldest);
    }
    this.entries.set(key, {
      result,
      characters,
      expiry: setTimeout(() => this.delete(key), IDLE_MS).unref(),
    });
  }

  delete(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    clearTimeout(entry.expiry);
    this.characters -= entry.characters;
    this.entries.delete(key);
  }

  clear(): void {
    for (const key of this.entries.keys()) this.delete(key);
  }
}
