export const TASK_STATES = [
  'TASK_STATE_SUBMITTED',
  'TASK_STATE_WORKING',
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_INPUT_REQUIRED',
  'TASK_STATE_REJECTED',
  'TASK_STATE_AUTH_REQUIRED',
] as const;
type TaskState = (typeof TASK_STATES)[number];

export const TERMINAL_STATES = [
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_REJECTED',
] as const;
export type TerminalState = (typeof TERMINAL_STATES)[number];

const ASKING_STATES = ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'] as const;
export type AskingState = (typeof ASKING_STATES)[number];

export function isTerminal(state: TaskState | undefined): state is TerminalState {
  return TERMINAL_STATES.some((terminal) => terminal === state);
}

export function isAsking(state: TaskState | undefined): state is AskingState {
  return ASKING_STATES.some((asking) => asking === state);
}

/** The task has ended or waits for its caller: the point at which a blocking send returns. */
export function isSettled(state: TaskState | undefined): boolean {
  return isTerminal(state) || isAsking(state);
}

/** `TASK_STATE_INPUT_REQUIRED` is `input_required`. */
export function stateName(state: TaskState): string {
  return state.replace('TASK_STATE_', '').toLowerCase();
}
