import type { ContextKey, ContextRecord, LogEntry, TaskRecord } from '../log/records.js';
import { isTerminal } from '../model/states.js';

/** How many ended tasks are kept at hand for those who wait on them. */
const RECENT = 128;

export interface TaskRow {
  num: number;
  task: TaskRecord;
  /** All its entries, while they are few. */
  log?: LogEntry[];
  logCharacters?: number;
}

const keyOf = ({ caller, agent, contextId }: ContextKey): string => `${agent}\n${contextId}\n${caller}`;
const queues = (task: TaskRecord | undefined): number =>
  Number(task?.status.state === 'TASK_STATE_SUBMITTED');

/** Every task that has not ended, in memory, and the last few that have. */
export class OpenTasks {
  private readonly open = new Map<string, TaskRow>();
  private recent = new Map<string, TaskRow>();
  private older = new Map<string, TaskRow>();
  /** The contexts that have open tasks, with those, oldest first. */
  private readonly byContext = new Map<string, { rows: TaskRow[]; record?: ContextRecord }>();
  private readonly queuedOn = new Map<string, number>();

  row(id: string): TaskRow | undefined {
    return this.open.get(id) ?? this.recent.get(id) ?? this.older.get(id);
  }

  head(key: ContextKey): TaskRecord | undefined {
    return this.byContext.get(keyOf(key))?.rows[0]?.task;
  }

  heads(): TaskRecord[] {
    return [...this.byContext.values()]
      .flatMap(({ rows }) => rows[0] ?? [])
      .sort((a, b) => a.num - b.num)
      .map(({ task }) => task);
  }

  context(key: ContextKey): ContextRecord | undefined {
    return this.byContext.get(keyOf(key))?.record;
  }

  putContext(record: ContextRecord): void {
    const busy = this.byContext.get(keyOf(record));
    if (busy) busy.record = record;
  }

  queued(runsOn: string): number {
    return this.queuedOn.get(runsOn) ?? 0;
  }

  put(num: number, task: TaskRecord): TaskRow {
    const known = this.open.get(task.id);
    this.queuedOn.set(task.runsOn, this.queued(task.runsOn) + queues(task) - queues(known?.task));
    const row = known ?? { num, task, log: undefined, logCharacters: 0 };
    row.task = task;
    const hasEnded = isTerminal(task.status.state);
    if (known && !hasEnded) return row;

    const key = keyOf(task);
    const busy = this.byContext.get(key) ?? { rows: [], record: undefined };
    if (hasEnded) {
      this.open.delete(task.id);
      busy.rows = busy.rows.filter((other) => other !== row);
      if (busy.rows.length === 0) this.byContext.delete(key);
      if (this.recent.size >= RECENT / 2)
        [this.older, this.recent] = [this.recent, new Map<string, TaskRow>()];
      this.recent.set(task.id, row);
    } else {
      this.open.set(task.id, row);
      busy.rows.push(row);
      this.byContext.set(key, busy);
    }
    return row;
  }

  forget(id: string): void {
    this.recent.delete(id);
    this.older.delete(id);
  }
}
