import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { commandIn } from '../../../cli/cli.fixture.js';
import { defaultStorage } from '../../control/default-storage.js';
import { readStoredTasks } from '../../control/stored-tasks.js';
import { OPERATOR } from '../../index.js';
import { echoBackend, fakeClock, message, startRouter, tempFolder } from '../../router.fixture.js';
import { add, chunk, END, move } from '../sample-tasks.js';
import { openDatabase } from '../sqlite/database.js';
import { sqliteStore } from '../sqlite/sqlite-store.js';

const fixture = (name) => new URL(`../sqlite/format-1.fixture.${name}`, import.meta.url);
const fileIn = (stateDir) => join(stateDir, 'tasks.sqlite3');

const found = async (queries, search, scope = { caller: OPERATOR }) =>
  (await queries.listTasks({ search }, scope)).tasks.map(({ id }) => id);
const foundInFolder = (stateDir, search) => readStoredTasks(stateDir, (queries) => found(queries, search));
const routerOn = (stateDir) => startRouter({ backend: echoBackend() }, { stateDir });

function open() {
  const database = openDatabase(fileIn(tempFolder()));
  const store = sqliteStore(database);
  onTestFinished(() => store.close());
  const indexed = (word) => database.prepare('SELECT count(*) FROM search(?)').pluck().get(word);
  return { database, store, indexed };
}

test("a caller finds its own tasks, and the answer is the same whatever another's hold", async () => {
  const { router } = await routerOn();
  const send = async (caller, text) =>
    (await router.send({ message: message(text) }, { agent: 'agent', caller })).task.id;
  const searches = [{ search: 'plan', pageSize: 1 }, { search: 'merger' }, { search: 'plan', caller: 'bob' }];
  const asAlice = () => Promise.all(searches.map((query) => router.listTasks(query, { caller: 'alice' })));
  const own = await send('alice', 'a plan');
  const before = await asAlice();
  const other = await send('bob', 'the merger plan');
  expect(await asAlice()).toEqual(before);
  expect([before.map(({ totalSize }) => totalSize), await found(router, 'plan')]).toEqual([
    [1, 0, 0],
    [other, own],
  ]);
});

test('a private prompt is not found or written to the database, even while it waits', async () => {
  const backend = echoBackend({ run: () => [] });
  const { router, stateDir } = await startRouter({ backend });
  await router.send({ message: message('swordfish') }, { agent: 'agent', private: true });
  await router.stop();
  const { store } = defaultStorage(stateDir);
  await add(store, { text: 'swordfish', isPrivate: true });
  const counts = [{}, { search: 'swordfish' }, { search: 'stored' }].map((filter) => store.count(filter));
  expect(await Promise.all(counts)).toEqual([2, 0, 0]);
  await store.close();
  expect(readFileSync(fileIn(stateDir), 'latin1')).not.toMatch(/wordfish/i);
});

test.each([
  ['the only one', 1, 0],
  ['one among others', 1, 300],
  ['many', 300, 300],
])('pruning erases the indexed words of %s from the files', async (_, pruned, kept) => {
  const { database, store } = open();
  const addAll = (count, text, commands) =>
    Promise.all(
      Array.from({ length: count }, async (_, n) =>
        move(store, await add(store, { text: text + n }), commands),
      ),
    );
  await Promise.all([addAll(pruned, 'ZANZIBAR n', [END]), addAll(kept, 'kept n', [])]);
  expect(await store.count({ search: 'zanzibar' })).toBe(pruned);
  // Only the index has the word in lower case.
  const bytes = () => ['', '-wal'].map((suffix) => readFileSync(database.name + suffix, 'latin1')).join();
  expect(bytes().includes('zanzibar')).toBe(true);
  await store.prune(9000, 1000);
  await store.erasePruned();
  expect([/zanzibar/i.test(bytes()), await store.count({ search: 'kept' })]).toEqual([false, kept]);
});

test('tasks of format 1 are found, before and after a router has migrated them', async () => {
  const stateDir = tempFolder();
  copyFileSync(fixture('sqlite3'), fileIn(stateDir));
  const { ids } = JSON.parse(readFileSync(fixture('json'), 'utf8'));
  const searches = ['hello', 'behind', 'colour', 'colour red', 'long 149 😀', 'stored'];
  const before = await Promise.all(searches.map((search) => foundInFolder(stateDir, search)));
  expect(before.map(({ length }) => length)).toEqual([1, 1, 3, 1, 1, 0]);
  expect(before.slice(0, 2)).toEqual([[ids.done], [ids.queued]]);
  const { router } = await routerOn(stateDir);
  expect(await Promise.all(searches.map((search) => found(router, search)))).toEqual(before);
});

