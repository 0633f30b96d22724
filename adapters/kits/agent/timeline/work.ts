import type { Activities } from '../../../../core/index.js';
import type { ApprovalStep, Work, WorkState } from './steps.js';

export type WorkActivity = Activities['command' | 'fileChange' | 'toolCall'];

/** What is known of some work besides its newest activity. */
export interface Circumstances {
  approval?: ApprovalStep['state'];
  /** Its approval is asked for after another request. */
  isQueued?: boolean;
  /** Its turn is over, or nobody follows it any more. */
  isInterrupted?: boolean;
  round?: number;
}

const BY_APPROVAL: Record<ApprovalStep['state'], WorkState | undefined> = {
  pending: 'waiting',
  granted: undefined,
  refused: 'denied',
  expired: 'unapproved',
  withdrawn: 'unapproved',
  lapsed: 'lapsed',
};

/**
 * Agents report work as running before they ask to run it, and some report refused work as failed. So its approval
 * outranks what they say, unless they say that it has run.
 */
function stateOf(activity: WorkActivity, { approval, isQueued, isInterrupted }: Circumstances): WorkState {
  const { state } = activity;
  const hasExited = activity.kind === 'command' && activity.exitCode !== undefined;
  if (state === 'completed' || (state === 'failed' && (hasExited || approval === 'pending'))) return state;
  const decided = approval && BY_APPROVAL[approval];
  if (state === 'declined') return decided === undefined || decided === 'waiting' ? 'denied' : decided;
  if (decided || state !== 'running') return decided ?? state;
  if (isInterrupted) return 'unknown';
  return isQueued ? 'waiting' : 'running';
}

export function workOf(activity: WorkActivity, circumstances: Circumstances = {}): Work {
  const state = stateOf(activity, circumstances);
  if (activity.kind === 'fileChange') return { kind: 'fileChange', state, paths: activity.paths };
  if (activity.kind === 'toolCall') return { kind: 'toolCall', state, name: activity.name };
  const { command, output, purpose } = activity;
  const exitCode = state === 'completed' || state === 'failed' ? activity.exitCode : undefined;
  return { kind: 'command', state, command, exitCode, output, purpose, round: circumstances.round };
}
