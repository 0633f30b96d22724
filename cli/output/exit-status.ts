import type { TaskState } from '../../core/index.js';

export const EXIT = { ok: 0, failed: 1, noResult: 2, waiting: 3, canceled: 4, lackedInput: 5 };

const BY_STATE: Partial<Record<TaskState, number>> = {
  TASK_STATE_COMPLETED: EXIT.ok,
  TASK_STATE_FAILED: EXIT.failed,
  TASK_STATE_REJECTED: EXIT.failed,
  TASK_STATE_INPUT_REQUIRED: EXIT.waiting,
  TASK_STATE_AUTH_REQUIRED: EXIT.waiting,
  TASK_STATE_CANCELED: EXIT.canceled,
};

export function exitStatusOf(state: TaskState): number {
  return BY_STATE[state] ?? EXIT.noResult;
}
