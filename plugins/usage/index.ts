import { isRecord, type Plugin, type Usage } from '../../core/index.js';
import { Ledger } from './ledger.js';
import { Models } from './models.js';
import { type UsageSummary, summaryOf } from './summary.js';
import { dayOf, growthIn, tokensIn, type UsageKey, type UsageRow } from './sums.js';

export { Ledger } from './ledger.js';
export { type Figures, summaryOf, type UsageSummary } from './summary.js';
export { add, dayOf, NO_SUMS, type Sums, type UsageKey, type UsageRow } from './sums.js';

const DAY_MS = 86_400_000;

/** What every router offers as `host.services.get('usage')`. On a shared store, the sums are those of all nodes. */
export interface UsageService {
  /** The sums from this day on, such as `2027-01-31`, or all. Oldest first. */
  since(day?: string): Promise<UsageRow[]>;
  /** The sums of the present day, and when that ends. */
  today(): Promise<{ rows: UsageRow[]; endsAt: Date }>;
  /** Rows summed up by some of their keys, as `a2a-router usage` shows them. */
  summaryOf<Key extends keyof UsageKey>(rows: UsageRow[], by: Key[]): UsageSummary<Key>;
  /** What a backend's `usage` counts for in `totalTokens`. */
  totalOf(usage: Usage): number;
}

declare module '../../core/index.js' {
  interface Services {
    usage: UsageService;
  }
}

function serviceOn(ledger: Ledger): UsageService {
  return {
    since: (day) => ledger.since(day),
    async today() {
      const day = dayOf(Date.now());
      return { rows: await ledger.on(day), endsAt: new Date(Date.parse(day) + DAY_MS) };
    },
    summaryOf,
    totalOf: (usage) => tokensIn(usage).totalTokens,
  };
}

/** Sums up tokens, tasks and time, in the commits that store them with their tasks. Every router has it. */
export function usageSums(): Plugin {
  const models = new Models();
  return {
    name: 'usage',
    setup(router, host) {
      const ledger = new Ledger(host.records('usage'));
      host.services.provide('usage', serviceOn(ledger));
      host.command('usage', (params) =>
        ledger.since(isRecord(params) && typeof params.since === 'string' ? params.since : undefined),
      );
      router.hooks.commit.tap('usage', (commit) => {
        const growth = growthIn(commit);
        if (!growth) return;
        const { caller, agent, taskId, records, afterwards } = commit;
        records.push(
          ledger.adding({ day: dayOf(Date.now()), caller, agent, model: models.of(commit) }, growth),
        );
        if (growth.tasks > 0) afterwards.push(() => models.forget(taskId));
      });
    },
    start: (router) => models.follow(router),
  };
}
