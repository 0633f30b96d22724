/** How a task's end reads in an editor. */
import type { PromptResponse } from '@agentclientprotocol/sdk';
import { isTerminal, outcomeOf, RouterError, type Task, textOf } from '../../../core/index.js';

/** The router's words before the task's own, for any end but a plain success. */
export function verdictOf(task: Task): string | undefined {
  const { isUnknown, mayStillRun } = outcomeOf(task);
  const { state } = task.status;
  const mayRun = mayStillRun
    ? ' The agent has not confirmed that it has stopped, and may still be at work.'
    : '';
  if (isUnknown) return `The outcome of the task is unknown.${mayRun}`;
  if (state === 'TASK_STATE_COMPLETED')
    return task.metadata.cancelRequested === true
      ? 'The task completed before the cancel reached it.'
      : undefined;
  if (state === 'TASK_STATE_CANCELED') return `The task was canceled.${mayRun}`;
  return `The task ${state === 'TASK_STATE_REJECTED' ? 'was rejected' : 'failed'}.${mayRun}`;
}

/** ACP has no stop reason for a failure, so this throws for one. After `session/cancel` it allows only `cancelled`. */
export function responseOf(task: Task, isCutShort: boolean): PromptResponse {
  const { state, message } = task.status;
  const _meta = { taskId: task.id };
  if (isCutShort || state === 'TASK_STATE_CANCELED') return { stopReason: 'cancelled', _meta };
  const { isUnknown, errorCode = 'task_failed' } = outcomeOf(task);
  if (!isTerminal(state) || (state === 'TASK_STATE_COMPLETED' && !isUnknown))
    return { stopReason: 'end_turn', _meta };

  const code = isUnknown ? 'OUTCOME_UNKNOWN' : errorCode.toUpperCase();
  const cause = textOf(message?.parts).replace(`${code}: `, '');
  throw new RouterError(code, `${cause || (verdictOf(task) ?? '')} (task ${task.id})`);
}
