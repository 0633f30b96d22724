import { expect, test } from 'vitest';
import { defaultStorage } from '../../core/control/default-storage.js';
import { deferred } from '../../core/model/deferred.js';
import { chunk, promptOf } from '../../core/router.fixture.js';
import { mcpClient, mcpRouter, overHttp } from './mcp.fixture.js';
import { ResultCache } from './result-cache.js';

/** A plugin whose store counts the characters of the tasks and entries that it gives out. */
function countingStore() {
  const plugin = { name: 'counting-store', characters: 0 };
  plugin.storage = async ({ stateDir }) => {
    const { store, queue } = defaultStorage(stateDir);
    const counted =
      (name) =>
      async (...given) => {
        const found = await store[name](...given);
        plugin.characters += JSON.stringify(found ?? null).length;
        return found;
      };
    return { queue, store: { ...store, task: counted('task'), entries: counted('entries') } };
  };
  return plugin;
}

const textOfLength = (length) => '0123456789'.repeat(length / 10);

test.each([
  ['an artifact', (text) => [chunk(text)]],
  ['chunks', (text) => text.match(/.{1,4000}/g).map((piece) => chunk(piece, { append: true }))],
  ['the status message', (text) => [{ status: { state: 'TASK_STATE_COMPLETED', message: text } }]],
])('a page of a result in %s reads no more from the store at 10 MB than at 1 MB', async (_, eventsFor) => {
  const store = countingStore();
  const backend = { name: 'long', run: (turn) => eventsFor(textOfLength(Number(promptOf(turn)))) };
  const { tool } = await mcpRouter({ backend, plugins: [store] });
  const readForPages = async (length) => {
    const { bridge_task_id: task_id, next_offset } = await tool('chat', {
      message: String(length),
      mode: 'sync',
    });
    let page = await tool('task_get', { task_id, offset: next_offset });
    store.characters = 0;
    for (let n = 0; n < 5; n++) page = await tool('task_get', { task_id, offset: page.next_offset });
    expect([page.result_chars, page.result.length > 10_000]).toEqual([length, true]);
    return store.characters;
  };
  const small = await readForPages(1e6);
  expect(small).toBeLessThan(10_000);
  expect(await readForPages(1e7)).toBeLessThanOrEqual(small);
});

test('a listing reads a long result once, and shows the same afterwards', async () => {
  const store = countingStore();
  const diff = {
    artifact: { artifactId: 'diff', parts: [{ text: textOfLength(1e6), mediaType: 'text/x-diff' }] },
  };
  const backend = {
    name: 'long',
    run: (turn) => (promptOf(turn) === 'diff' ? [chunk('Done.'), diff] : [chunk(textOfLength(1e6))]),
  };
  const { tool } = await mcpRouter({ backend, plugins: [store] });
  for (const message of ['answer', 'diff']) await tool('chat', { message });
  const first = await tool('tasks_list');
  expect(first.tasks.map(({ result_chars }) => result_chars)).toEqual([5, 1e6]);
  store.characters = 0;
  expect(await tool('tasks_list')).toEqual(first);
  expect(store.characters).toBeLessThan(10_000);
});

test('a result that is being paged is still current, and is gone once its task is pruned', async () => {
  const gate = deferred();
  const backend = {
    name: 'growing',
    async *run() {
      yield chunk(textOfLength(50_000));
      await gate.promise;
      yield chunk('!', { append: true });
    },
  };
  const { tool, router } = await mcpRouter({ backend });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'a', mode: 'async' });
  const page = () => tool('task_get', { task_id, artifact_id: 'reply', offset: 1 });
  await expect.poll(page).toMatchObject({ state: 'working', result_chars: 50_000 });
  gate.resolve();
  await tool('task_wait', { task_id });
  expect(await page()).toMatchObject({ state: 'completed', result_chars: 50_001 });
  await router.prune(Date.now() + 1);
  expect((await page()).error.code).toBe('task_not_found');
});

test("one caller's paging shows another nothing", async () => {
  const byHeader = {
    name: 'by-token',
    setup: (router) =>
      router.hooks.authenticate.tap('by-token', ({ token = 'alice' }) => ({ caller: token })),
  };
  const backend = { name: 'long', run: () => [chunk(textOfLength(50_000))] };
  const { tool, url } = await mcpRouter({ backend, plugins: [byHeader] });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'a' });
  expect((await tool('task_get', { task_id })).next_offset).toBeGreaterThan(0);
  const bob = await mcpClient(overHttp(url, { authorization: 'Bearer bob' }));
  expect((await bob.tool('task_get', { task_id })).error.code).toBe('task_not_found');
});

test('the cache drops the results that were read longest ago, to stay within its limit', async () => {
  const cache = new ResultCache(2500);
  const put = (key, result_chars) =>
    cache.set(key, { task: {}, job: { result_chars }, isCurrent: async () => true });
  const kept = async () =>
    (await Promise.all([...'abcd'].map(async (key) => ((await cache.get(key)) ? key : '')))).join('');
  for (const key of 'abac') put(key, 1000);
  expect(await kept()).toBe('ac');
  put('d', 9000);
  expect(await kept()).toBe('d');
  cache.clear();
  expect(await kept()).toBe('');
});
