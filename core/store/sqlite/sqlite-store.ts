import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { errors, type RouterError } from '../../api/errors.js';
import { Indexer } from '../search/indexer.js';
import { isDamage } from './database.js';
import { eraseDeleted, noteUnerased } from './erasure.js';
import { GroupCommit } from './group-commit.js';
import { PrivatePrompts } from './private-prompts.js';
import { RecordTable } from './record-table.js';
import { SearchTable } from './search-table.js';
import { Statements } from './statements.js';
import type { AdmissionFacts, AdmissionQuery, Change, Store, TaskFilter } from '../contract.js';
import { Tables } from './tables.js';
import type { Matches } from './task-table.js';
import { Watchers } from '../watchers.js';

/** The default store: one SQLite database, written by this process alone. */
export function sqliteStore(database: Database.Database): Store {
  const sql = new Statements(database);
  const records = new RecordTable(sql);
  const prompts = new PrivatePrompts(join(dirname(database.name), 'prompts'));
  const watchers = new Watchers();
  let loaded: Tables | undefined;
  const tables = (): Tables => (loaded ??= new Tables(sql));
  const tasks = (): Tables['tasks'] => tables().tasks;
  const index = new SearchTable(database, sql, tasks);
  /** Once set, nothing more is written. */
  let damage: RouterError | undefined;

  function explain(error: unknown): RouterError {
    if (!database.open) return errors.routerStopping();
    if (isDamage(error)) damage ??= errors.storeDamaged(error);
    return damage ?? errors.storeUnavailable(error);
  }

  const commits = new GroupCommit(database, {
    ending: () => loaded?.flush(),
    failed(error) {
      loaded = undefined;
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

  function store(change: Change): Change {
    const writeRecords = change.records && records.prepare(change.records);
    if (change.privateParts) prompts.keep(change, change.privateParts);
    tables().write(change);
    writeRecords?.();
    return change;
  }

  function committed(change: Change): void {
    prompts.erasePassedOn(change);
    indexer.committed(change.entries);
    if (change.entries.length > 0) watchers.wake(change.task.id, change.task);
  }

  function repeat(caller: string, agent: string, messageId: string | undefined): AdmissionFacts['repeat'] {
    const receipt = messageId === undefined ? undefined : tables().receipts.get(caller, agent, messageId);
    return receipt && { receipt, task: tasks().task(receipt.taskId) };
  }

  function factsFor(query: AdmissionQuery): AdmissionFacts {
    const { caller, agent, messageId, taskId, label } = query;
    const context = tables().contexts.get(query);
    return {
      repeat: repeat(caller, agent, messageId),
      context,
      labelled:
        label === undefined
          ? undefined
          : tables()
              .contexts.list({ caller, agent, label })
              .find(({ closedAt }) => !closedAt),
      addressed: taskId === undefined ? tasks().open.head(query) : tasks().task(taskId),
      ...tasks().open.countsOn(context?.runsOn ?? query.runsOn),
    };
  }

  const checkpoint = (): Promise<void> => write(() => tables().requestCheckpoint());

  const pruneTables = (before: number, limit: number): Promise<string[]> =>
    write(() => {
      const ids = tasks().prune(before, limit);
      records.removeThoseOf(ids);
      if (ids.length > 0) noteUnerased(sql);
      return ids;
    });

  function readMatching<T>({ search }: TaskFilter, query: (matches?: Matches) => T): Promise<T> {
    if (search === undefined) return read(query);
    return indexer.catchUp().then(() => read(() => query(index.find(search))));
  }

  if (!database.readonly) prompts.sweep((id) => tasks().task(id));
  const self: Store = {
    canSearch: true,
    admit: (query, decide) => write(() => store(decide(factsFor(query))), committed),
    append: (taskId, decide) =>
      write(() => {
        const task = tasks().task(taskId);
        if (!task) throw errors.taskNotFound();
        return store(decide(task));
      }, committed),
    updateContext: (key, decide) =>
      write(() => {
        const found = tables().contexts.get(key);
        if (!found) throw errors.contextNotFound();
        const context = decide(found, tasks().open.head(key));
        tables().writeContext(context);
        return context;
      }),
    updateRecords: (changes) => write(() => records.prepare(changes)()),
    async prune(before, limit) {
      // A checkpoint takes space, so on a full disk it has to come last.
      const ids = await pruneTables(before, limit);
      return ids.length > 0 ? ids : checkpoint().then(() => pruneTables(before, limit));
    },
    async erasePruned() {
      await checkpoint();
      // A commit that failed has left its private message behind.
      prompts.sweep((id) => tasks().task(id));
      eraseDeleted(database, sql);
    },

    task: (id) => read(() => tasks().task(id)),
    taskIds: (first, last, limit) => read(() => tasks().ids(first, last, limit)),
    entries: (taskId, seq, limit) => read(() => tasks().entries(taskId, seq, limit)),
    tasks: (filter, limit, after) =>
      readMatching(filter, (matches) => tasks().list(filter, limit, after, matches)),
    count: (filter) => readMatching(filter, (matches) => tasks().count(filter, matches)),
    repeat: (caller, agent, messageId) => read(() => repeat(caller, agent, messageId)),
    context: (key) => read(() => tables().contexts.get(key)),
    contexts: (filter, limit) => read(() => tables().contexts.list(filter, limit)),
    countContexts: (filter) => read(() => tables().contexts.count(filter)),
    privateParts: (task, steer) => read(() => prompts.read(task, steer)),
    head: (key) => read(() => tasks().open.head(key)),
    heads: () => read(() => tasks().open.heads()),
    record: (space, key) => read(() => records.get(space, key)),
    records: (space, prefix) => read(() => records.list(space, prefix)),

    watch: watchers.watch,
    close() {
      indexer.stop();
      commits.flush();
      // What cannot be moved to the tables now stays in the journal.
      if (loaded && !database.readonly) checkpoint().catch(() => undefined);
      commits.flush();
      database.close();
      return Promise.resolve();
    },
  };
  const indexer = new Indexer(self, {
    async unindexed(limit) {
      // A task's num is certain only once it is in its table.
      if (!database.readonly && (await read(() => tasks().unindexedInJournal())).length > 0)
        await checkpoint();
      return read(() => index.unindexed(limit));
    },
    put: (slice) => (database.readonly ? read : write)(() => index.put(slice)),
  });
  // It then works only for a search.
  if (database.readonly) indexer.stop();
  return self;
}
