import { type Commit, isTerminal, type Usage, usageOf } from '../../core/index.js';

/** What is summed. */
export interface Sums {
  /** Tasks that have ended, in whatever state. */
  tasks: number;
  /** Those of them that were completed. */
  completed: number;
  /** Those of them that had been WORKING and reported no tokens. What they spent is in no sum. */
  unreported: number;
  /** How long they had been WORKING. */
  workedMs: number;
  inputTokens: number;
  /** Input that the provider had in its cache. Some agents count it in `inputTokens` too. */
  cachedTokens: number;
  outputTokens: number;
  totalTokens: number;
}

/** What sums are kept by. */
export interface UsageKey {
  /** In UTC, as `2027-01-31`. */
  day: string;
  caller: string;
  agent: string;
  /** `unknown` if the router does not know it. */
  model: string;
}

export type UsageRow = UsageKey & Sums;

export const NO_SUMS: Sums = {
  tasks: 0,
  completed: 0,
  unreported: 0,
  workedMs: 0,
  inputTokens: 0,
  cachedTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
};

/** A peer may claim any number, and a sum has to stay finite. */
const MAX_COUNT = 1e12;

export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

export function add(a: Sums, b: Sums): Sums {
  return {
    tasks: a.tasks + b.tasks,
    completed: a.completed + b.completed,
    unreported: a.unreported + b.unreported,
    workedMs: a.workedMs + b.workedMs,
    inputTokens: a.inputTokens + b.inputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    totalTokens: a.totalTokens + b.totalTokens,
  };
}

/** A backend's counts under the names of the sums. Codex says `cachedInputTokens`, and ACP `cachedReadTokens`. */
export function tokensIn(usage: Usage): Pick<Sums, Extract<keyof Sums, `${string}Tokens`>> {
  const count = (name: string): number => Math.min(Math.max(Math.round(usage[name] ?? 0), 0), MAX_COUNT);
  const [inputTokens, outputTokens] = [count('inputTokens'), count('outputTokens')];
  return {
    inputTokens,
    cachedTokens: count('cachedInputTokens') || count('cachedReadTokens'),
    outputTokens,
    totalTokens: count('totalTokens') || inputTokens + outputTokens,
  };
}

/** What a commit adds to the sums, if anything. Tokens count when they come, and a task and its time at its end. */
export function growthIn({ before, after }: Pick<Commit, 'before' | 'after'>): Sums | undefined {
  const ends = isTerminal(after.status.state) && !isTerminal(before.status.state);
  if (!ends && after.metadata.usage === before.metadata.usage) return undefined;
  const [was, is] = [tokensIn(usageOf(before)), tokensIn(usageOf(after))];
  // What has been spent stays spent, even if a backend lowers its count.
  const grown = (name: keyof typeof is): number => Math.max(is[name] - was[name], 0);
  const hasWorked = after.workedMs > 0 || before.status.state !== 'TASK_STATE_SUBMITTED';
  const hasReported = ['totalTokens', 'inputTokens', 'outputTokens'].some((name) => name in usageOf(after));
  const growth = {
    tasks: Number(ends),
    completed: Number(ends && after.status.state === 'TASK_STATE_COMPLETED'),
    unreported: Number(ends && hasWorked && !hasReported),
    workedMs: ends ? Math.max(after.workedMs, 0) : 0,
    inputTokens: grown('inputTokens'),
    cachedTokens: grown('cachedTokens'),
    outputTokens: grown('outputTokens'),
    totalTokens: grown('totalTokens'),
  };
  return Object.values(growth).some((count) => count > 0) ? growth : undefined;
}
