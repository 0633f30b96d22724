import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { SpendingView, UsageFigures } from '../../api/usage.js';
import { Pager } from '../controls.js';
import { Text } from '../text.js';
import { number } from '../wording.js';
import { atLeast, tokens } from './figures.js';
import { Table } from './table.js';

const ROWS_PER_PAGE = 50;

/** As `26:03:09`. */
function clockTime(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const rest = [Math.floor(seconds / 60) % 60, seconds % 60].map((part) => String(part).padStart(2, '0'));
  return [Math.floor(seconds / 3600), ...rest].join(':');
}

const cellsOf = (figures: UsageFigures): ComponentChildren[] => [
  number(figures.tasks),
  number(figures.completed),
  clockTime(figures.workedMs),
  ...[figures.inputTokens, figures.cachedTokens, figures.outputTokens].map(tokens),
  atLeast(figures.totalTokens, figures.unreported),
];

export function Spending({ spending }: { spending?: SpendingView }) {
  const [from, setFrom] = useState(0);
  if (!spending) return <p>Usage is off: this router does not count it.</p>;
  const { rows, total } = spending;
  if (rows.length === 0) return <p>Nothing has been counted in this period.</p>;
  const to = Math.min(from + ROWS_PER_PAGE, rows.length);
  return (
    <>
      <Table
        labels={['Day (UTC)', 'Caller', 'Tasks', 'Completed', 'Time', 'Input', 'Cached', 'Output', 'Tokens']}
        names={2}
        rows={rows.slice(from, to).map((row) => [row.day, <Text text={row.caller} exact />, ...cellsOf(row)])}
        total={['Total', '', ...cellsOf(total)]}
      />
      {rows.length > ROWS_PER_PAGE && (
        <Pager
          label={`${number(from + 1)}–${number(to)} of ${number(rows.length)}. The total is of all.`}
          back={['Newer', from > 0 && (() => setFrom(from - ROWS_PER_PAGE))]}
          on={['Older', to < rows.length && (() => setFrom(to))]}
        />
      )}
      {total.unreported > 0 && (
        <p class="about">
          {number(total.unreported)} of these tasks reported no tokens, so what they spent is unknown.
        </p>
      )}
    </>
  );
}
