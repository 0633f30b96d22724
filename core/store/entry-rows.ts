import type { LogEntry } from '../log/records.js';

/** A reader gets rows until it has this much, so that is about what a stalled one holds. */
export const PAGE_CHARACTERS = 32 * 1024;
const ROW_CHARACTERS = 8 * 1024;

/** The entries of one commit as JSON arrays of bounded size, each with the `seq` of its last entry. */
export function rowsOf(entries: LogEntry[]): [seq: number, json: string][] {
  const rows: [number, string][] = [];
  let row = '';
  for (const entry of entries) {
    row += (row ? ',' : '[') + JSON.stringify(entry);
    if (row.length < ROW_CHARACTERS && entry !== entries.at(-1)) continue;
    rows.push([entry.seq, `${row}]`]);
    row = '';
  }
  return rows;
}
