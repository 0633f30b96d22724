import type { RecordChange, Records } from '../../core/index.js';
import { add, type Sums, type UsageKey, type UsageRow } from './sums.js';

/** The stored sums: one record for each day, caller, agent and model. They name no task, so pruning leaves them. */
export class Ledger {
  constructor(private readonly records: Records<UsageRow>) {}

  adding(key: UsageKey, growth: Sums): RecordChange {
    const { day, caller, agent, model } = key;
    return this.records.change(`${day} ${JSON.stringify([caller, agent, model])}`, (row) => ({
      ...key,
      ...(row ? add(row, growth) : growth),
    }));
  }

  async on(day: string): Promise<UsageRow[]> {
    return (await this.records.list(day)).map(([, row]) => row);
  }

  async since(first = ''): Promise<UsageRow[]> {
    return (await this.records.list()).map(([, row]) => row).filter(({ day }) => day >= first);
  }
}
