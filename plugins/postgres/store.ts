import {
  type AdmissionFacts,
  type AdmissionQuery,
  type Change,
  finishedSteering,
  Indexer,
  type Store,
  type TaskFilter,
  type Watchers,
} from '../../core/store/index.js';
import { type ContextKey, errors, type RecordChange } from '../../core/index.js';
import type { Database, Query } from './database.js';
import { lock } from './migrations.js';
import { arriving, type PlacedContext, seenFrom } from './placement.js';
import { promptKey, readsBy } from './reads.js';
import { lockSearch, searchesIn, searchIndexIn } from './search.js';
import { writeContext, writePrompt, writeReceipt, writeRecord, writeTask } from './writes.js';

const ALL = 1_000_000;

/** Whatever changes a context or one of its tasks holds this lock, and after it only those of records. */
const lockContext = (query: Query, { caller, agent, contextId }: ContextKey): Promise<void> =>
  lock(query, caller, agent, contextId);

async function lockContextOf(query: Query, taskId: string): Promise<void> {
  await query(
    "SELECT pg_advisory_xact_lock(hashtextextended(concat_ws(E'\\n', caller, agent, context_id), 0)) FROM tasks WHERE id = $1",
    taskId,
  );
}

async function factsFor(query: Query, asked: AdmissionQuery): Promise<AdmissionFacts> {
  const { caller, agent, messageId, taskId, label } = asked;
  if (messageId !== undefined) await lock(query, caller, agent, 'message', messageId);
  if (label !== undefined) await lock(query, caller, agent, 'label', label);
  await lockContext(query, asked);

  const read = readsBy(query);
  const context = await read.context(asked);
  const sql = `SELECT count(*) FILTER (WHERE state = 'TASK_STATE_SUBMITTED')::integer AS queued,
      count(*) FILTER (WHERE state <> 'TASK_STATE_SUBMITTED')::integer AS waiting
    FROM tasks WHERE state IN ('TASK_STATE_SUBMITTED', 'TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED') AND runs_on = $1`;
  const [counts] = await query<{ queued: number; waiting: number }>(sql, context?.runsOn ?? asked.runsOn);
  return {
    repeat: messageId === undefined ? undefined : await read.repeat(caller, agent, messageId),
    context,
    labelled:
      label === undefined
        ? undefined
        : (await read.contexts({ caller, agent, label }, ALL)).find(({ closedAt }) => !closedAt),
    addressed: taskId === undefined ? context && (await read.head(asked)) : await read.task(taskId),
    queued: counts?.queued ?? 0,
    waiting: counts?.waiting ?? 0,
  };
}

async function writeRecords(query: Query, changes: RecordChange[]): Promise<unknown[]> {
  const values: unknown[] = [];
  for (const { space, key, taskId, decide } of changes) {
    await lock(query, 'a2a-router', 'record', space, key);
    const value = decide(await readsBy(query).record(space, key));
    await writeRecord(query, { space, key, taskId }, value);
    values.push(value);
  }
  return values;
}

async function write(query: Query, change: Change): Promise<Change> {
  const { task, entries, newContext, context, receipt, privateParts } = change;
  if (entries.length > 0) await writeTask(query, task, entries);
  const hasBegun =
    task.status.state !== 'TASK_STATE_SUBMITTED' && entries.some(({ kind }) => kind === 'status');
  if (task.attempt.isPrivate && hasBegun) await writePrompt(query, promptKey(task), undefined);
  for (const seq of finishedSteering(entries)) await writePrompt(query, promptKey(task, seq), undefined);
  const steer = entries.find(({ kind }) => kind === 'steer')?.seq;
  if (privateParts) await writePrompt(query, promptKey(task, steer), privateParts);
  if (receipt) await writeReceipt(query, task, receipt);
  if (newContext) await writeContext(query, newContext);
  const before = context && (await readsBy(query).context(task));
  if (before) await writeContext(query, { ...before, ...context });
  await writeRecords(query, change.records ?? []);
  return change;
}

