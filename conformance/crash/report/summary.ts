import type { CrashReport } from '../crash-run.js';
import { type Heading, HEADINGS } from './counters.js';

const VIOLATIONS_IN_FULL = 3;

export function summaryOf({
  seed,
  round,
  victim,
  seconds,
  counters,
  violations,
  folder,
}: CrashReport): string {
  const counts = (Object.keys(HEADINGS) as Heading[]).flatMap((heading) => [
    heading === 'webhooks' ? HEADINGS[heading] : `${HEADINGS[heading]}: ${counters.total(heading)}`,
    ...Object.entries(counters.counts[heading] ?? {})
      .toSorted(([a], [b]) => a.localeCompare(b))
      .map(([name, count]) => `${String(count).padStart(8)}  ${name}`),
  ]);
  const findings = violations.flatMap(({ check, message, evidence }, at) => [
    `VIOLATION ${check} (seed ${seed}, round ${round}, victim ${victim ?? 'none'}): ${message}`,
    ...(evidence !== undefined && at < VIOLATIONS_IN_FULL ? [JSON.stringify(evidence, null, 2)] : []),
  ]);
  return [
    ...counts,
    '',
    ...findings,
    ...(folder === undefined ? [] : [`The state, the logs and the ledger are in ${folder}`]),
    `Seed ${seed}: ${counters.total('kills')} kills in ${seconds.toFixed(0)} s, ${violations.length} violations.`,
  ].join('\n');
}
