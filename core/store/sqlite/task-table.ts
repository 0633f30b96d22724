import type { LogEntry, TaskRecord } from '../../log/records.js';
import { isTerminal } from '../../model/states.js';
import { type EntryRow, joined, pageOf, RowParser } from '../entry-rows.js';
import { Lanes } from './lanes.js';
import { OpenTasks, type TaskRow } from './open-tasks.js';
import type { Statements } from './statements.js';
import { MAX_LISTING_BYTES, type TaskCursor, type TaskFilter } from '../contract.js';

const OF_TASK = 'place > (@num << 28) + @seq AND place < (@num + 1) << 28';
const IN_LANE = 'lane = @lane AND status_time >= @since';
const IN_CONTEXT = `tasks INDEXED BY tasks_by_context WHERE context_id = @contextId AND ${IN_LANE}`;
const NEWEST_FIRST =
  'AND (status_time, num) < (@time, @num) ORDER BY status_time DESC, num DESC LIMIT @limit';
const EVER = Number.MAX_SAFE_INTEGER;

interface Unfiled extends TaskRow {
  /** The task as the table has it. */
  inTable: TaskRecord | undefined;
  /** Its entries since then. */
  rows: EntryRow[];
}

/** A task's place in the listing order, and the task if it is in memory. */
type Place = [time: number, num: number, task?: TaskRecord];

const newestFirst = ([timeA, numA]: Place, [timeB, numB]: Place): number => timeB - timeA || numB - numA;
const timeOf = (task: TaskRecord): number => Date.parse(task.status.timestamp);
const sourceOf = ({ contextId }: TaskFilter): string =>
  contextId === undefined ? `tasks WHERE ${IN_LANE}` : IN_CONTEXT;

function fits(task: TaskRecord | undefined, { caller, agent, contextId, state, since }: TaskFilter): boolean {
  if (!task) return false;
  return (
    task.caller === (caller ?? task.caller) &&
    task.agent === (agent ?? task.agent) &&
    task.contextId === (contextId ?? task.contextId) &&
    task.status.state === (state ?? task.status.state) &&
    (since === undefined || timeOf(task) >= since)
  );
}

/** Tasks and their entries. */
export class TaskTable {
  readonly open = new OpenTasks();
  private readonly unfiled = new Map<string, Unfiled>();
  private readonly parser = new RowParser();
  private readonly lanes: Lanes;
  private lastNum: number;

  constructor(private readonly sql: Statements) {
    this.lanes = new Lanes(sql);
    this.lastNum = sql.number('SELECT max(num) FROM tasks');
    const lanes = this.lanes.matching({}).filter(({ state }) => !isTerminal(state));
    const rows = lanes.flatMap(({ lane }) =>
      sql.rows<[number, string]>('SELECT num, record FROM tasks WHERE lane = ?', lane),
    );
    for (const [num, record] of rows.sort(([a], [b]) => a - b))
      this.open.put(num, JSON.parse(record) as TaskRecord);
  }

  task(id: string): TaskRecord | undefined {
    return this.row(id)?.task;
  }

  /** Each lane is in order already, so a page is the best of each lane's first few and of the unfiled. */
  list(filter: TaskFilter, limit: number, after?: TaskCursor): TaskRecord[] {
    const { contextId, since = -EVER } = filter;
    const [time, num] = after ? [after.time, this.row(after.id)?.num ?? 0] : [EVER, 0];
    const unfiled = [...this.unfiled.values()];
    const outdated = new Set(unfiled.filter(({ inTable }) => fits(inTable, filter)).map((row) => row.num));
    const sql = `SELECT status_time, num FROM ${sourceOf(filter)} ${NEWEST_FIRST}`;
    const values = { contextId, since, time, num, limit: limit + outdated.size };
    const fromTable = this.lanes
      .matching(filter)
      .flatMap(({ lane }) => this.sql.rows<Place>(sql, { lane, ...values }))
      .filter(([, at]) => !outdated.has(at));
    const fromMemory = unfiled
      .filter(({ task }) => fits(task, filter))
      .map((row): Place => [timeOf(row.task), row.num, row.task])
      .filter((place) => newestFirst([time, num], place) < 0);
    return [...this.tasksAt([...fromTable, ...fromMemory].sort(newestFirst).slice(0, limit))];
  }

