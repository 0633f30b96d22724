import type { CheckInfo, Exchange } from './check.js';

export type Verdict =
  | { outcome: 'passed' }
  | { outcome: 'skipped'; reason: string }
  | { outcome: 'failed'; expected: string; exchanges: Exchange[] };

export type CheckResult = CheckInfo &
  Verdict & {
    /** The agent's name in a config, or else the URL. For an entry, its key path and its name. */
    agent: string;
    /** The binding, `card` or `entry`. */
    binding: string;
    milliseconds: number;
  };

export interface Report {
  /** No MUST failed. */
  ok: boolean;
  /** `failed` counts MUSTs, and `warned` the SHOULDs that failed. */
  counts: { passed: number; failed: number; warned: number; skipped: number };
  results: CheckResult[];
}

export function reportOf(results: CheckResult[]): Report {
  const counts = { passed: 0, failed: 0, warned: 0, skipped: 0 };
  for (const { outcome, level } of results)
    counts[outcome === 'failed' && level === 'SHOULD' ? 'warned' : outcome] += 1;
  return { ok: counts.failed === 0, counts, results };
}
