import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { errors, type RouterError } from '../errors.js';
import type { ContextKey, ContextRecord } from '../log/records.js';
import { isDamage } from './database.js';
import { GroupCommit } from './group-commit.js';
import { KeyedTables } from './keyed-tables.js';
import { PrivatePrompts } from './private-prompts.js';
import { Statements } from './statements.js';
import type { AdmissionFacts, AdmissionQuery, Change, Store } from './store.js';
import { TaskTable } from './task-table.js';
import { Watchers } from './watchers.js';

/** The default store: one SQLite database, written by this process alone. */
export function sqliteStore(database: Database.Database): Store {
  const sql = new Statements(database);
  const keyed = new KeyedTables(sql);
  const prompts = new PrivatePrompts(join(dirname(database.name), 'prompts'));
  const watchers = new Watchers();
  let table: TaskTable | undefined;
  const tasks = (): TaskTable => (table ??= new TaskTable(sql));
  /** Once set, nothing more is written. */
  let damage: RouterError | undefined;

  function explain(error: unknown): RouterError {
    if (!database.open) return errors.routerStopping();
    if (isDamage(error)) damage ??= errors.storeDamaged(error);
    return damage ?? errors.storeUnavailable(error);
  }

  const commits = new GroupCommit(database, {
    ending: () => table?.lanes.flush(),
    failed(error) {
      table = undefined;
      return explain(error);
    },
  });
  const write: GroupCommit['write'] = (work, committed) =>
    damage ? Promise.reject(damage) : commits.write(work, committed);

  function read<T>(query: () => T): Promise<T> {
    try {
      return database.open ? Promise.resolve(query()) : Promise.reject(errors.routerStopping());
    } catch (error) {
      return Promise.reject(
        error instanceof Database.SqliteError || error instanceof SyntaxError
          ? explain(error)
          : (error as Error),
      );
    }
  }

  const contextOf = (key: ContextKey): ContextRecord | undefined =>
    tasks().open.context(key) ?? keyed.context(key);

  function storeContext(context: ContextRecord): ContextRecord {
    keyed.writeContext(context);
    tasks().open.putContext(context);
    return context;
  }

  function store(change: Change, isNewContext = false): Change {
    const { task, entries, context, receipt, privateParts } = change;
    if (privateParts) prompts.keep(task, privateParts);
    if (entries.length > 0) tasks().write(change);
    if (receipt) keyed.writeReceipt(task, receipt);
    if (context) storeContext((isNewContext ? context : { ...contextOf(task), ...context }) as ContextRecord);
    return change;
  }

  function committed(change: Change): void {
    prompts.eraseIfBegun(change);
    if (change.entries.length > 0) watchers.wake(change.task.id);
  }

  function repeat(caller: string, agent: string, messageId: string | undefined): AdmissionFacts['repeat'] {
    const receipt = messageId === undefined ? undefined : keyed.receipt(caller, agent, messageId);
    return receipt && { receipt, task: tasks().task(receipt.taskId) };
  }

  function factsFor(query: AdmissionQuery): AdmissionFacts {
    const { caller, agent, messageId, taskId, label } = query;
    const context = contextOf(query);
    return {
      repeat: repeat(caller, agent, messageId),
      context,
      labelled:
        label === undefined
          ? undefined
          : keyed.contexts({ caller, agent, label }, -1).find(({ closedAt }) => !closedAt),
      addressed: taskId === undefined ? tasks().open.head(query) : tasks().task(taskId),
      queued: tasks().open.queued(context?.runsOn ?? query.runsOn),
    };
  }

  if (!database.readonly) prompts.sweep((id) => tasks().task(id));
  return {
    admit: (query, decide) =>
      write(() => {
        const facts = factsFor(query);
        return store(decide(facts), !facts.context);
      }, committed),
    append: (taskId, decide) =>
      write(() => {
        const task = tasks().task(taskId);
        if (!task) throw errors.taskNotFound();
        return store(decide(task));
      }, committed),
    updateContext: (key, decide) =>
      write(() => {
        const found = contextOf(key);
        if (!found) throw errors.contextNotFound();
        return storeContext(decide(found, tasks().open.head(key)));
      }),
    updateRecord: (space, key, decide) =>
      write(() => {
        const value = decide(keyed.record(space, key));
        keyed.writeRecord(space, key, value);
        return value;
      }),
    prune: (before, limit) =>
      write(() => {
        const ids = tasks().prune(before, limit);
        keyed.removeRecordsOf(ids);
        return ids;
      }),

    task: (id) => read(() => tasks().task(id)),
    entries: (taskId, seq, limit) => read(() => tasks().entries(taskId, seq, limit)),
    tasks: (filter, limit, after) => read(() => tasks().list(filter, limit, after)),
    count: (filter) => read(() => tasks().count(filter)),
    repeat: (caller, agent, messageId) => read(() => repeat(caller, agent, messageId)),
    context: (key) => read(() => contextOf(key)),
    contexts: (filter, limit) => read(() => keyed.contexts(filter, limit)),
    countContexts: (filter) => read(() => keyed.countContexts(filter)),
    privateParts: (task) => read(() => prompts.read(task)),
    head: (key) => read(() => tasks().open.head(key)),
    heads: () => read(() => tasks().open.heads()),
    record: (space, key) => read(() => keyed.record(space, key)),
    records: (space, prefix) => read(() => keyed.records(space, prefix)),

    watch: watchers.watch,
    close() {
      commits.flush();
      database.close();
      return Promise.resolve();
    },
  };
}
