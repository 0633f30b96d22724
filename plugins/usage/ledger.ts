import type { RecordChange, Records } from '../../core/index.js';
import { add, NO_SUMS, type Sums, type UsageKey, type UsageRow } from './sums.js';

/** A row may have been stored before one of the sums was kept. */
const rowOf = ([, row]: [string, UsageRow]): UsageRow => ({ ...NO_SUMS, ...row });

/** The stored sums: one record for each day, caller, agent and model. They name no task, so pruning leaves them. */
export class Ledger {
  constructor(private readonly records: Records<UsageRow>) {}

  adding(key: UsageKey, growth: Sums): RecordChange {
    const { day, caller, agent, model } = key;
    return this.records.change(`${day} ${JSON.stringify([caller, agent, model])}`, (row) => ({
      ...key,
      ...add({ ...NO_SUMS, ...row }, growth),
    }));
  }

  async on(day: string): Promise<UsageRow[]> {
    return (await this.records.list(day)).map(rowOf);
  }

  async since(first = ''): Promise<UsageRow[]> {
    return (await this.records.list()).map(rowOf).filter(({ day }) => day >= first);
  }
}
