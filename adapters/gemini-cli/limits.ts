import type { Limit, PromptError } from '../acp/index.js';

const SPENT = /exhausted your (daily quota|capacity)|credits are depleted|spending cap/i;
/** As in "Please retry in 12.5s" and "Your quota will reset after 2h3m4s". */
const DELAY = /(?:retry in|retry after|reset after) (?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?/;

/** The error's code is the provider's HTTP status. All else is left only in its words. */
export function limitIn({ code, message }: PromptError): Limit | undefined {
  if (code !== 429) return undefined;
  const [, hours = 0, minutes = 0, seconds = 0] = DELAY.exec(message) ?? [];
  const ms = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
  return {
    kind: SPENT.test(message) ? 'usage' : 'rate',
    resetsAt: ms > 0 ? new Date(Date.now() + ms) : undefined,
  };
}
