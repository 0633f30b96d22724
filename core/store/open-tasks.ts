import type { ContextKey, TaskRecord } from '../log/records.js';
import { isTerminal } from '../model/states.js';

/** How many ended tasks are kept at hand for those who wait on them. */
const RECENT = 256;

export interface TaskRow {
  num: number;
  task: TaskRecord;
}

const keyOf = ({ caller, agent, contextId }: ContextKey): string => `${agent}\n${contextId}\n${caller}`;
const queues = (task: TaskRecord | undefined): number =>
  Number(task?.status.state === 'TASK_STATE_SUBMITTED');

/** Every task that has not ended, in memory, and the last few that have. */
export class OpenTasks {
  private readonly open = new Map<string, TaskRow>();
  private recent = new Map<string, TaskRow>();
  private older = new Map<string, TaskRow>();
  /** Each context's rows, oldest first. */
  private readonly byContext = new Map<string, Set<TaskRow>>();
  private readonly queuedOn = new Map<string, number>();

  row(id: string): TaskRow | undefined {
    return this.open.get(id) ?? this.recent.get(id) ?? this.older.get(id);
  }

  head(key: ContextKey): TaskRecord | undefined {
    const [first] = this.byContext.get(keyOf(key)) ?? [];
    return first?.task;
  }

  heads(): TaskRecord[] {
    return [...this.byContext.values()]
      .flatMap(([first]) => first ?? [])
      .sort((a, b) => a.num - b.num)
      .map(({ task }) => task);
  }

  queued(runsOn: string): number {
    return this.queuedOn.get(runsOn) ?? 0;
  }

  put(num: number, task: TaskRecord): void {
    const known = this.open.get(task.id);
    this.queuedOn.set(task.runsOn, this.queued(task.runsOn) + queues(task) - queues(known?.task));
    const row = known ?? { num, task };
    row.task = task;
    const hasEnded = isTerminal(task.status.state);
    if (known && !hasEnded) return;

    const key = keyOf(task);
    const rows = this.byContext.get(key) ?? new Set();
    if (hasEnded) {
      this.open.delete(task.id);
      rows.delete(row);
      if (rows.size === 0) this.byContext.delete(key);
      if (this.recent.size >= RECENT / 2)
        [this.older, this.recent] = [this.recent, new Map<string, TaskRow>()];
      this.recent.set(task.id, row);
    } else {
      this.open.set(task.id, row);
      this.byContext.set(key, rows.add(row));
    }
  }

  forget(id: string): void {
    this.recent.delete(id);
    this.older.delete(id);
  }
}
