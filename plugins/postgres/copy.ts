import { isDeepStrictEqual } from 'node:util';
import type { HandOver, LogEntry, Store, StoredItem } from '../../core/store/index.js';
import { RouterError } from '../../core/index.js';
import { Database, type Query } from './database.js';
import { lock, migrate } from './migrations.js';
import type { PlacedContext } from './placement.js';
import { isAnyNodeRunning, NOTE_PRESENCE } from './presence.js';
import { readsBy } from './reads.js';
import { writeContext, writePrompt, writeReceipt, writeRecord, writeTask } from './writes.js';

export type Counts = Record<`${StoredItem['kind']}s`, number>;

async function countsIn(query: Query): Promise<Counts> {
  const counted = ['tasks', 'contexts', 'receipts', 'records'].map(
    (table) => `(SELECT count(*)::integer FROM ${table}) AS ${table}`,
  );
  const [counts] = (await query(`SELECT ${counted.join(', ')}`)) as [Counts];
  return counts;
}

/** The threads and workspaces of the contexts are on the machine of the SQLite state. */
function pinned(item: StoredItem, node: string): StoredItem {
  if (item.kind !== 'context') return item;
  const context: PlacedContext = { ...item.context, node };
  return { ...item, context };
}

async function put(query: Query, item: StoredItem): Promise<void> {
  if (item.kind === 'context') return writeContext(query, item.context);
  if (item.kind === 'receipt') return writeReceipt(query, item, item.receipt);
  if (item.kind === 'record') return writeRecord(query, item, item.value);
  await writeTask(query, item.task, item.entries);
  if (item.privateParts) await writePrompt(query, item.task.id, item.privateParts);
}

async function logOf(read: Pick<Store, 'entries'>, id: string): Promise<LogEntry[]> {
  const log: LogEntry[] = [];
  for (let page; (page = await read.entries(id, log.length)).length > 0;) log.push(...page);
  return log;
}

/** The same item, as a router would now read it. */
async function readBack(query: Query, item: StoredItem): Promise<unknown> {
  const read = readsBy(query);
  if (item.kind === 'context') return { ...item, context: await read.context(item.context) };
  if (item.kind === 'receipt')
    return {
      ...item,
      receipt: (await read.repeat(item.caller, item.agent, item.receipt.messageId))?.receipt,
    };
  if (item.kind === 'record') return { ...item, value: await read.record(item.space, item.key) };
  const { id } = item.task;
  return {
    ...item,
    task: await read.task(id),
    entries: await logOf(read, id),
    privateParts: await read.privateParts(item.task),
  };
}

/** Copies every item in one transaction, which commits only once each has been read back and found equal. */
export async function copyInto(url: string, node: string, { items, committing }: HandOver): Promise<Counts> {
  const differs = (what: string): RouterError =>
    new RouterError('COPY_DIFFERS', `The copy of ${what} differs from the original. Nothing was kept.`);
  const database = new Database(url, { idle_in_transaction_session_timeout: 0 });
  try {
    await database.transaction(migrate);
    return await database.transaction(async (query) => {
      await lock(query, 'a2a-router', 'migration');
      const counts = await countsIn(query);
      if (counts.tasks + counts.contexts > 0 || (await isAnyNodeRunning(query)))
        throw new RouterError(
          'DATABASE_IN_USE',
          'The database holds tasks already, or a router runs on it. Nothing was copied.',
        );
      // A router that has only been started has left its id there.
      await query('DELETE FROM records');

      const expected: Counts = { tasks: 0, contexts: 0, receipts: 0, records: 0 };
      for (const item of items()) await put(query, pinned(item, node));
      for (const item of items()) {
        expected[`${item.kind}s`]++;
        if (!isDeepStrictEqual(await readBack(query, pinned(item, node)), pinned(item, node)))
          throw differs(`a ${item.kind}`);
      }
      if (!isDeepStrictEqual(await countsIn(query), expected)) throw differs('the whole');
      await query(NOTE_PRESENCE, node);
      committing();
      return expected;
    });
  } finally {
    await database.close();
  }
}
