import type { Finding } from '../../../core/index.js';
import type { RateLimitWindow, Results } from './protocol.js';

const MINUTE_MS = 60_000;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: MINUTE_MS, h: 60 * MINUTE_MS };

/** Codex's own words for a plan's limit, in local time. It leaves out the date if that is the day of the failure. */
const AT_TIME = /try again at (?:(\w{3} \d{1,2})\w\w, (\d{4}) )?(\d{1,2}:\d\d [AP]M)/i;
/** The provider's words for a rate limit, such as `6m0s` or `11.054s`. */
const IN_TIME = /try again in ((?:[\d.]{1,10} ?(?:ms|[smh])){1,3})/i;

/**
 * When a limit resets, by the message of a turn that failed at `failedAt`. That is all that `codex exec` tells, and all
 * that Codex's record keeps.
 */
export function resetTimeIn(message: string, failedAt: Date): Date | undefined {
  const [, day, year = '', time] = AT_TIME.exec(message) ?? [];
  const spans = [...(IN_TIME.exec(message)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|[smh])/g)];
  const waitMs = spans.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  // Codex cuts the seconds off.
  const ms = time
    ? Date.parse(`${day ? `${day} ${year}` : failedAt.toDateString()} ${time}`) + MINUTE_MS
    : failedAt.getTime() + waitMs;
  const resetsAt = new Date(ms);
  return (time ?? waitMs > 0) && !isNaN(resetsAt.getTime()) ? resetsAt : undefined;
}

function windowText({ usedPercent, windowDurationMins: minutes, resetsAt }: RateLimitWindow): string {
  const hours = (minutes ?? 0) / 60;
  const span = hours >= 48 ? `${Math.round(hours / 24)}-day ` : hours > 0 ? `${+hours.toFixed(1)}-hour ` : '';
  const until = resetsAt === null ? '' : ` until ${new Date(resetsAt * 1000).toISOString()}`;
  return `${Math.max(0, 100 - usedPercent)}% of its ${span}limit left${until}`;
}

/** What is left of the account's quota, as Codex has told it. */
export function quotaFinding(told: Results['account/rateLimits/read'] | undefined): Finding {
  const id = 'codex_quota';
  const windows = [told?.rateLimits.primary, told?.rateLimits.secondary].flatMap((window) => window ?? []);
  if (windows.length === 0)
    return {
      id,
      ok: true,
      message: 'Codex tells no quota. It does only for a ChatGPT login whose service answers.',
    };
  const isSpent =
    told?.ordinaryUsageAllowed === false || windows.some(({ usedPercent }) => usedPercent >= 100);
  const message = `Codex's account has ${windows.map(windowText).join(', and ')}.`;
  return { id, ok: true, warning: isSpent, message, details: { windows } };
}
