import { isRecord } from './json.js';
import type { Metadata, TaskStatus } from './wire.js';

/** What the router knows of how a task went. */
export interface Outcome {
  /** Why it failed, in lower case. */
  errorCode: string | undefined;
  /** A new message may succeed unchanged. */
  retryable: boolean;
  /** There is no proof of what happened: not yet, or if the task has ended, not at all. */
  isUnknown: boolean;
  /** The agent was told to stop, and did not confirm it. */
  mayStillRun: boolean;
  /** Why either is not known, in lower case. */
  unknownCause: string | undefined;
}

/** Token counts by name, such as `inputTokens`, `outputTokens` and `totalTokens`. */
export type Usage = Record<string, number>;

const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

/** Reads the outcome of a task, or of a status update, from its metadata. */
export function outcomeOf({
  status,
  metadata = {},
}: {
  status: Pick<TaskStatus, 'state'>;
  metadata?: Metadata;
}): Outcome {
  const unknownCause = textIn(metadata.unknownCause);
  return {
    errorCode: textIn(metadata.errorCode),
    retryable: metadata.retryable === true,
    isUnknown: unknownCause !== undefined && status.state !== 'TASK_STATE_CANCELED',
    mayStillRun: metadata.computationStopped === 'unknown',
    unknownCause,
  };
}

/** The metadata from which `outcomeOf` reads these. */
export function outcomeMetadata({
  errorCode,
  retryable,
  mayStillRun,
  unknownCause,
}: Partial<Outcome>): Metadata {
  return {
    ...(errorCode && { errorCode: errorCode.toLowerCase() }),
    ...(retryable && { retryable }),
    ...(mayStillRun && { computationStopped: 'unknown' }),
    ...(unknownCause && { unknownCause: unknownCause.toLowerCase() }),
  };
}

/** What a task has used so far, as far as its backend has told. */
export function usageOf({ metadata = {} }: { metadata?: Metadata }): Usage {
  const isCount = (entry: [string, unknown]): entry is [string, number] => typeof entry[1] === 'number';
  return Object.fromEntries(Object.entries(isRecord(metadata.usage) ? metadata.usage : {}).filter(isCount));
}
