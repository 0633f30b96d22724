import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { echoBackend, limitedBackend } from '../../core/router.fixture.js';
import { mcpRouter } from './mcp.fixture.js';

/** A job that works until its backend releases "hold". */
async function workingJob(backend = echoBackend()) {
  const started = await mcpRouter({ backend });
  const job = await started.tool('chat', { message: 'hold', conversation_key: 'mine', mode: 'async' });
  await expect.poll(() => backend.runs).toEqual(['hold']);
  return { ...started, backend, task_id: job.bridge_task_id };
}

test('a chat with the id of a working job steers it once, and the result has the answer of each turn', async () => {
  const { tool, tools, client, backend, task_id } = await workingJob();
  expect(tools.find(({ name }) => name === 'hermes_chat').description).toContain('steers');
  expect(client.getInstructions()).toContain('steers');
  expect((await tool('chat', { message: 'more', conversation_key: 'mine' })).error).toEqual({
    code: 'context_busy',
    message: expect.stringContaining('with its id as task_id'),
  });

  const steering = { message: 'more', task_id, idempotency_key: 'k', mode: 'async' };
  expect(await tool('chat', steering)).toMatchObject({
    bridge_task_id: task_id,
    state: 'working',
    steered: true,
    note: expect.stringContaining('has joined the job'),
  });
  expect(await tool('chat', steering)).toMatchObject({ deduplicated: true });
  backend.release('hold');
  expect((await tool('task_wait', { task_id })).result).toBe(
    'hold\n\n[The agent went on with the job. Turn 2:]\nmore',
  );
  expect(backend.runs).toEqual(['hold', 'more']);
  expect((await tool('chat', { message: 'late', task_id })).error.code).toBe('invalid_task_state');
});

test('a job says which message did not reach its agent, and keeps none of its words', async () => {
  const { tool, task_id, router, stateDir } = await workingJob();
  const { message_id } = await tool('chat', { message: 'HUSH-HUSH', task_id, mode: 'async' });
  expect(await tool('task_cancel', { task_id })).toMatchObject({
    state: 'canceled',
    steering: { undelivered: [message_id], unconfirmed: [] },
    note: expect.stringContaining('1 later message to this task did not reach the agent.'),
  });
  await router.stop();
  const files = readdirSync(stateDir, { recursive: true, withFileTypes: true }).filter((one) => one.isFile());
  const holds = ({ parentPath, name }) => readFileSync(join(parentPath, name)).includes('HUSH-HUSH');
  expect([files.length > 0, files.filter(holds)]).toEqual([true, []]);
});

test('a parked job says why and until when, and a chat wakes it', async () => {
  const resetsAt = new Date(Date.now() + 3_600_000);
  const backend = limitedBackend(resetsAt);
  const { tool } = await mcpRouter({ backend, agent: { onLimit: 'wait' } });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'work', mode: 'async' });
  const parked = {
    state: 'queued',
    resume_at: resetsAt.toISOString(),
    note: expect.stringMatching(/^PROVIDER_USAGE_LIMIT: .* do not send it again\.$/),
  };
  await expect.poll(() => tool('task_get', { task_id })).toMatchObject({ ok: true, ...parked });
  expect((await tool('tasks_list')).tasks).toMatchObject([parked]);
  const woken = await tool('chat', { message: 'Try now.', task_id });
  expect([woken.result, woken.resume_at]).toEqual(['Done.', undefined]);
});
