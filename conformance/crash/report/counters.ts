export const HEADINGS = {
  kills: 'Kills',
  open: 'Tasks open at the kills, by victim',
  hits: "Kills that met an open task of the victim's",
  operations: 'Calls',
  retries: 'Calls made again after a broken connection or a retryable error',
  ends: 'Final states',
  ran: 'In the ledger',
  webhooks: 'Webhooks',
};
export type Heading = keyof typeof HEADINGS;

/** Counts what a run has done. */
export class Counters {
  readonly counts: Partial<Record<Heading, Record<string, number>>> = {};

  add(heading: Heading, name: string, amount = 1): void {
    const group = (this.counts[heading] ??= {});
    group[name] = (group[name] ?? 0) + amount;
  }

  of(heading: Heading, name: string): number {
    return this.counts[heading]?.[name] ?? 0;
  }

  total(heading: Heading): number {
    return Object.values(this.counts[heading] ?? {}).reduce((sum, count) => sum + count, 0);
  }
}
