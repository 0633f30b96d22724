import type { ContextKey, TaskRecord } from '../log/records.js';
import { isTerminal } from '../model/states.js';
import { keyOf } from './keys.js';

export interface TaskRow {
  num: number;
  task: TaskRecord;
}

const queues = (task: TaskRecord | undefined): number =>
  Number(task?.status.state === 'TASK_STATE_SUBMITTED');

/** Every task that has not ended, in memory. */
export class OpenTasks {
  readonly rows = new Map<string, TaskRow>();
  /** The open tasks of each context that has any, oldest first. */
  private readonly byContext = new Map<string, TaskRow[]>();
  private readonly queuedOn = new Map<string, number>();

  head(key: ContextKey): TaskRecord | undefined {
    return this.byContext.get(keyOf(key))?.[0]?.task;
  }

  heads(): TaskRecord[] {
    return [...this.byContext.values()]
      .flatMap((rows) => rows[0] ?? [])
      .sort((a, b) => a.num - b.num)
      .map(({ task }) => task);
  }

  queued(runsOn: string): number {
    return this.queuedOn.get(runsOn) ?? 0;
  }

  put(num: number, task: TaskRecord): void {
    const known = this.rows.get(task.id);
    this.queuedOn.set(task.runsOn, this.queued(task.runsOn) + queues(task) - queues(known?.task));
    const hasEnded = isTerminal(task.status.state);
    if (known && !hasEnded) {
      known.task = task;
      return;
    }

    const key = keyOf(task);
    let line = this.byContext.get(key) ?? [];
    if (hasEnded) {
      this.rows.delete(task.id);
      line = line.filter((row) => row !== known);
    } else {
      const row = { num, task };
      this.rows.set(task.id, row);
      line.push(row);
    }
    if (line.length > 0) this.byContext.set(key, line);
    else this.byContext.delete(key);
  }
}
