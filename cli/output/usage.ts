import type { Figures, UsageKey } from '../../plugins/usage/index.js';
import { table } from './terminal.js';

const HEADINGS = ['TASKS', 'COMPLETED', 'TIME', 'INPUT', 'CACHED', 'OUTPUT', 'TOKENS'];

export const withCommas = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

/** As `26:03:09`. */
function clockTime(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const rest = [Math.floor(seconds / 60) % 60, seconds % 60].map((part) => String(part).padStart(2, '0'));
  return [Math.floor(seconds / 3600), ...rest].join(':');
}

function figuresOf(sums: Figures): string[] {
  const { tasks, completed, workedMs, inputTokens, cachedTokens, outputTokens, totalTokens } = sums;
  return [
    ...[tasks, completed].map(withCommas),
    clockTime(workedMs),
    ...[inputTokens, cachedTokens, outputTokens, totalTokens].map((count) =>
      count === null ? 'unknown' : withCommas(count),
    ),
  ];
}

export function usageTable(
  columns: (keyof UsageKey)[],
  rows: (Partial<UsageKey> & Figures)[],
  total: Figures,
): string {
  const lines = [HEADINGS, ...[...rows, total].map(figuresOf)];
  const widths = HEADINGS.map((_, at) =>
    lines.reduce((most, line) => Math.max(most, line[at]?.length ?? 0), 0),
  );
  const flushRight = (figures: string[]): string[] =>
    figures.map((figure, at) => figure.padStart(widths[at] ?? 0));
  const sums = table([
    [
      ...columns.map((column) => (column === 'day' ? 'DAY (UTC)' : column.toUpperCase())),
      ...flushRight(HEADINGS),
    ],
    ...rows.map((row) => [...columns.map((column) => row[column] ?? ''), ...flushRight(figuresOf(row))]),
    [...columns.map((_, at) => (at === 0 ? 'Total' : '')), ...flushRight(figuresOf(total))],
  ]);
  if (total.unreported === 0) return sums;
  return `${sums}\n\n${withCommas(total.unreported)} of these tasks reported no tokens, so what they spent is unknown.`;
}
