import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type {
  BudgetsView,
  BudgetView,
  ParkedView,
  SpendingView,
  UsageFigures,
  UsageView,
} from '../api/usage.js';
import { number, Pager, Time } from './controls.js';
import { withQuery } from './state/client.js';
import { go, linkTo, usePlace } from './state/place.js';
import { useAnswer } from './state/polling.js';
import { Problem, Text } from './text.js';

const DAY_MS = 86_400_000;
const ROWS_PER_PAGE = 50;
const PERIODS = [
  [1, 'Today'],
  [7, 'Last 7 days'],
  [30, 'Last 30 days'],
  [0, 'All days'],
] as const;

const firstDayOf = (days: number): string | undefined =>
  days > 0 ? new Date(Date.now() - (days - 1) * DAY_MS).toISOString().slice(0, 10) : undefined;

/** As `26:03:09`. */
function clockTime(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const rest = [Math.floor(seconds / 60) % 60, seconds % 60].map((part) => String(part).padStart(2, '0'));
  return [Math.floor(seconds / 3600), ...rest].join(':');
}

function When({ time }: { time: string }) {
  const minutes = Math.ceil((Date.parse(time) - Date.now()) / 60_000);
  const left = minutes < 60 ? `${minutes} min` : `${number(Math.floor(minutes / 60))} h ${minutes % 60} min`;
  return (
    <>
      <Time time={time} /> ({minutes > 0 ? `in ${left}` : 'due now'})
    </>
  );
}

const faint = (text: string) => <span class="faint">{text}</span>;
const tokens = (count: number | null) => (count === null ? faint('unknown') : number(count));
const limit = (count: number | undefined) => (count === undefined ? faint('no limit') : number(count));

/** A sum that lacks some tasks is a lower bound. */
const atLeast = (count: number | null, unreported: number) =>
  unreported === 0 ? tokens(count) : count ? [faint('at least '), number(count)] : tokens(null);

interface TableProps {
  labels: string[];
  /** How many columns name a row. The others hold figures. */
  names: number;
  rows: ComponentChildren[][];
  total?: ComponentChildren[];
}

/** At phone width each row becomes a block, in which a figure has its column's label above it. */
function Table({ labels, names, rows, total }: TableProps) {
  const rowOf = (cells: ComponentChildren[]) => (
    <tr>
      {cells.map((cell, at) => (
        <td class={at < names ? 'name' : undefined} data-label={labels[at]}>
          {cell}
        </td>
      ))}
    </tr>
  );
  return (
    <table>
      <thead>
        <tr>
          {labels.map((label, at) => (
            <th scope="col" class={at < names ? 'name' : undefined}>
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{rows.map(rowOf)}</tbody>
      {total && <tfoot>{rowOf(total)}</tfoot>}
    </table>
  );
}

function Card({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function Left({ budget: { left, spent } }: { budget: BudgetView }) {
  if (left === undefined) return limit(left);
  if (left === 0) return <span class="badge failed">Nothing left</span>;
  return (
    <>
      <meter aria-label="Share that is left" value={left / (left + spent)} /> {number(left)}
    </>
  );
}

function Budgets({ budgets, caller }: { budgets?: BudgetsView; caller?: string }) {
  if (!budgets?.rows.length) {
    return (
      <p>
        No budget is set{budgets && caller && ' for this caller'}. The <code>budgets</code> plugin caps the
        tokens of a day and of a task.
      </p>
    );
  }
  return (
    <>
      <Table
        labels={['Caller', 'Tokens a task', 'Tokens a day', 'Spent today', 'Left today']}
        names={1}
        rows={budgets.rows.map((budget) => [
          budget.caller === undefined ? <i>All callers together</i> : <Text text={budget.caller} exact />,
          limit(budget.tokensPerTask),
          limit(budget.tokensPerDay),
          atLeast(budget.spent, budget.unreported),
          <Left budget={budget} />,
        ])}
      />
      <p class="about">
        The day ends at midnight in UTC, which here is <When time={budgets.dayEndsAt} />. Budgets count only
        the tokens that agents report.
      </p>
    </>
  );
}

function Parked({ parked: { rows, total, isPartial } }: { parked: ParkedView }) {
  return (
    <>
      {rows.length > 0 && (
        <Table
          labels={['Task', 'Caller', 'Agent', 'Goes on at']}
          names={1}
          rows={rows.map(({ id, title, caller, agent, resumeAt }) => [
            <a href={linkTo({ view: 'tasks', task: id })}>
              <Text text={title || 'A message without text'} />
            </a>,
            <Text text={caller} exact />,
            <Text text={agent} />,
            <When time={resumeAt} />,
          ])}
        />
      )}
      {total === 0 && !isPartial && <p>No task waits for a limit of its provider.</p>}
      {total > rows.length && (
        <p class="about">
          These are the first {number(rows.length)} of {number(total)}.
        </p>
      )}
      {isPartial && (
        <p class="about">There are too many open tasks to look at all. Older ones may be parked.</p>
      )}
    </>
  );
}

const cellsOf = (figures: UsageFigures): ComponentChildren[] => [
  number(figures.tasks),
  number(figures.completed),
  clockTime(figures.workedMs),
  ...[figures.inputTokens, figures.cachedTokens, figures.outputTokens].map(tokens),
  atLeast(figures.totalTokens, figures.unreported),
];

function Spending({ spending }: { spending?: SpendingView }) {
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

/** What has been spent, what may still be, and which tasks wait for a provider's limit. */
export function Usage() {
  const { caller } = usePlace();
  const [days, setDays] = useState(30);
  const path = withQuery('usage', { caller, since: firstDayOf(days) });
  const { value, error } = useAnswer<UsageView>(path);
  // The choices stay while another caller's figures load, so that the arrow keys can move on.
  const callers = useRef<string[]>([]);
  callers.current = value?.callers ?? callers.current;
  return (
    <div class="sheet usage">
      <div class="actions">
        <h1>Usage</h1>
        <select
          aria-label="Caller"
          value={caller ?? ''}
          onChange={(event) => go({ view: 'usage', caller: event.currentTarget.value })}
        >
          <option value="">All callers</option>
          {[...new Set([...callers.current, ...(caller ? [caller] : [])])].map((name) => (
            <option key={name} value={name}>
              <Text text={name} exact />
            </option>
          ))}
        </select>
        <select
          aria-label="Period"
          value={days}
          onChange={(event) => setDays(Number(event.currentTarget.value))}
        >
          {PERIODS.map(([count, label]) => (
            <option value={count}>{label}</option>
          ))}
        </select>
      </div>
      <Problem error={error} />
      {!value && !error && <p class="empty">Loading…</p>}
      {value && (
        <>
          <Card title="Budgets">
            <Budgets budgets={value.budgets} caller={caller} />
          </Card>
          <Card title="Parked tasks">
            <Parked parked={value.parked} />
          </Card>
          <Card title="By day and caller">
            <Spending key={path} spending={value.spending} />
          </Card>
        </>
      )}
    </div>
  );
}
