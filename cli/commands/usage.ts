import { RouterError } from '../../core/control/index.js';
import { dayOf, Ledger, summaryOf, type UsageKey, type UsageRow } from '../../plugins/usage/index.js';
import { millisecondsOf } from '../duration.js';
import { type KnownRouter, routersOf } from '../lookup/routers.js';
import { EXIT } from '../output/exit-status.js';
import { print, printJson } from '../output/terminal.js';
import { usageTable } from '../output/usage.js';

type Column = keyof UsageKey;

interface Options {
  config?: string;
  json?: boolean;
  since?: string;
  by?: Column[];
}

const COLUMNS: Column[] = ['day', 'caller', 'agent', 'model'];

/** Sums are kept by the day, so an age stands for the whole day that it reaches back to. */
function firstDayOf(since: string): string {
  const age = millisecondsOf(since);
  if (age !== undefined) return dayOf(Math.max(Date.now() - age, 0));
  if (!Number.isNaN(Date.parse(since)) && dayOf(Date.parse(since)) === since) return since;
  throw new RouterError('USAGE', `"${since}" is no age and no date. Give one such as 7d, 12h or 2027-01-31.`);
}

async function rowsOf({ client, info }: KnownRouter, since: string | undefined): Promise<UsageRow[]> {
  if (info) return (await client.command('usage', { since })) as UsageRow[];
  const { readStoredRecords } = await import('../../core/control/stored-records.js');
  const stored = readStoredRecords<UsageRow, UsageRow[]>(client.stateDir, 'usage', (records) =>
    new Ledger(records).since(since),
  );
  return (await stored) ?? [];
}

export async function usage({ config, json, since: given, by = COLUMNS }: Options): Promise<number> {
  const since = given === undefined ? undefined : firstDayOf(given);
  const all = (await Promise.all((await routersOf(config)).map((router) => rowsOf(router, since)))).flat();
  const columns = [...new Set(by)];
  const { rows, total } = summaryOf(all, columns);
  if (json) printJson({ timeZone: 'UTC', since: since ?? null, rows, total });
  else if (rows.length > 0) print(usageTable(columns, rows, total));
  else print(`Nothing has been counted${since === undefined ? '' : ` since ${since}`}.`);
  return EXIT.ok;
}
