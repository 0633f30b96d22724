import type { StopReason } from '../backend.js';
import { errors, OutcomeUnknown, type RouterError } from '../errors.js';
import type { TaskRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import type { Metadata } from '../model/wire.js';

export type End = Extract<Command, { type: 'end' }>;

/** How a backend's part in a turn finished. */
export type Result =
  /** It yielded a terminal status. */
  | { kind: 'ended'; end: End }
  /** It returned before any stop. */
  | { kind: 'finished' }
  /** It was told to stop, and did. */
  | { kind: 'stopped' }
  | { kind: 'failed'; error: RouterError };

/** How far a task's work has got, outside of any live turn. */
export type Stage = 'not begun' | 'waiting' | 'running';

export function stageOf({ status, attempt }: TaskRecord): Stage {
  if (status.state === 'TASK_STATE_WORKING') return 'running';
  return status.state === 'TASK_STATE_SUBMITTED' && attempt.number === 1 ? 'not begun' : 'waiting';
}

export function failedWith(
  result: Result,
  outcome: RouterError['outcome'],
): result is Extract<Result, { kind: 'failed' }> {
  return result.kind === 'failed' && result.error.outcome === outcome;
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

function isStopped(result: Result): boolean {
  return result.kind === 'ended'
    ? result.end.metadata?.computationStopped !== 'unknown'
    : !failedWith(result, 'unknown');
}

function canceled(result: Result): End {
  const saying = (text: string): End => ({ type: 'end', state: 'TASK_STATE_CANCELED', parts: [{ text }] });
  if (isStopped(result)) return saying('The task was canceled.');
  const text = 'The task was canceled, but the agent did not confirm it. Its work may still be running.';
  return {
    ...saying(text),
    metadata: {
      computationStopped: 'unknown',
      unknownCause: result.kind === 'failed' ? result.error.code.toLowerCase() : undefined,
    },
  };
}

/** The end of a turn that the router has stopped, over a bad event, a failing hook or a caller that was removed. */
export function faulted(fault: RouterError, result: Result): End {
  const end = failure(fault);
  return {
    ...end,
    state: fault.code === 'CALLER_REMOVED' ? 'TASK_STATE_REJECTED' : end.state,
    metadata: { ...end.metadata, ...(!isStopped(result) && { computationStopped: 'unknown' }) },
  };
}

/** What to record at the end of a turn. Nothing means that the next router takes the task as it stands. */
export function conclude(result: Result, circumstances: Circumstances): Command | undefined {
  const { stop, restarted, waiting, deadlineSeconds } = circumstances;
  const wasCutOff =
    stop === 'deadline' && result.kind === 'ended' && result.end.state === 'TASK_STATE_CANCELED';
  if (result.kind === 'ended' && !wasCutOff) return result.end;
  if (stop === 'cancel') return canceled(result);
  if (stop === 'deadline') return failure(errors.turnDeadline(deadlineSeconds, isStopped(result)));
  if (result.kind === 'finished') return { type: 'end', state: 'TASK_STATE_COMPLETED' };
  if (result.kind !== 'failed') return undefined;

  const { error } = result;
  if (stop === 'shutdown' && (waiting || error.outcome === 'unknown')) return undefined;
  if (error.outcome === 'not-started' && (restarted || stop === 'shutdown')) return { type: 'requeue' };
  return failure(error.outcome === 'unknown' ? errors.outcomeUnknown(error) : error);
}
