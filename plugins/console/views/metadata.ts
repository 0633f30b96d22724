import { isRecord, type Task, type TaskState } from '../../../core/index.js';
import type { Workspace } from '../api/index.js';

/** A task that a peer has parked is still working here. */
export const PARKED_STATES: TaskState[] = ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'];

export const stringOf = (value: unknown): string | undefined =>
  typeof value === 'string' ? value : undefined;

export function timeOf(value: unknown): string | undefined {
  const time = Date.parse(stringOf(value) ?? '');
  return Number.isNaN(time) ? undefined : new Date(time).toISOString();
}

/** When a parked task goes on. */
export function resumeAtOf({ status, metadata }: Task): string | undefined {
  return PARKED_STATES.includes(status.state) ? timeOf(metadata.resumeAt) : undefined;
}

export function workspaceOf(task: Task | undefined): Workspace {
  const { workspace, baseRef } = task?.metadata ?? {};
  return {
    repository: isRecord(workspace) ? stringOf(workspace.repository) : undefined,
    base: stringOf(baseRef),
  };
}
