import type { StopReason } from '../backend.js';
import { errors, OutcomeUnknown, type RouterError } from '../errors.js';
import type { Command } from '../log/state-machine.js';
import type { Metadata } from '../model/wire.js';

export type End = Extract<Command, { type: 'end' }>;

/** How a call of `run` or `recover` finished. With neither field, it returned. */
export interface Result {
  /** The terminal status that it yielded. */
  end?: End;
  error?: RouterError;
}

export interface Circumstances {
  /** Why the turn was told to stop, if it was. */
  stop: StopReason | undefined;
  /** The turn began under a router that has since stopped. */
  restarted: boolean;
  /** A question is open, or its answer has not reached the backend. */
  waiting: boolean;
  deadlineSeconds: number;
}

export function doubtMetadata({ code }: RouterError): Metadata {
  return { bridgeState: 'outcome_unknown', unknownCause: code.toLowerCase() };
}

export function failure(error: RouterError): End {
  const metadata = {
    errorCode: error.code.toLowerCase(),
    ...(error.retryable && { retryable: true }),
    ...(error instanceof OutcomeUnknown && doubtMetadata(error.doubt)),
  };
  return { type: 'end', state: 'TASK_STATE_FAILED', parts: [{ text: String(error) }], metadata };
}

function canceled(stopped: boolean): End {
  const end = { type: 'end', state: 'TASK_STATE_CANCELED' } as const;
  if (stopped) return { ...end, parts: [{ text: 'The task was canceled.' }] };
  const text = 'The task was canceled, but the agent did not confirm it. Its work may still be running.';
  return { ...end, parts: [{ text }], metadata: { computationStopped: 'unknown' } };
}

/** What to record at the end of a turn. Nothing means that the next router takes the task as it stands. */
export function conclude({ end, error }: Result, circumstances: Circumstances): Command | undefined {
  const { stop, restarted, waiting, deadlineSeconds } = circumstances;
  const stopped = error?.outcome !== 'unknown' && end?.metadata?.computationStopped !== 'unknown';
  if (end && !(stop === 'deadline' && end.state === 'TASK_STATE_CANCELED')) return end;
  if (stop === 'cancel') return canceled(stopped);
  if (stop === 'deadline') return failure(errors.turnDeadline(deadlineSeconds, stopped));
  if (stop === 'shutdown' && (waiting || !error || !stopped)) return undefined;
  if (!error) return { type: 'end', state: 'TASK_STATE_COMPLETED' };
  if (error.outcome === 'not-started' && (restarted || stop === 'shutdown')) return { type: 'requeue' };
  return failure(stopped ? error : errors.outcomeUnknown(error));
}
