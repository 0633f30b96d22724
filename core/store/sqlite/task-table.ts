import type { LogEntry, TaskRecord } from '../../log/records.js';
import { isTerminal } from '../../model/states.js';
import { type EntryRow, joined, pageOf, RowParser } from '../entry-rows.js';
import { changesWords } from '../search/words.js';
import { Lanes } from './lanes.js';
import { OpenTasks, type TaskRow } from './open-tasks.js';
import type { Statements } from './statements.js';
import { MAX_LISTING_BYTES, type TaskCursor, type TaskFilter } from '../contract.js';

const OF_TASK = 'place > (@num << 28) + @seq AND place < (@num + 1) << 28';
const IN_LANE = 'tasks WHERE lane = @lane AND status_time >= @since';
/** One pass over a context's tasks serves all of the lanes. */
const IN_CONTEXT = `tasks INDEXED BY tasks_by_context WHERE context_id = @contextId
  AND lane IN (SELECT value FROM json_each(@lanes)) AND status_time >= @since`;
const MATCHING = "AND num >= @first AND substr(@flags, num - @first + 1, 1) = x'01'";
const NEWEST_FIRST =
  'AND (status_time, num) < (@time, @num) ORDER BY status_time DESC, num DESC LIMIT @limit';
const EVER = Number.MAX_SAFE_INTEGER;

/** The tasks that a search has found: a byte for each `num` from `first`, which SQL can test as quickly as code. */
export interface Matches {
  first: number;
  flags: Buffer;
}

interface Pending extends TaskRow {
  /** The task as the table has it. */
  inTable: TaskRecord | undefined;
  /** Its entries since then. */
  rows: EntryRow[];
}

/** A task's place in the listing order, and the task if it is in memory. */
type Place = [time: number, num: number, task?: TaskRecord];

const newestFirst = ([timeA, numA]: Place, [timeB, numB]: Place): number => timeB - timeA || numB - numA;
const timeOf = (task: TaskRecord): number => Date.parse(task.status.timestamp);
const isUnindexed = ({ rows }: Pending): boolean => rows.some(({ entries }) => changesWords(entries));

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
  private readonly pending = new Map<string, Pending>();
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

  numOf(id: string): number | undefined {
    return (
      this.pending.get(id)?.num ?? this.sql.rows<[number]>('SELECT num FROM tasks WHERE id = ?', id)[0]?.[0]
    );
  }

  /** The tasks whose words have changed since the last checkpoint. */
  unindexedInJournal(): string[] {
    return [...this.pending.values()].filter(isUnindexed).map(({ task }) => task.id);
  }

  ids(first: string, last: string, limit: number): string[] {
    const sql = 'SELECT id FROM tasks WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?';
    const filed = this.sql.rows<[string]>(sql, first, last, limit).flat();
    const pending = [...this.pending.keys()].filter((id) => id >= first && id <= last);
    return [...new Set([...filed, ...pending])].sort().slice(0, limit);
  }

  /** Each lane is in order already, so a page is the best of each lane's first few and of the pending. */
  list(filter: TaskFilter, limit: number, after?: TaskCursor, matches?: Matches): TaskRecord[] {
    const [time, num] = after ? [after.time, this.numOf(after.id) ?? 0] : [EVER, 0];
    const pending = this.pendingAmong(matches);
    const outdated = new Set(pending.filter(({ inTable }) => fits(inTable, filter)).map((row) => row.num));
    const wanted = limit + outdated.size;
    let newest: Place[] = [];
    let { since = -EVER } = filter;
    for (const [source, values] of this.sourcesOf(filter, matches)) {
      const sql = `SELECT status_time, num FROM ${source} ${NEWEST_FIRST}`;
      const found = this.sql.rows<Place>(sql, { ...values, since, time, num, limit: wanted });
      if (found.length > 0) newest = [...newest, ...found].sort(newestFirst).slice(0, wanted);
      // Once the page is full, a further lane can add only what is no older than its last task.
      since = newest[wanted - 1]?.[0] ?? since;
    }
    const fromTable = newest.filter(([, at]) => !outdated.has(at));
    const fromMemory = pending
      .filter(({ task }) => fits(task, filter))
      .map((row): Place => [timeOf(row.task), row.num, row.task])
      .filter((place) => newestFirst([time, num], place) < 0);
    return [...this.tasksAt([...fromTable, ...fromMemory].sort(newestFirst).slice(0, limit))];
  }

  count(filter: TaskFilter, matches?: Matches): number {
    const { contextId, since = -EVER } = filter;
    const isWhole = contextId === undefined && filter.since === undefined && !matches;
    let count = 0;
    if (isWhole) for (const { tasks } of this.lanes.matching(filter)) count += tasks;
    else
      for (const [source, values] of this.sourcesOf(filter, matches))
        count += this.sql.number(`SELECT count(*) FROM ${source}`, { ...values, since });
    for (const { task, inTable } of this.pendingAmong(matches))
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
    const pending = this.pending.get(task.id) ?? { num, task, inTable: before?.task, rows: [] };
    pending.task = task;
    for (const row of rows) pending.rows.push(row);
    this.pending.set(task.id, pending);
    this.open.put(num, task);
  }

  checkpoint(): void {
    for (const pending of this.pending.values()) {
      const { num, task, inTable, rows } = pending;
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
      if (isUnindexed(pending)) this.sql.run('INSERT OR REPLACE INTO unindexed VALUES (?, ?)', num, task.seq);
    }
    this.pending.clear();
    this.lanes.flush();
  }

  /** Removes some of the tasks in the table that ended before this time, and returns their ids. */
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
        this.sql.run('DELETE FROM unindexed WHERE num = ?', num);
        this.sql.run('DELETE FROM search WHERE rowid = ?', BigInt(num));
        this.lanes.count(lane, -1);
        ids.push(id);
      }
    }
    this.lanes.flush();
    return ids;
  }

  /** The queries that together find a filter's filed tasks. */
  private sourcesOf(filter: TaskFilter, matches?: Matches): [source: string, values: object][] {
    const { contextId } = filter;
    const lanes = this.lanes.matching(filter).map(({ lane }) => lane);
    const matching = matches ? MATCHING : '';
    return contextId === undefined
      ? lanes.map((lane) => [`${IN_LANE} ${matching}`, { lane, ...matches }])
      : [[`${IN_CONTEXT} ${matching}`, { contextId, lanes: JSON.stringify(lanes), ...matches }]];
  }

  private pendingAmong(matches: Matches | undefined): Pending[] {
    return [...this.pending.values()].filter(({ num }) => !matches || matches.flags[num - matches.first]);
  }

  private row(id: string): TaskRow | undefined {
    const known = this.pending.get(id) ?? this.open.rows.get(id);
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
    const { inTable, rows } = this.pending.get(task.id) ?? { inTable: task, rows: [] };
    if (inTable && inTable.seq > seq) {
      const sql = `SELECT entries FROM entries WHERE ${OF_TASK} ORDER BY place`;
      for (const [json] of this.sql.iterate<[string]>(sql, { num, seq }))
        yield { json, entries: this.parser.entriesOf(num, json) };
    }
    yield* rows.slice(rows.findLastIndex((row) => row.seq <= seq) + 1);
  }
}
