import { copyFileSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { diagnose } from '../../../config-schema/diagnose.js';
import { OPERATOR, RouterError } from '../../index.js';
import { readStoredTasks } from '../../control/stored-tasks.js';
import { TaskReader } from '../task-reader.js';
import { Queries } from '../../router/queries.js';
import { answerOf, chunk, echoBackend, startRouter, tempFolder } from '../../router.fixture.js';
import { defaultStorage } from '../../control/default-storage.js';
import { openDatabase } from './database.js';
import { sqliteStore } from './sqlite-store.js';
import { storageChecks } from '../index.js';
import { add, at, END, move } from '../sample-tasks.js';

function open(folder = tempFolder()) {
  const storage = defaultStorage(folder);
  onTestFinished(() => storage.store.close());
  return storage;
}

for (const { name, run } of storageChecks) {
  test(name, () => {
    const folder = tempFolder();
    return run(() => defaultStorage(folder));
  });
}

test.each([
  [
    'prunes only tasks',
    ({ store }) => ({ store: { ...store, prune: (_, limit) => store.prune(Infinity, limit) } }),
  ],
  [
    'pages through',
    ({ store }) => ({
      store: { ...store, tasks: (filter, ...rest) => store.tasks({ ...filter, caller: undefined }, ...rest) },
    }),
  ],
  [
    'no more at once',
    ({ queue }) => ({ queue: { ...queue, work: (agent, slots, run) => queue.work(agent, slots + 1, run) } }),
  ],
])('the check "%s" fails a storage that breaks it', async (words, change) => {
  const storage = defaultStorage(tempFolder());
  const { run } = storageChecks.find(({ name }) => name.includes(words));
  await expect(run(() => ({ ...storage, ...change(storage) }))).rejects.toMatchObject({
    code: 'ERR_ASSERTION',
  });
});

describe('a listing', () => {
  async function pagesOf(store, params, scope = { caller: OPERATOR }) {
    const queries = new Queries(store, new TaskReader(store));
    const pages = [];
    for (let page; page?.nextPageToken !== ''; pages.push(page))
      page = await queries.listTasks({ ...params, pageToken: page?.nextPageToken }, scope);
    return pages.map(({ tasks, totalSize }) => [totalSize, ...tasks.map(({ id }) => id)]);
  }

  test('keeps its filter and its total from page to page, among tasks of equal times', async () => {
    const { store } = open();
    const ids = [];
    for (const other of [{ caller: 'bob' }, { agent: 'b' }, { contextId: 'd' }, { time: 999 }]) {
      await add(store, other);
      await move(store, await add(store), [END], 1000);
      ids.unshift((await add(store)).id);
    }
    const params = {
      contextId: 'c',
      status: 'TASK_STATE_SUBMITTED',
      statusTimestampAfter: at(1000),
      pageSize: 3,
    };
    expect(await pagesOf(store, params, { caller: 'alice', agent: 'a' })).toEqual([
      [4, ...ids.slice(0, 3)],
      [4, ids[3]],
    ]);
  });

  test('ends a page with the task that fills it', async () => {
    const { store } = open();
    const ending = { ...END, parts: [{ text: 'é'.repeat(4_200_000) }] };
    const ids = [];
    for (let time = 0; time < 3; time++)
      ids.unshift((await move(store, await add(store), [ending], time)).id);
    expect(await pagesOf(store, {})).toEqual([
      [3, ...ids.slice(0, 2)],
      [3, ids[2]],
    ]);
  });
});

test('a commit that finds the disk full leaves nothing behind, in the file or in memory', async () => {
  const database = openDatabase(join(tempFolder(), 'tasks.sqlite3'));
  const store = sqliteStore(database);
  onTestFinished(() => store.close());
  const task = await add(store);
  database.pragma('max_page_count = 1');
  const writes = [
    add(store, { contextId: 'other', messageId: 'm' }),
    move(store, task, [{ type: 'end', state: 'TASK_STATE_FAILED', parts: [{ text: 'x'.repeat(100_000) }] }]),
  ];
  for (const write of await Promise.allSettled(writes))
    expect(write.reason).toMatchObject({ code: 'STORE_UNAVAILABLE', retryable: true });
  expect([await store.heads(), await store.count({}), await store.repeat('alice', 'a', 'm')]).toEqual([
    [task],
    1,
    undefined,
  ]);
  database.pragma('max_page_count = 100000');
  await add(store, { contextId: 'other', messageId: 'm' });
  expect(await store.count({})).toBe(2);
});

describe('a damaged database', () => {
  async function filled() {
    const { router, stateDir, send } = await startRouter({ backend: echoBackend() });
    const tasks = await Promise.all(Array.from({ length: 200 }, (_, n) => send(`message ${n}`)));
    // With nothing left to index, the next router writes only when it is asked to.
    await router.listTasks({ search: 'message' });
    await router.stop();
    // Damage to a free page would be none.
    const file = join(stateDir, 'tasks.sqlite3');
    openDatabase(file).exec('VACUUM').close();
    return { stateDir, tasks, file };
  }
  const overwrite = (file, from, to) => writeFileSync(file, readFileSync(file).fill(0xff, from, to));

  test.each([
    ['its header', (file) => overwrite(file, 0, 100)],
    ['a page in the middle', (file) => overwrite(file, 4096 * 60, 4096 * 61)],
    ['its end', (file) => truncateSync(file, statSync(file).size / 2)],
  ])('that has lost %s is reported by start and by doctor, and left as it is', async (_, damage) => {
    const { stateDir, file } = await filled();
    damage(file);
    const before = readFileSync(file);
    await expect(startRouter({ backend: echoBackend() }, { stateDir })).rejects.toThrow(
      /tasks.sqlite3 cannot be opened .*left untouched/,
    );
    expect(await diagnose({ stateDir, agents: { agent: { backend: echoBackend() } } })).toMatchObject([
      { ok: false, code: 'STORE_UNREADABLE' },
    ]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('that is found so while the router runs is not written to again', async () => {
    const { stateDir, file, tasks } = await filled();
    const { get, send } = await startRouter({ backend: echoBackend() }, { stateDir });
    overwrite(file, 4096 * 30, undefined);
    await expect(Promise.all(tasks.map(({ id }) => get(id)))).rejects.toMatchObject({
      code: 'STORE_DAMAGED',
      retryable: false,
    });
    await expect(send('more')).rejects.toMatchObject({ code: 'STORE_DAMAGED' });
    expect(statSync(`${file}-wal`).size).toBe(0);
  });
});

test('a database of format 1 opens whole, and its open tasks go on', async () => {
  const stateDir = tempFolder();
  copyFileSync(new URL('format-1.fixture.sqlite3', import.meta.url), join(stateDir, 'tasks.sqlite3'));
  const expected = JSON.parse(readFileSync(new URL('format-1.fixture.json', import.meta.url), 'utf8'));
  const { store } = open(stateDir);
  const queries = new Queries(store, new TaskReader(store));
  const stored = (value) => JSON.parse(JSON.stringify(value));
  expect(
    stored(await queries.listTasks({ historyLength: 100, includeArtifacts: true }, { caller: OPERATOR })),
  ).toEqual({
    ...expected.page,
    tasks: expected.page.tasks.map((task) => ({ ...task, caller: expect.any(String) })),
  });
  expect(await store.records('plugin:notes', '')).toEqual([['key', { kept: true }]]);
  await store.close();

  const backend = {
    name: 'later',
    *run({ message, question, saved }) {
      yield chunk(JSON.stringify([message.parts[0].text, question?.saved, saved.context]));
    },
    *recover({ saved }) {
      yield chunk(saved.task);
    },
  };
  const { router, send, reach } = await startRouter({ backend }, { stateDir });
  const { done, running, queued, asking } = expected.ids;
  expect((await send('hello', { messageId: 'first' })).id).toBe(done);
  expect([answerOf(await reach(running, 'COMPLETED')), answerOf(await reach(queued, 'COMPLETED'))]).toEqual([
    'its handle',
    '["behind",null,"its thread"]',
  ]);
  expect(answerOf(await send('blue', { taskId: asking }))).toBe('["blue","its request","its thread"]');
  expect(await router.contexts.list({ label: 'topic' }, { agent: 'agent', caller: 'alice' })).toMatchObject([
    { turns: 1, closedAt: expect.any(String) },
  ]);
});

function format1Folder(sql = '') {
  const stateDir = tempFolder();
  copyFileSync(new URL('format-1.fixture.sqlite3', import.meta.url), join(stateDir, 'tasks.sqlite3'));
  new Database(join(stateDir, 'tasks.sqlite3')).exec(sql).close();
  return stateDir;
}
const { ids: IDS, page: PAGE } = JSON.parse(
  readFileSync(new URL('format-1.fixture.json', import.meta.url), 'utf8'),
);

test('format 1 can be read before any router has migrated it', async () => {
  const read = (queries) =>
    Promise.all([queries.listTasks({}, { caller: OPERATOR }), queries.titleOf({ id: IDS.done })]);
  const [{ totalSize }, title] = await readStoredTasks(format1Folder(), read);
  expect([totalSize, title]).toEqual([PAGE.totalSize, 'hello']);
});

test('a turn of format 1 names no backend, so none can prove that it never started', async () => {
  const recover = () => {
    throw new RouterError('NEVER_SENT', 'No such turn.', { outcome: 'not-started' });
  };
  const { reach } = await startRouter(
    { backend: { name: 'b', run: () => [], recover } },
    { stateDir: format1Folder() },
  );
  expect((await reach(IDS.running, 'FAILED')).metadata.errorCode).toBe('outcome_unknown');
});

test("format 1's records of MCP are kept, and are pruned with their task", async () => {
  const { store } = open(
    format1Folder(`INSERT INTO records VALUES
      ('plugin:mcp-outbound', '["receipt","${IDS.done}"]', '"result-1"'),
      ('plugin:mcp-outbound', '["task","default","agent","peer-1"]', '"${IDS.done}"'),
      ('plugin:mcp-outbound', '["task","default","agent","peer-2"]', '"${IDS.running}"')`),
  );
  expect(await store.records('plugin:mcp-outbound', '')).toHaveLength(3);
  while ((await store.prune(Date.now(), 10)).length > 0);
  expect((await store.records('plugin:mcp-outbound', '')).map(([, id]) => id)).toEqual([IDS.running]);
});
