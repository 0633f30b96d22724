import { type Metadata, outcomeOf, type Task, type Usage, usageOf } from '../../../core/index.js';
import type { Ending } from '../dialect.js';
import { timeToWaitFor } from '../limits.js';

/** What a peer that is a router, or codex-a2a-gateway, says in its task's metadata. No other file reads those keys. */

const OUTCOME_KEYS = ['bridgeState', 'unknownCause', 'computationStopped', 'errorCode', 'resetsAt'];
const LIMIT_CODES = ['provider_rate_limited', 'provider_usage_limit'];
const MAX_NAME_CHARACTERS = 100;
/** A cause goes to logs and traces, which are to hold no free text of a peer's. */
const CODE = /^[\w.-]{1,64}$/;
const MAX_USAGE_COUNTS = 20;

/** The keys that tell of the outcome. An update has only those that have changed. */
export function outcomeKeysIn(metadata: Metadata): Metadata {
  return Object.fromEntries(OUTCOME_KEYS.filter((key) => key in metadata).map((key) => [key, metadata[key]]));
}

/** What the peer does not know of its task is not known here either. */
export function uncertaintyIn(metadata: Metadata): Pick<Ending, 'unknownCause' | 'mayStillRun'> {
  const { unknownCause, mayStillRun } = outcomeOf({ status: { state: 'TASK_STATE_FAILED' }, metadata });
  const cause = unknownCause && CODE.test(unknownCause) ? unknownCause : 'peer_outcome_unknown';
  return { unknownCause: metadata.bridgeState === 'outcome_unknown' ? cause : undefined, mayStillRun };
}

const timeIn = (value: unknown): Date | undefined =>
  typeof value === 'string' ? timeToWaitFor(Date.parse(value)) : undefined;

/** The limit at which the peer's task has failed, if it has. */
export function limitIn({ errorCode, resetsAt }: Metadata): { code: string; resetsAt?: Date } | undefined {
  const code = LIMIT_CODES.find((known) => known === errorCode);
  return code === undefined ? undefined : { code: code.toUpperCase(), resetsAt: timeIn(resetsAt) };
}

/** When the peer's task goes on, if it waits at a limit. */
export const resumeTimeIn = ({ resumeAt }: Metadata): Date | undefined => timeIn(resumeAt);

/** The peer's token counts, if it gives any that the router can store. */
export function usageIn(metadata: Metadata): Usage | undefined {
  const counts = Object.entries(usageOf({ metadata }))
    .filter(([name, count]) => name.length <= MAX_NAME_CHARACTERS && Number.isFinite(count) && count >= 0)
    .slice(0, MAX_USAGE_COUNTS);
  return counts.length > 0 ? Object.fromEntries(counts) : undefined;
}

/** The id of the newest message that the peer has taken for this task, if it says. */
export function newestMessageIdOf({ metadata }: Partial<Task>): string | undefined {
  return typeof metadata?.requestMessageId === 'string' ? metadata.requestMessageId : undefined;
}
