import { hash } from 'node:crypto';
import { approvalIn } from '../../adapters/kits/agent/index.js';
import { type Commit, isAsking, isTerminal, outcomeOf, stateName } from '../../core/index.js';

export const EVENTS = ['asked', 'failed', 'parked', 'completed'] as const;
export type EventName = (typeof EVENTS)[number];

/** What has happened to a task. But for `caller`, it holds nothing that a caller or an agent has worded. */
export interface Notice {
  id: string;
  event: EventName;
  time: string;
  taskId: string;
  agent: string;
  caller: string;
  state: string;
  errorCode?: string;
  /** When a parked task goes on. */
  resumeAt?: string;
  /** When the limit ends that has failed the task. */
  resetsAt?: string;
  question?: { messageId: string | undefined; isApproval: boolean; code: string | undefined };
}

function eventOf({ before, after }: Commit): EventName | undefined {
  const { state, message } = after.status;
  if (isTerminal(before.status.state)) return undefined;
  if (state === 'TASK_STATE_COMPLETED') return 'completed';
  if (state === 'TASK_STATE_FAILED' || state === 'TASK_STATE_REJECTED') return 'failed';
  if (isAsking(state)) return message?.messageId === before.status.message?.messageId ? undefined : 'asked';
  return after.parks === 1 && before.parks === 0 ? 'parked' : undefined;
}

// A backend or a peer can set the values that these two are given, so only what has the expected form passes.
const matching = (form: RegExp, text = ''): string | undefined => (form.test(text) ? text : undefined);

function timeIn(value: unknown): string | undefined {
  const time = typeof value === 'string' ? Date.parse(value) : NaN;
  return Number.isNaN(time) ? undefined : new Date(time).toISOString();
}

function detailsOf(event: EventName, { after }: Commit): Partial<Notice> {
  const { status, metadata } = after;
  if (event === 'completed') return {};
  if (event === 'parked') return { resumeAt: timeIn(metadata.resumeAt) };
  if (event === 'failed')
    return {
      errorCode: matching(/^\w{1,60}$/, outcomeOf(after).errorCode),
      resetsAt: timeIn(metadata.resetsAt),
    };
  const approval = approvalIn(status.message);
  return {
    question: {
      messageId: status.message?.messageId,
      isApproval: approval !== undefined,
      code: matching(/^[\da-f]{6}$/, approval?.code),
    },
  };
}

/** What there is to tell of a commit, if anything. */
export function noticeOf(commit: Commit): Notice | undefined {
  const event = eventOf(commit);
  if (!event) return undefined;
  const { taskId, agent, caller } = commit;
  const { state, timestamp, message } = commit.after.status;
  return {
    id: hash('sha256', JSON.stringify([taskId, event, message?.messageId])).slice(0, 32),
    event,
    time: timestamp,
    taskId,
    agent,
    caller,
    state: stateName(state),
    ...detailsOf(event, commit),
  };
}
