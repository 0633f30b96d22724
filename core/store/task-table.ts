import type { LogEntry, TaskRecord } from '../log/records.js';
import type { Step } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import { Lanes } from './lanes.js';
import { OpenTasks, type TaskRow } from './open-tasks.js';
import { PAGE_CHARACTERS, rowsOf } from './entry-rows.js';
import type { Statements } from './statements.js';
import type { TaskCursor, TaskFilter } from './store.js';

const OF_TASK = 'place > (@num << 28) + @seq AND place < (@num + 1) << 28';
const IN_LANE = 'lane = @lane AND status_time >= @since';
const IN_CONTEXT = `tasks INDEXED BY tasks_by_context WHERE context_id = @contextId AND ${IN_LANE}`;
const NEWEST_FIRST =
  'AND (status_time, num) < (@time, @num) ORDER BY status_time DESC, num DESC LIMIT @limit';
const EVER = Number.MAX_SAFE_INTEGER;
const KEPT_CHARACTERS = 8 * 1024;

const sourceOf = ({ contextId }: TaskFilter): string =>
  contextId === undefined ? `tasks WHERE ${IN_LANE}` : IN_CONTEXT;

/** Tasks and their entries. What it keeps in memory follows its writes, so it is made anew when a transaction fails. */
export class TaskTable {
  readonly open = new OpenTasks();
  readonly lanes: Lanes;

  constructor(private readonly sql: Statements) {
    this.lanes = new Lanes(sql);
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

  /** Each lane is in order already, so a page is the best of each lane's first few. */
  list(filter: TaskFilter, limit: number, after?: TaskCursor): TaskRecord[] {
    const { contextId, since = -EVER } = filter;
    const from = after ? { time: after.time, num: this.row(after.id)?.num ?? 0 } : { time: EVER, num: 0 };
    const sql = `SELECT status_time, num FROM ${sourceOf(filter)} ${NEWEST_FIRST}`;
    return this.lanes
      .matching(filter)
      .flatMap(({ lane }) => this.sql.rows<[number, number]>(sql, { lane, contextId, since, limit, ...from }))
      .sort(([timeA, numA], [timeB, numB]) => timeB - timeA || numB - numA)
      .slice(0, limit)
      .flatMap(([, num]) => this.sql.parsed<TaskRecord>('SELECT record FROM tasks WHERE num = ?', num));
  }

  count(filter: TaskFilter): number {
    const { contextId, since = -EVER } = filter;
    const isWhole = contextId === undefined && filter.since === undefined;
    const sql = `SELECT count(*) FROM ${sourceOf(filter)}`;
    return this.lanes
      .matching(filter)
      .reduce(
        (sum, { lane, tasks }) =>
          sum + (isWhole ? tasks : (this.sql.rows<[number]>(sql, { lane, contextId, since })[0]?.[0] ?? 0)),
        0,
      );
  }

  entries(taskId: string, seq: number, limit = Infinity): LogEntry[] {
    const row = this.row(taskId);
    const page: LogEntry[] = [];
    if (!row || row.task.seq <= seq) return page;
    if (row.log) return row.log.slice(seq, seq + limit);
    let characters = 0;
    for (const [json] of this.sql.iterate<[string]>(
      `SELECT entries FROM entries WHERE ${OF_TASK} ORDER BY place`,
      { num: row.num, seq },
    )) {
      for (const entry of JSON.parse(json) as LogEntry[])
        if (entry.seq > seq && page.length < limit) page.push(entry);
      characters += json.length;
      if (characters >= PAGE_CHARACTERS || page.length >= limit) break;
    }
    return page;
  }

  write({ task, entries }: Step): void {
    // All is serialised before the first write, so that a value JSON cannot hold leaves nothing behind.
    const [rows, record] = [rowsOf(entries), JSON.stringify(task)];
    const before = this.open.row(task.id);
    const lane = this.lanes.of(task);
    const time = Date.parse(task.status.timestamp);
    let num = before?.num;
    if (!before) {
      num = this.sql.run(
        'INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?)',
        task.id,
        task.contextId,
        lane.lane,
        time,
        record,
      ).lastInsertRowid as number;
    } else if (before.task.status === task.status) {
      // Naming an indexed column rewrites its index.
      this.sql.run('UPDATE tasks SET record = ? WHERE num = ?', record, num);
    } else {
      this.sql.run(
        'UPDATE tasks SET lane = ?, status_time = ?, record = ? WHERE num = ?',
        lane.lane,
        time,
        record,
        num,
      );
    }
    for (const [seq, json] of rows)
      this.sql.run('INSERT INTO entries VALUES ((? << 28) + ?, ?)', num, seq, json);
    if (before) this.lanes.count(this.lanes.of(before.task), -1);
    this.lanes.count(lane, 1);

    const row = this.open.put(num ?? 0, task);
    row.logCharacters = rows.reduce((sum, [, json]) => sum + json.length, row.logCharacters ?? 0);
    const earlier = before ? row.log : [];
    row.log = row.logCharacters > KEPT_CHARACTERS ? undefined : earlier?.concat(entries);
  }

  /** Removes some of the tasks that ended before this time, and returns their ids. */
  prune(before: number, limit: number): string[] {
    const ids: string[] = [];
    for (const lane of this.lanes.matching({}).filter(({ state }) => isTerminal(state))) {
      const oldest = 'SELECT num, id FROM tasks WHERE lane = ? AND status_time < ? LIMIT ?';
      for (const [num, id] of this.sql.rows<[number, string]>(
        oldest,
        lane.lane,
        before,
        limit - ids.length,
      )) {
        this.sql.run('DELETE FROM tasks WHERE num = ?', num);
        this.sql.run(`DELETE FROM entries WHERE ${OF_TASK}`, { num, seq: 0 });
        this.lanes.count(lane, -1);
        this.open.forget(id);
        ids.push(id);
      }
    }
    return ids;
  }

  private row(id: string): TaskRow | undefined {
    const known = this.open.row(id);
    if (known) return known;
    const [found] = this.sql.rows<[number, string]>('SELECT num, record FROM tasks WHERE id = ?', id);
    return found && { num: found[0], task: JSON.parse(found[1]) as TaskRecord };
  }
}
