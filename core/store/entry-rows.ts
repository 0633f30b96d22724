import type { LogEntry } from '../log/records.js';

/** A reader gets rows until it has this much, so that is about what a stalled one holds. */
export const PAGE_CHARACTERS = 32 * 1024;
const ROW_CHARACTERS = 8 * 1024;

/** Entries that follow each other, with their JSON array and the `seq` of the last. */
export interface EntryRow {
  seq: number;
  json: string;
  entries: LogEntry[];
}

/** The entries of one commit, in rows of bounded size. */
export function rowsOf(entries: LogEntry[]): EntryRow[] {
  const rows: EntryRow[] = [];
  let [json, from] = ['', 0];
  entries.forEach((entry, at) => {
    json += (json ? ',' : '[') + JSON.stringify(entry);
    if (json.length < ROW_CHARACTERS && at < entries.length - 1) return;
    rows.push({ seq: entry.seq, json: `${json}]`, entries: entries.slice(from, at + 1) });
    [json, from] = ['', at + 1];
  });
  return rows;
}

/** The same entries in as few rows as the bound allows. */
export function joined(rows: EntryRow[]): Omit<EntryRow, 'entries'>[] {
  const longer: Omit<EntryRow, 'entries'>[] = [];
  for (const { seq, json } of rows) {
    const last = longer.at(-1);
    if (!last || last.json.length + json.length > ROW_CHARACTERS) longer.push({ seq, json });
    else Object.assign(last, { seq, json: `${last.json.slice(0, -1)},${json.slice(1)}` });
  }
  return longer;
}

/** One page of the entries after `seq`. */
export function pageOf(rows: Iterable<Omit<EntryRow, 'seq'>>, seq: number, limit: number): LogEntry[] {
  const page: LogEntry[] = [];
  let characters = 0;
  for (const { json, entries } of rows) {
    for (const entry of entries) if (entry.seq > seq && page.length < limit) page.push(entry);
    characters += json.length;
    if (characters >= PAGE_CHARACTERS || page.length >= limit) break;
  }
  return page;
}

/** The readers of a task come to a large entry together, and a slow one holds it, so they are given the same object. */
export class RowParser {
  private large: { taskNum: number; entry: WeakRef<LogEntry> } | undefined;

  entriesOf(taskNum: number, json: string): LogEntry[] {
    const entries = JSON.parse(json) as LogEntry[];
    // A large entry ends its row.
    const last = entries.at(-1);
    if (!last || json.length < PAGE_CHARACTERS) return entries;
    const known = this.large?.taskNum === taskNum ? this.large.entry.deref() : undefined;
    if (known?.seq === last.seq) return entries.with(-1, known);
    this.large = { taskNum, entry: new WeakRef(last) };
    return entries;
  }
}
