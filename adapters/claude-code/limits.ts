import type { Limit, PromptError } from '../acp/index.js';

/** It words a subscription's limit itself, and quotes any other error of the API after this. */
const FROM_THE_API = 'Internal error: API Error: ';
/** The API refuses a workspace that has reached its own spending limit with a plain 400. */
const SPENDING_LIMIT = /^400 You have reached your specified (workspace )?API usage limits/;
const REGAINS_ACCESS = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;

export function limitIn({ message, data: { errorKind }, quotaResetsAt }: PromptError): Limit | undefined {
  if (errorKind === 'billing_error') return { kind: 'usage' };
  if (errorKind === 'rate_limit')
    return message.startsWith(FROM_THE_API) ? { kind: 'rate' } : { kind: 'usage', resetsAt: quotaResetsAt };
  if (errorKind === undefined || !SPENDING_LIMIT.test(message.replace(FROM_THE_API, ''))) return undefined;
  const [, day, time] = REGAINS_ACCESS.exec(message) ?? [];
  return { kind: 'usage', resetsAt: day && time ? new Date(`${day}T${time}Z`) : undefined };
}
