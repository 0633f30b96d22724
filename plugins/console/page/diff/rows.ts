import type { Hunk, Section } from '../../patch/sections.js';

export interface Row {
  /** `verbatim` is a line outside of any hunk, and `marker` one such as `\ No newline at end of file`. */
  kind: 'added' | 'removed' | 'context' | 'heading' | 'marker' | 'verbatim';
  /** Without its sign. */
  text: string;
  oldLine?: number;
  newLine?: number;
}

export const SIGNS: Partial<Record<Row['kind'], string>> = { added: '+', removed: '-', context: ' ' };

export function rowsOfHunk({ heading, lines, oldStart, newStart }: Hunk): Row[] {
  let [oldLine, newLine] = [oldStart, newStart];
  const rows = lines.map((line): Row => {
    const text = line.slice(1);
    if (line.startsWith('+')) return { kind: 'added', text, newLine: newLine++ };
    if (line.startsWith('-')) return { kind: 'removed', text, oldLine: oldLine++ };
    if (line.startsWith('\\')) return { kind: 'marker', text: line };
    return { kind: 'context', text, oldLine: oldLine++, newLine: newLine++ };
  });
  return [{ kind: 'heading', text: heading }, ...rows];
}

/** Every line of a section, its header too. */
export const rowsOfSection = ({ header, hunks }: Section): Row[] => [
  ...header.map((text): Row => ({ kind: 'verbatim', text })),
  ...hunks.flatMap(rowsOfHunk),
];

/** A whole file that is added or removed. */
export const rowsOfFile = (lines: string[], sign: '+' | '-'): Row[] =>
  lines.map((text, at) =>
    sign === '+' ? { kind: 'added', text, newLine: at + 1 } : { kind: 'removed', text, oldLine: at + 1 },
  );
