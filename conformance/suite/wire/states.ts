import { textAt } from './json.js';

const TERMINAL = ['COMPLETED', 'FAILED', 'CANCELED', 'REJECTED'].map((name) => `TASK_STATE_${name}`);
const INTERRUPTED = ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'];

export const STATES = ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING', ...INTERRUPTED, ...TERMINAL];

export const isTerminal = (state: string): boolean => TERMINAL.includes(state);
export const isSettled = (state: string): boolean => isTerminal(state) || INTERRUPTED.includes(state);

export const stateOf = (task: unknown): string => textAt(task, 'status.state');

/** The state that a stream's event reports; empty for an artifact or a message. */
export function stateIn(event: unknown): string {
  return textAt(event, 'task.status.state') || textAt(event, 'statusUpdate.status.state');
}

export const lastStateIn = (events: unknown[]): string => events.map(stateIn).findLast(Boolean) ?? '';