test('after kill -9, and in a backup, every task is found, whether it had been indexed or not', async () => {
  const home = tempFolder();
  const [stateDir, backup] = [join(home, 'state'), tempFolder()];
  const use = new URL('../../../dist/conformance/bench/servers/echo-backend.js', import.meta.url).pathname;
  const plugins = [{ use: 'a2a-inbound', port: 0, agents: ['agent'] }];
  const config = { stateDir, agents: { agent: { backend: { use } } }, plugins };
  writeFileSync(join(home, 'a2a-router.config.json'), JSON.stringify(config));
  const { start, run } = commandIn(home);
  const { client, child, exited } = await start();
  const early = await client.send('parcel early');
  expect(JSON.parse((await run(['tasks', '--search', 'parcel', '--json'])).stdout).tasks).toHaveLength(1);
  expect((await run(['backup', fileIn(backup)])).status).toBe(0);
  const late = await client.send('parcel late');
  child.kill('SIGKILL');
  await exited;

  for (const [folder, ids] of [
    [stateDir, [late.id, early.id]],
    [backup, [early.id]],
  ]) {
    expect(await foundInFolder(folder, 'parcel')).toEqual(ids);
    expect(await found((await routerOn(folder)).router, 'parcel')).toEqual(ids);
  }
});

test('a store that cannot search refuses a search, and still lists', async () => {
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    return { queue, store: { ...store, canSearch: undefined } };
  }
  const plugins = [{ name: 'plain-store', storage }];
  const { router, send } = await startRouter({ backend: echoBackend() }, { plugins });
  const { id } = await send('hello');
  await expect(found(router, 'hello')).rejects.toThrow("is not supported by this router's store");
  expect(await found(router, undefined)).toEqual([id]);
});

test('tasks are indexed without a search, once the router is no longer busy', async () => {
  fakeClock(['setTimeout']);
  const { store, indexed } = open();
  await Promise.all(Array.from({ length: 250 }, () => add(store)));
  await vi.advanceTimersToNextTimerAsync();
  await add(store);
  expect(indexed('hi')).toBe(0);
  await vi.waitFor(() => expect(indexed('hi')).toBe(251), { timeout: 20_000 });
});

test('a search that cannot catch up in time says so, and gives no partial result', async () => {
  fakeClock(['setTimeout', 'Date']);
  const { store } = open();
  await Promise.all(Array.from({ length: 250 }, () => add(store)));
  const search = store.count({ search: 'hi' });
  vi.setSystemTime(Date.now() + 60_000);
  await expect(search).rejects.toMatchObject({ code: 'SEARCH_NOT_READY', retryable: true });
  expect(await store.count({ search: 'hi' })).toBe(250);
});

test('of an artifact, the latest text is searched, as far as its 100,000th character', async () => {
  const { store } = open();
  const replacing = (text) => ({ ...chunk(text), append: false });
  const drafts = Array.from({ length: 20 }, () => replacing('draft '.repeat(20_000)));
  const file = { ...chunk(''), artifact: { artifactId: 'r', parts: [{ url: 'https://example.com/a' }] } };
  const answer = [replacing('before'), file, chunk('after'), chunk(`${' '.repeat(99_980)}within beyond`)];
  await move(store, await add(store), [{ type: 'begin' }, ...drafts, ...answer, END]);
  const counts = ['before after within', 'draft', 'beyond'].map((search) => store.count({ search }));
  expect(await Promise.all(counts)).toEqual([1, 0, 0]);
});

test.each([
  [
    'a letter with 100,000 marks',
    `a${'\u0301'.repeat(50_000)}${'\u0316'.repeat(25_000)}${'\uff9e'.repeat(24_000)}`,
  ],
  ['signs that each unfold to six characters', '㌖'.repeat(99_000)],
])('a task of %s is indexed without holding up the router', async (_, text) => {
  const { store } = open();
  const artifacts = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'].map((artifactId) => ({
    ...chunk(''),
    artifact: { artifactId, parts: [{ text }] },
  }));
  await move(store, await add(store, { text: `first ${text}` }), [{ type: 'begin' }, ...artifacts, END]);
  // Time on the processor, since a busy machine stretches that on the clock.
  let [longest, last] = [0, process.cpuUsage()];
  const beat = setInterval(() => {
    [longest, last] = [Math.max(longest, process.cpuUsage(last).user / 1000), process.cpuUsage()];
  }, 1);
  onTestFinished(() => clearInterval(beat));
  await expect.poll(() => store.count({ search: 'first' }), { timeout: 20_000 }).toBe(1);
  await new Promise((resolve) => setTimeout(resolve, 5));
  expect(longest).toBeLessThan(1500);
});
