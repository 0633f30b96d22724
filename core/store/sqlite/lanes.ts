import type { TaskRecord } from '../../log/records.js';
import type { TaskState } from '../../model/wire.js';
import type { Statements } from './statements.js';
import type { TaskFilter } from '../contract.js';

export interface Lane {
  lane: number;
  caller: string;
  agent: string;
  state: TaskState;
  tasks: number;
}

const keyOf = (caller: string, agent: string, state: string): string => `${state} ${agent} ${caller}`;

/** The `lanes` table. Its counts change in memory, and are written by `flush`. */
export class Lanes {
  private readonly all = new Map<string, Lane>();
  private readonly changed = new Set<Lane>();

  constructor(private readonly sql: Statements) {
    const rows = sql.rows<[number, string, string, TaskState, number]>(
      'SELECT lane, caller, agent, state, tasks FROM lanes',
    );
    for (const [lane, caller, agent, state, tasks] of rows)
      this.all.set(keyOf(caller, agent, state), { lane, caller, agent, state, tasks });
  }

  /** Those that hold a task. */
  matching({ caller, agent, state }: TaskFilter): Lane[] {
    const fits = (lane: Lane): boolean =>
      lane.caller === (caller ?? lane.caller) &&
      lane.agent === (agent ?? lane.agent) &&
      lane.state === (state ?? lane.state);
    return [...this.all.values()].filter((lane) => lane.tasks > 0 && fits(lane));
  }

  of({ caller, agent, status: { state } }: TaskRecord): Lane {
    let lane = this.all.get(keyOf(caller, agent, state));
    if (!lane) {
      lane = { lane: this.all.size + 1, caller, agent, state, tasks: 0 };
      this.all.set(keyOf(caller, agent, state), lane);
    }
    return lane;
  }

  count(lane: Lane, change: number): void {
    lane.tasks += change;
    this.changed.add(lane);
  }

  flush(): void {
    for (const { lane, caller, agent, state, tasks } of this.changed)
      this.sql.run('INSERT OR REPLACE INTO lanes VALUES (?, ?, ?, ?, ?)', lane, caller, agent, state, tasks);
    this.changed.clear();
  }
}
