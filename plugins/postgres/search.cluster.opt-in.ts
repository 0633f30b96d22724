import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { defaultStorage } from '../../core/control/default-storage.js';
import { tempFolder } from '../../core/router.fixture.js';
import { handOver } from '../../core/store/index.js';
import { add, chunk, END, move } from '../../core/store/sample-tasks.js';
import { copyInto } from './copy.js';
import { Database } from './database.js';
import { postgresForFile } from './postgres.fixture.js';
import { searchesIn } from './search.js';
import { openStorage } from './storage.js';

const database = postgresForFile();

async function open(url, node = 'a') {
  const { store, queue } = await openStorage({ url, node, drainSeconds: 0, log: pino({ level: 'silent' }) });
  onTestFinished(() => queue.close().then(() => store.close()));
  return store;
}

test('each node finds what another has just committed, while both index and prune', async () => {
  const url = await database.server.newDatabase();
  const stores = [await open(url), await open(url, 'b')];
  async function work(contextId, [here, there]) {
    for (let n = 0; n < 5; n++) {
      const task = await add(here, { contextId, text: `${contextId} prompt${n}` });
      expect(await there.count({ search: `${contextId} prompt${n}` })).toBe(1);
      await move(here, task, [{ type: 'begin' }, chunk(`answer${n}`), END], 9000);
      expect(await there.count({ search: `${contextId} answer${n}` })).toBe(1);
      await move(here, await add(here, { contextId, text: 'old' }), [END]);
      await there.prune(3000, 10);
    }
  }
  await Promise.all(['c', 'd', 'e', 'f'].map((id, at) => work(id, at % 2 ? stores : stores.toReversed())));
  expect(await stores[0].count({ search: 'old' })).toBe(0);
});

test('a task that ends between the indexing and the query is filtered by its new state', async () => {
  const url = await database.server.newDatabase();
  const { store, queue } = await openStorage({
    url,
    node: 'a',
    drainSeconds: 0,
    log: pino({ level: 'silent' }),
  });
  const task = await add(store);
  await store.count({ search: 'hi' });
  const ended = await move(store, task, [END]);
  await Promise.all([store.close(), queue.close()]);
  const connections = new Database(url);
  onTestFinished(() => connections.close());
  const inState = (state) => searchesIn(connections).tasks({ search: 'hi', state }, 10);
  expect([await inState(task.status.state), await inState(END.state)]).toEqual([[], [ended]]);
});

test('tasks copied from SQLite are found, and a private prompt is not', async () => {
  const [url, stateDir] = [await database.server.newDatabase(), tempFolder()];
  const { store } = defaultStorage(stateDir);
  const ended = await move(store, await add(store), [{ type: 'begin' }, chunk('an'), chunk('swer'), END]);
  await store.count({ search: 'hi' });
  const queued = await add(store);
  await add(store, { text: 'secret', isPrivate: true });
  await store.close();
  await handOver(stateDir, (source) => copyInto(url, 'a', source));
  const copy = await open(url);
  const found = ['hi', 'answer', 'secret'].map((search) => copy.tasks({ search }, 10));
  expect(await Promise.all(found)).toEqual([[ended, queued], [ended], []]);
});

test("after a prune, VACUUM FULL erases a task's words from the files of the index", async () => {
  const url = await database.server.newDatabase();
  const store = await open(url);
  const run = (sql) => database.server.query(url, sql);
  const filesWithWord = async () => {
    await run('CHECKPOINT');
    return run(`SELECT relname FROM pg_class WHERE relkind IN ('r', 'i', 't')
      AND position('ZANZIBAR' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0`);
  };
  await move(store, await add(store, { text: 'zanzibar' }), [END]);
  expect(await store.count({ search: 'zanzibar' })).toBe(1);
  await run('VACUUM ANALYZE');
  await store.prune(9000, 10);
  await run('VACUUM');
  expect(await filesWithWord()).toContainEqual({ relname: 'search_by_word' });
  await run('VACUUM FULL a2a_router.search');
  expect(await filesWithWord()).toEqual([]);
});
