import { isRecord } from '../../core/index.js';

/** From a draft of the protocol, as is `quota/status_update`. */
const QUOTA_EXCEEDED = -32003;
/** No provider's window is longer than a month, so a later time is a mistake. */
const LONGEST_WINDOW_MS = 32 * 24 * 60 * 60_000;

/** The error with which an agent has answered a prompt. Its model has no way to make one. */
export interface PromptError {
  code: number;
  message: string;
  data: Record<string, unknown>;
  /** When the first of the account's spent quotas resets, if the agent has told. */
  quotaResetsAt: Date | undefined;
}

/** A limit of the model provider. An account without credit is at a `usage` limit that has no reset time. */
export interface Limit {
  kind: 'rate' | 'usage';
  resetsAt?: Date;
}

const recordsIn = (list: unknown): Record<string, unknown>[] =>
  Array.isArray(list) ? list.filter(isRecord) : [];
const dateOf = (text: unknown): Date | undefined => (typeof text === 'string' ? new Date(text) : undefined);

function isAhead(time: Date | undefined): time is Date {
  const left = (time?.getTime() ?? 0) - Date.now();
  return left > 0 && left < LONGEST_WINDOW_MS;
}

/** Reads a `quota/status_update`. It does not say which quota a prompt needs, and to try too early costs nothing. */
export function firstResetIn(quota: unknown): Date | undefined {
  return recordsIn(isRecord(quota) && quota.pools)
    .flatMap(({ meters }) => recordsIn(meters))
    .map(({ status, resetsAt }) => (status === 'exceeded' ? dateOf(resetsAt) : undefined))
    .filter(isAhead)
    .sort((a, b) => a.getTime() - b.getTime())[0];
}

/** The limit that an error tells of, in the protocol's way or in that of one program. */
export function limitIn(
  error: PromptError,
  inOwnWay: ((error: PromptError) => Limit | undefined) | undefined,
): Limit | undefined {
  const limit: Limit | undefined =
    error.code === QUOTA_EXCEEDED
      ? { kind: 'usage', resetsAt: dateOf(error.data.resetsAt) ?? error.quotaResetsAt }
      : inOwnWay?.(error);
  return limit && { kind: limit.kind, resetsAt: isAhead(limit.resetsAt) ? limit.resetsAt : undefined };
}
