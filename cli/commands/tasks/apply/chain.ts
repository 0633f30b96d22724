import { hasCode } from '../../../../core/control/index.js';
import type { Task } from '../../../../core/index.js';
import type { Connection } from '../../../lookup/connection.js';
import { isPartial } from '../../../output/patch.js';

/** A task and those that it builds on. */
export interface Chain {
  /** Oldest first. */
  tasks: Task[];
  /** Why their patches are not all of the work. */
  gap?: string;
}

export function textIn(values: Record<string, unknown>, key: string): string | undefined {
  const value = values[key];
  return typeof value === 'string' ? value : undefined;
}

export async function chainOf(last: Task, connection: Connection): Promise<Chain> {
  const tasks = [last];
  for (let task = last; ; tasks.unshift(task)) {
    if (isPartial(task)) return { tasks, gap: `the patch of the task ${task.id} leaves changes out` };
    if (task !== last && task.metadata.commit === undefined)
      return { tasks, gap: `the earlier task ${task.id} does not say what it builds on` };
    const id = textIn(task.metadata, 'previousTask');
    if (id === undefined) return { tasks };
    if (tasks.some((later) => later.id === id)) return { tasks, gap: `the task ${id} builds on itself` };
    try {
      task = await connection.getTask(id);
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
      return { tasks, gap: `the earlier task ${id} has been pruned, or is not served at this address` };
    }
  }
}
