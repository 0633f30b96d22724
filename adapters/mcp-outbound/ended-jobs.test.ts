import { expect, test } from 'vitest';
import { defaultStorage } from '../../core/control/default-storage.js';
import { aborted, chunk } from '../../core/router.fixture.js';
import { mcpRouter } from './mcp.fixture.js';

test.each([
  ['/excerpt', 'tasks_list'],
  ['/paged', 'task_get'],
])('nothing of a result outlasts a prune that comes just before %s is written', async (suffix, name) => {
  let leftovers;
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    async function updateRecords(changes) {
      if (!leftovers && changes[0].key.endsWith(suffix)) {
        leftovers = () => store.records(changes[0].space, '');
        await router.prune(Date.now() + 1);
      }
      return store.updateRecords(changes);
    }
    return { queue, store: { ...store, updateRecords } };
  }
  const backend = { name: 'long', run: () => [chunk('secret '.repeat(20_000))] };
  const { tool, router } = await mcpRouter({ backend, plugins: [{ name: 'racing', storage }] });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'a' });
  await tool(name, name === 'task_get' ? { task_id, offset: 1 } : {});
  expect(await leftovers()).toEqual([]);
  expect(JSON.stringify(await tool('task_get', { task_id, offset: 7 }))).not.toContain('secret');
});

test('a command of a job that has ended is not shown as running', async () => {
  async function* run(turn) {
    yield { activity: { kind: 'command', id: '1', state: 'running', command: 'sleep 9' } };
    await aborted(turn.signal);
  }
  const { tool } = await mcpRouter({ backend: { name: 'slow', run } });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'a', mode: 'async' });
  const state = async () => (await tool('task_get', { task_id })).activities?.[0].state;
  await expect.poll(state).toBe('running');
  await tool('task_cancel', { task_id });
  expect(await state()).toBe('unfinished');
});
