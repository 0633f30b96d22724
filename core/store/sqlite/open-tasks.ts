import type { TaskRecord } from '../../log/records.js';
import type { ContextKey } from '../../model/context.js';
import { isAsking, isTerminal } from '../../model/states.js';
import { keyOf } from './keys.js';

export interface TaskRow {
  num: number;
  task: TaskRecord;
}

const queues = (task: TaskRecord | undefined): number =>
  Number(task?.status.state === 'TASK_STATE_SUBMITTED');

const waits = (task: TaskRecord | undefined): number => Number(isAsking(task?.status.state));

/** Every task that has not ended, in memory. */
export class OpenTasks {
  readonly rows = new Map<string, TaskRow>();
  /** The open tasks of each context that has any, oldest first. */
  private readonly byContext = new Map<string, TaskRow[]>();
  private readonly counts = new Map<string, { queued: number; waiting: number }>();

  head(key: ContextKey): TaskRecord | undefined {
    return this.byContext.get(keyOf(key))?.[0]?.task;
  }

  heads(): TaskRecord[] {
    return [...this.byContext.values()]
      .flatMap((rows) => rows[0] ?? [])
      .sort((a, b) => a.num - b.num)
      .map(({ task }) => task);
  }

  countsOn(runsOn: string): { queued: number; waiting: number } {
    const counts = this.counts.get(runsOn) ?? { queued: 0, waiting: 0 };
    this.counts.set(runsOn, counts);
    return counts;
  }

  put(num: number, task: TaskRecord): void {
    const known = this.rows.get(task.id);
    const counts = this.countsOn(task.runsOn);
    counts.queued += queues(task) - queues(known?.task);
    counts.waiting += waits(task) - waits(known?.task);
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
