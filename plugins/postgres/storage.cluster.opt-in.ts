import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { storageChecks } from '../../core/store/index.js';
import { add, KEY, move } from '../../core/store/sample-tasks.js';
import { postgresForFile, tcpProxy } from './postgres.fixture.js';
import { openStorage } from './storage.js';

const database = postgresForFile();

const connect = (url, node = 'a') =>
  openStorage({ url, node, drainSeconds: 30, runs: () => true, log: pino({ level: 'silent' }) });

async function open(url, node) {
  const storage = await connect(url, node);
  onTestFinished(() => storage.queue.close().then(() => storage.store.close()));
  return storage;
}

for (const { name, run } of storageChecks) {
  test(name, async () => {
    const url = await database.server.newDatabase();
    await run(() => connect(url));
  });
}

test("a node takes the jobs of its own contexts in order with the others, and none of another node's", async () => {
  const { store, queue } = await open(await database.server.newDatabase());
  for (const [contextId, node] of [['theirs', 'b'], ['first'], ['own', 'a'], ['last']]) {
    const task = await add(store, { contextId });
    await store.updateContext(task, (context) => ({ ...context, node }));
    await queue.add(task);
  }
  const begun = [];
  await queue.work('a', 1, async ({ contextId }) => void begun.push(contextId));
  await expect.poll(() => begun).toEqual(['first', 'own', 'last']);
});

test('a nudge is passed on without a slot', async () => {
  const { store, queue } = await open(await database.server.newDatabase());
  const [ends, look] = [[], vi.fn()];
  await Promise.all([queue.work('a', 1, () => new Promise((end) => ends.push(end))), queue.listen(look)]);
  await queue.add(await add(store));
  await expect.poll(() => ends).toHaveLength(1);
  await queue.nudge('a', KEY);
  await expect.poll(() => look.mock.calls).toEqual([[KEY]]);
  ends[0]();
});

const via = (proxy, url) => url.replace(String(database.server.port), proxy.port);
const SAVE = [{ type: 'save', saved: 1 }];

test('an append whose commit loses its reply is told as done, and is there once', async () => {
  let isArmed = false;
  const proxy = await tcpProxy([database.server.port], (bytes, client) => {
    if (isArmed && bytes.includes('COMMIT')) isArmed = !client.destroy();
  });
  const { store } = await open(via(proxy, await database.server.newDatabase()));
  const task = await add(store);
  isArmed = true;
  expect([(await move(store, task, SAVE)).seq, isArmed, (await store.task(task.id)).seq]).toEqual([
    task.seq + 1,
    false,
    task.seq + 1,
  ]);
});

test('an append that a crash has undone is told as failed, though its transaction id is given to another', async () => {
  const url = await database.server.newDatabase();
  const { store } = await open(url);
  const task = await add(store);
  // This holds the commit back, with nothing of its transaction on disk.
  await database.server.query(
    url,
    `CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
     CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON a2a_router.entries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`,
  );
  const outcome = move(store, task, SAVE).catch(({ code }) => code);
  await expect
    .poll(() => database.server.query(url, "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    .toHaveLength(1);
  await database.server.crash();
  await database.server.start();
  for (let n = 0; n < 5; n++) await database.server.query(url, 'SELECT pg_current_xact_id()');
  expect([await outcome, (await store.task(task.id)).seq]).toEqual(['STORE_UNAVAILABLE', task.seq]);
});

test('a watcher is woken after a reconnect, for what was committed meanwhile', async () => {
  const [url, proxy] = [await database.server.newDatabase(), await tcpProxy([database.server.port])];
  const [here, there] = [await open(via(proxy, url)), await open(url, 'b')];
  const task = await add(there.store);
  await expect.poll(() => here.store.task(task.id)).toBeDefined();
  proxy.cutAll();
  const woken = vi.fn();
  here.store.watch(task.id, woken);
  await move(there.store, task, SAVE);
  await expect.poll(() => woken.mock.calls.length).toBeGreaterThan(0);
});

test('a NUL in an id or a key is a character like any other', async () => {
  const { store } = await open(await database.server.newDatabase());
  const keys = ['\0', '\0\0', '\x01', '\x01\0', '\x01\x01', '\x01\x02'];
  for (const key of keys) await store.updateRecords([{ space: 's', key: key, decide: () => key }]);
  expect([await store.task('\0'), await store.records('s', '')]).toEqual([
    undefined,
    keys.map((key) => [key, key]),
  ]);
});

test('a second router of the same name and a newer schema are refused', async () => {
  const url = await database.server.newDatabase();
  await open(url);
  await expect(open(url)).rejects.toThrow('Another router runs as "a"');
  await database.server.query(url, 'INSERT INTO a2a_router.formats VALUES (4)');
  await expect(open(url, 'b')).rejects.toThrow('has format 4');
});
