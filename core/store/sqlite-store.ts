import { EventEmitter } from 'node:events';
import { dirname, join } from 'node:path';
import type Database from 'better-sqlite3';
import { errors } from '../errors.js';
import { GroupCommit } from './group-commit.js';
import { PrivatePrompts } from './private-prompts.js';
import { SqliteTables } from './sqlite-tables.js';
import type { Change, Store } from './store.js';

/** The default store: one SQLite database, written by this process alone. */
export function sqliteStore(database: Database.Database): Store {
  const tables = new SqliteTables(database);
  const commits = new GroupCommit(database);
  const prompts = new PrivatePrompts(join(dirname(database.name), 'prompts'));
  const watchers = new EventEmitter().setMaxListeners(0);
  if (!database.readonly) prompts.sweep((id) => tables.task(id));

  function read<T>(query: () => T): Promise<T> {
    return new Promise((resolve) => {
      if (!database.open) throw errors.routerStopping();
      resolve(query());
    });
  }

  async function commit(decide: () => Change): Promise<Change> {
    const change = await commits.write(() => {
      const decided = decide();
      if (decided.privateParts) prompts.keep(decided.task, decided.privateParts);
      tables.write(decided);
      return decided;
    });
    prompts.eraseIfBegun(change);
    if (change.entries.length > 0) watchers.emit(change.task.id);
    return change;
  }

  return {
    admit: (query, decide) =>
      commit(() => {
        const { caller, agent, messageId, taskId, label } = query;
        const context = tables.context(query);
        return decide({
          repeat: messageId === undefined ? undefined : tables.repeat(caller, agent, messageId),
          context,
          labelled:
            label === undefined
              ? undefined
              : tables.contexts({ caller, agent, label }, -1).find(({ closedAt }) => !closedAt),
          addressed: taskId === undefined ? context && tables.head(query) : tables.task(taskId),
          queued: tables.queued(context?.runsOn ?? query.runsOn),
        });
      }),
    append: (taskId, decide) =>
      commit(() => {
        const task = tables.task(taskId);
        if (!task) throw errors.taskNotFound();
        return decide(task);
      }),
    updateContext: (key, decide) =>
      commits.write(() => {
        const found = tables.context(key);
        if (!found) throw errors.contextNotFound();
        const context = decide(found, tables.head(key));
        tables.writeContext(context);
        return context;
      }),

    task: (id) => read(() => tables.task(id)),
    entries: (taskId, seq, limit) => read(() => tables.entries(taskId, seq, limit)),
    tasks: (filter, limit, after) => read(() => tables.tasks(filter, limit, after)),
    count: (filter) => read(() => tables.count(filter)),
    repeat: (caller, agent, messageId) => read(() => tables.repeat(caller, agent, messageId)),
    context: (key) => read(() => tables.context(key)),
    contexts: (filter, limit) => read(() => tables.contexts(filter, limit)),
    countContexts: (filter) => read(() => tables.countContexts(filter)),
    privateParts: (task) => read(() => prompts.read(task)),
    head: (key) => read(() => tables.head(key)),
    heads: () => read(() => tables.heads()),

    updateRecord: (space, key, decide) =>
      commits.write(() => {
        const value = decide(tables.record(space, key));
        tables.writeRecord(space, key, value);
        return value;
      }),
    record: (space, key) => read(() => tables.record(space, key)),
    records: (space, prefix) => read(() => tables.records(space, prefix)),

    watch(taskId, listener) {
      watchers.on(taskId, listener);
      return () => watchers.off(taskId, listener);
    },
    close() {
      commits.flush();
      database.close();
      return Promise.resolve();
    },
  };
}
