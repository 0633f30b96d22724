import { expect, test } from 'vitest';
import { mcpRouter } from './mcp.fixture.js';

test('a read that is refused acknowledges nothing, and pruning leaves no record of the job', async () => {
  let records;
  const plugins = [{ name: 'look', setup: (_router, host) => void (records = host.records('mcp-outbound')) }];
  const { tool, router } = await mcpRouter({ plugins });
  const { bridge_task_id: task_id, result_id } = await tool('chat', { message: 'hello' });
  const acknowledging = { task_id, acknowledge_result_id: result_id };

  expect((await tool('task_get', { ...acknowledging, offset: 1e6 })).ok).toBe(false);
  expect((await tool('task_get', { task_id })).acknowledged).toBe(false);
  expect((await tool('task_get', acknowledging)).acknowledged).toBe(true);

  expect(await records.list()).toHaveLength(2);
  await router.prune(Date.now() + 1);
  expect(await records.list()).toEqual([]);
});