/** The commit that begins a turn also binds its context to the node. */
async function placed(query: Query, change: Change, node: string): Promise<Change> {
  const has = (kind: string): boolean => change.entries.some((entry) => entry.kind === kind);
  if (!has('claim') || !has('status') || change.task.status.state !== 'TASK_STATE_WORKING') return change;
  const context: PlacedContext | undefined = await readsBy(query).context(change.task);
  if (context && context.node !== node) change.context = { ...arriving(context, node), ...change.context };
  return change;
}

/** The lock waits for the transaction in doubt, should that still be under way. */
async function isWritten(query: Query, { task, entries }: Change): Promise<boolean> {
  await lockContext(query, task);
  const [first] = entries;
  const found = first && (await readsBy(query).entries(task.id, first.seq - 1, entries.length));
  return (
    found !== undefined &&
    found.length > 0 &&
    JSON.stringify(found) === JSON.stringify(entries.slice(0, found.length))
  );
}

/** The store on PostgreSQL. `watchers` are woken by whoever listens to its notifications. */
export function postgresStore(
  database: Database,
  watchers: Watchers,
  node: string,
  close: () => Promise<void>,
): Store {
  const reads = readsBy(database.query);
  /** This node does not depend on a notification to learn of its own commits. */
  const told = (change: Change): Change => {
    if (change.entries.length > 0) watchers.wake(change.task.id, change.task);
    indexer.committed(change.entries);
    return change;
  };
  const searches = searchesIn(database);
  const readsFor = async ({ search }: TaskFilter): Promise<typeof searches> =>
    search === undefined ? reads : indexer.catchUp().then(() => searches);
  const store: Store = {
    ...reads,
    canSearch: true,
    tasks: async (filter, limit, after) => (await readsFor(filter)).tasks(filter, limit, after),
    count: async (filter) => (await readsFor(filter)).count(filter),
    context: (key) => reads.context(key).then((context) => context && seenFrom(context, node)),
    admit(asked, decide) {
      const work = async (query: Query): Promise<Change> =>
        write(query, decide(await factsFor(query, asked)));
      // A message with a receipt can simply be sent again.
      return database.transaction(work, asked.messageId === undefined ? isWritten : undefined).then(told);
    },
    append(taskId, decide) {
      const work = async (query: Query): Promise<Change> => {
        await lockContextOf(query, taskId);
        const task = await readsBy(query).task(taskId);
        if (!task) throw errors.taskNotFound();
        return write(query, await placed(query, decide(task), node));
      };
      return database.transaction(work, isWritten).then(told);
    },
    updateContext: (key, decide) =>
      database.transaction(async (query) => {
        await lockContext(query, key);
        const read = readsBy(query);
        const found = await read.context(key);
        if (!found) throw errors.contextNotFound();
        const context = decide(found, await read.head(key));
        await writeContext(query, context);
        return context;
      }),
    updateRecords: (changes) => database.transaction((query) => writeRecords(query, changes)),
    prune(before, limit) {
      const sql = `WITH pruned AS (
          DELETE FROM tasks WHERE num IN (SELECT num FROM tasks WHERE NOT open AND status_time < $1 LIMIT $2 FOR UPDATE SKIP LOCKED) RETURNING num, id
        ), unnoted AS (
          DELETE FROM unindexed WHERE task IN (SELECT num FROM pruned)
        ), forgotten AS (
          DELETE FROM records WHERE coalesce(task_id, CASE WHEN key LIKE '%/%' THEN split_part(key, '/', 1) END) IN (SELECT id FROM pruned)
        )
        SELECT id FROM pruned`;
      return database.transaction(async (query) => {
        await lockSearch(query);
        return (await query<{ id: string }>(sql, Math.ceil(before), limit)).map(({ id }) => id);
      });
    },
    watch: watchers.watch,
    close() {
      indexer.stop();
      return close();
    },
  };
  const indexer = new Indexer(store, searchIndexIn(database));
  return store;
}
