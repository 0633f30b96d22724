import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { handOver } from '../index.js';
import { echoBackend, fakeClock, startRouter, tempFolder } from '../../router.fixture.js';
import { openDatabase, readDatabase } from './database.js';
import { sqliteStore } from './sqlite-store.js';
import { add, chunk, END, move } from '../sample-tasks.js';
import { SEED } from '../../seed.fixture.js';

function open(file = join(tempFolder(), 'tasks.sqlite3')) {
  // The indexer would file the journal after a second.
  fakeClock(['setTimeout', 'clearTimeout']);
  const database = openDatabase(file);
  const store = sqliteStore(database);
  onTestFinished(() => store.close());
  const rowsIn = (table) => database.prepare(`SELECT count(*) FROM ${table}`).pluck().get();
  return { database, store, file, rowsIn };
}

/** The state folder that a kill would leave now. */
function afterKill(file) {
  const folder = tempFolder();
  for (const suffix of ['', '-wal']) copyFileSync(file + suffix, join(folder, `tasks.sqlite3${suffix}`));
  return folder;
}

/** Pruning files the journal when it finds nothing else to do. */
const fileNow = (store) => store.prune(0, 1);

async function paged(read, from, next) {
  const all = [];
  for (let page = await read(from); page.length > 0; page = await read(next(page.at(-1)))) all.push(...page);
  return all;
}

async function everythingIn(store) {
  const tasksBy = (filter) =>
    paged(
      (after) => store.tasks(filter, 2, after),
      undefined,
      ({ id, status }) => ({ id, time: Date.parse(status.timestamp) }),
    );
  const logOf = ({ id }) =>
    paged(
      (seq) => store.entries(id, seq, 3),
      0,
      ({ seq }) => seq,
    );
  const seen = [await store.heads()];
  for (const filter of [{}, { contextId: 'c0' }, { since: 2 }, { state: END.state }, { caller: 'bob' }])
    seen.push(await store.count(filter), await tasksBy(filter));
  for (const task of await tasksBy({}))
    seen.push(await logOf(task), await store.repeat(task.caller, 'a', task.attempt.messageId));
  for (const label of [undefined, 'c1']) {
    const filter = { caller: 'alice', agent: 'a', label };
    seen.push(await store.countContexts(filter), await store.contexts(filter, 2));
  }
  return JSON.parse(JSON.stringify(seen));
}

test('every read gives the same from memory, from the journal and from the tables', async () => {
  const step = fc.record({
    does: fc.constantFrom('add', 'add', 'write', 'write', 'end', 'file'),
    n: fc.nat(20),
    caller: fc.constantFrom('alice', 'bob'),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), async (steps) => {
    const { store, file, rowsIn } = open();
    const tasks = [await add(store, { time: 0 })];
    for (const [at, { does, n, caller }] of steps.entries()) {
      const task = tasks[n % tasks.length];
      if (does === 'add') tasks.push(await add(store, { caller, contextId: `c${n % 4}`, time: at >> 2 }));
      else if (does === 'file') await fileNow(store);
      else await move(store, task, does === 'end' ? [END] : [chunk('x'.repeat(n * 300)), chunk('y')], n % 4);
    }
    const fromMemory = await everythingIn(store);
    const reader = sqliteStore(readDatabase(file));
    expect(await everythingIn(reader).finally(() => reader.close())).toEqual(fromMemory);
    await fileNow(store);
    expect([rowsIn('journal'), rowsIn('tasks')]).toEqual([0, tasks.length]);
    expect(await everythingIn(store)).toEqual(fromMemory);
    await store.close();
  });
  await fc.assert(property, { seed: SEED, numRuns: 60 });
});

test('the journal is filed when it is full and at a stop, and a kill loses nothing of it', async () => {
  const { store, file, rowsIn } = open();
  const task = await add(store);
  await move(store, task, [chunk('x'.repeat(2_080_000))]);
  expect([rowsIn('journal'), rowsIn('tasks')]).toEqual([2, 0]);
  await move(store, task, [chunk('x'.repeat(30_000))]);
  expect([rowsIn('journal'), rowsIn('tasks')]).toEqual([0, 1]);
  await move(store, task, [END]);
  await add(store, { contextId: 'other' });

  const all = await everythingIn(store);
  expect(await everythingIn(open(join(afterKill(file), 'tasks.sqlite3')).store)).toEqual(all);
  const kinds = await handOver(afterKill(file), async ({ items }) => [...items()].map(({ kind }) => kind));
  expect(kinds).toEqual(['task', 'task', 'context', 'context', 'receipt', 'receipt']);
  await store.close();
  const again = open(file);
  expect([again.rowsIn('journal'), await everythingIn(again.store)]).toEqual([0, all]);
});

test('a short entry is not filed in one row with a long one', async () => {
  const { store, rowsIn } = open();
  const task = await add(store);
  for (const text of ['a', 'x'.repeat(100_000), 'b', 'c']) await move(store, task, [chunk(text)]);
  await fileNow(store);
  expect(rowsIn('entries')).toBe(3);
});

test('what a plugin does to its metadata after the admission is not stored', async () => {
  const notes = { seen: 1 };
  const { router, send, stateDir } = await startRouter({ backend: echoBackend() });
  router.hooks.task.admit.tap('noting', ({ metadata }) => void (metadata.notes = notes));
  const { id } = await send('hello');
  notes.seen = 2n;
  await router.stop();
  const { get } = await startRouter({ backend: echoBackend() }, { stateDir });
  expect((await get(id)).metadata.notes).toEqual({ seen: 1 });
});

test('what a full disk keeps from being filed is still read, and is filed later', async () => {
  const { database, store, rowsIn } = open();
  const task = await add(store);
  await move(store, task, [chunk('x'.repeat(500_000)), END]);
  const all = await everythingIn(store);
  database.pragma('max_page_count = 1');
  await expect(fileNow(store)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  expect(await everythingIn(store)).toEqual(all);
  database.pragma('max_page_count = 100000');
  await fileNow(store);
  expect([rowsIn('journal'), await everythingIn(store)]).toEqual([0, all]);
});
