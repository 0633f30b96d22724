import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { UsageView } from '../../api/usage.js';
import { CallerChoice } from '../filters.js';
import { withQuery } from '../state/client.js';
import { usePlace } from '../state/place.js';
import { useAnswer } from '../state/polling.js';
import { Problem } from '../text.js';
import { Budgets } from './budgets.js';
import { Parked } from './parked.js';
import { Spending } from './spending.js';

const DAY_MS = 86_400_000;
const PERIODS = [
  [1, 'Today'],
  [7, 'Last 7 days'],
  [30, 'Last 30 days'],
  [0, 'All days'],
] as const;

const firstDayOf = (days: number): string | undefined =>
  days > 0 ? new Date(Date.now() - (days - 1) * DAY_MS).toISOString().slice(0, 10) : undefined;

function Card({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** What has been spent, what may still be, and which tasks wait for a provider's limit. */
export function Usage() {
  const place = usePlace();
  const { caller } = place;
  const [days, setDays] = useState(30);
  const path = withQuery('usage', { caller, since: firstDayOf(days) });
  const { value, error } = useAnswer<UsageView>(path);
  return (
    <div class="sheet usage">
      <div class="actions">
        <h1>Usage</h1>
        <CallerChoice place={place} />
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
