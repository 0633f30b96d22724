import { type FileHeader, headerOf } from './headers.js';
import { type Section, sectionsOf } from './sections.js';

export interface Counts {
  added: number;
  removed: number;
}

/** One file of a patch or, with no `file`, text that is to be shown as it is written. */
export interface Entry extends Section, Counts {
  file?: FileHeader;
}

export interface Totals extends Counts {
  files: number;
  /** The patch has text that is in none of the counts. */
  hasUnparsed: boolean;
}

function entryOf(section: Section): Entry {
  const file = headerOf(section);
  const lines = file ? section.hunks.flatMap((hunk) => hunk.lines) : [];
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return { ...section, file, added: count('+'), removed: count('-') };
}

export const entriesOf = (patch: string): Entry[] => sectionsOf(patch).map(entryOf);

/** A file has two entries if its type has changed, or if two turns have changed it. */
export function totalsOf(entries: Entry[]): Totals {
  const sum = (key: keyof Counts): number => entries.reduce((total, entry) => total + entry[key], 0);
  return {
    files: new Set(entries.flatMap(({ file }) => file?.name ?? [])).size,
    added: sum('added'),
    removed: sum('removed'),
    hasUnparsed: entries.some(({ file }) => !file),
  };
}