  count(filter: TaskFilter): number {
    const { contextId, since = -EVER } = filter;
    const isWhole = contextId === undefined && filter.since === undefined;
    const sql = `SELECT count(*) FROM ${sourceOf(filter)}`;
    let count = 0;
    for (const { lane, tasks } of this.lanes.matching(filter))
      count += isWhole ? tasks : this.sql.number(sql, { lane, contextId, since });
    for (const { task, inTable } of this.unfiled.values())
      count += Number(fits(task, filter)) - Number(fits(inTable, filter));
    return count;
  }

  entries(taskId: string, seq: number, limit = Infinity): LogEntry[] {
    const row = this.row(taskId);
    return row && row.task.seq > seq ? pageOf(this.rowsAfter(row, seq), seq, limit) : [];
  }

  /** Takes a new or open task as it is after these entries. */
  put(task: TaskRecord, rows: EntryRow[]): void {
    const before = this.open.rows.get(task.id);
    const num = before?.num ?? ++this.lastNum;
    const unfiled = this.unfiled.get(task.id) ?? { num, task, inTable: before?.task, rows: [] };
    unfiled.task = task;
    for (const row of rows) unfiled.rows.push(row);
    this.unfiled.set(task.id, unfiled);
    this.open.put(num, task);
  }

  file(): void {
    for (const { num, task, inTable, rows } of this.unfiled.values()) {
      const lane = this.lanes.of(task);
      const values = [lane.lane, timeOf(task), JSON.stringify(task)];
      if (inTable) {
        this.sql.run('UPDATE tasks SET lane = ?, status_time = ?, record = ? WHERE num = ?', ...values, num);
        this.lanes.count(this.lanes.of(inTable), -1);
      } else {
        this.sql.run('INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?)', num, task.id, task.contextId, ...values);
      }
      this.lanes.count(lane, 1);
      for (const { seq, json } of joined(rows))
        this.sql.run('INSERT INTO entries VALUES ((? << 28) + ?, ?)', num, seq, json);
    }
    this.unfiled.clear();
    this.lanes.flush();
  }

  /** Removes some of the filed tasks that ended before this time, and returns their ids. */
  prune(before: number, limit: number): string[] {
    const oldest = 'SELECT num, id FROM tasks WHERE lane = ? AND status_time < ? LIMIT ?';
    const ids: string[] = [];
    for (const lane of this.lanes.matching({}).filter(({ state }) => isTerminal(state))) {
      for (const [num, id] of this.sql.rows<[number, string]>(
        oldest,
        lane.lane,
        before,
        limit - ids.length,
      )) {
        this.sql.run('DELETE FROM tasks WHERE num = ?', num);
        this.sql.run(`DELETE FROM entries WHERE ${OF_TASK}`, { num, seq: 0 });
        this.lanes.count(lane, -1);
        ids.push(id);
      }
    }
    this.lanes.flush();
    return ids;
  }

  private row(id: string): TaskRow | undefined {
    const known = this.unfiled.get(id) ?? this.open.rows.get(id);
    if (known) return known;
    const [found] = this.sql.rows<[number, string]>('SELECT num, record FROM tasks WHERE id = ?', id);
    return found && { num: found[0], task: JSON.parse(found[1]) as TaskRecord };
  }

  private *tasksAt(places: Place[]): Generator<TaskRecord> {
    let characters = 0;
    for (const [, num, task] of places) {
      if (characters >= MAX_LISTING_BYTES) return;
      if (task) yield task;
      else {
        for (const [json] of this.sql.rows<[string]>('SELECT record FROM tasks WHERE num = ?', num)) {
          characters += json.length;
          yield JSON.parse(json) as TaskRecord;
        }
      }
    }
  }

  private *rowsAfter({ num, task }: TaskRow, seq: number): Generator<Omit<EntryRow, 'seq'>> {
    const { inTable, rows } = this.unfiled.get(task.id) ?? { inTable: task, rows: [] };
    if (inTable && inTable.seq > seq) {
      const sql = `SELECT entries FROM entries WHERE ${OF_TASK} ORDER BY place`;
      for (const [json] of this.sql.iterate<[string]>(sql, { num, seq }))
        yield { json, entries: this.parser.entriesOf(num, json) };
    }
    yield* rows.slice(rows.findLastIndex((row) => row.seq <= seq) + 1);
  }
}
