import { expect, test } from 'vitest';
import { errors } from '../../core/index.js';
import { echoBackend } from '../../core/router.fixture.js';
import { rawPeer } from '../a2a-peer/peers.fixture.js';
import { a2aPeer, hermesPeer } from '../index.js';
import { mcpRouter } from './mcp.fixture.js';

const gaveUp = (text) => (call) =>
  call.result({ id: 't', status: { state: 'TASK_STATE_FAILED', message: { parts: [{ text }] } } });

test.each([
  ["a peer's internal error", a2aPeer, ({ error }) => error(-32603, 'boom'), 'a2a_peer_error'],
  ["Hermes' timeout", hermesPeer, gaveUp('[agent did not reply in time]'), 'hermes_gave_up'],
  ["a Hermes profile's timeout", hermesPeer, gaveUp('[profile did not reply in time]'), 'hermes_gave_up'],
])('%s is an unknown outcome, and no failure', async (_, backendFor, answer, code) => {
  const { url, sends } = await rawPeer(answer);
  const { call } = await mcpRouter({ backend: backendFor({ url }), agent: { recheckSeconds: 0 } });
  const { isError, structuredContent: job } = await call('chat', { message: 'go' });
  expect([isError, job.state, job.retryable, sends().length]).toEqual([
    false,
    'outcome_unknown',
    undefined,
    1,
  ]);
  expect(job.error).toEqual({ code, message: expect.stringMatching(/may (still )?have run/) });
});

test('a chat whose wait fails gives its job, and no refusal', async () => {
  const backend = echoBackend();
  const { router, tool } = await mcpRouter({ backend });
  const waitForTask = router.waitForTask;
  router.waitForTask = () => Promise.reject(errors.tooManyStreams(1));
  const job = await tool('chat', { message: 'hold' });
  expect(job).toMatchObject({
    ok: true,
    timed_out: true,
    note: expect.stringContaining('do not send it again'),
  });

  router.waitForTask = waitForTask;
  backend.release('hold');
  expect((await tool('task_wait', { task_id: job.bridge_task_id })).result).toBe('hold');
});

test('a chat that the store may have kept is retryable only with a key', async () => {
  const { router, tool } = await mcpRouter({ backend: echoBackend() });
  router.hooks.task.admit.tap('outage', () => {
    throw errors.storeUnavailable(new Error('away'));
  });
  expect(await tool('chat', { message: 'a' })).toMatchObject({
    retryable: false,
    error: { code: 'store_unavailable', message: expect.stringContaining('hermes_tasks_list') },
  });
  expect((await tool('chat', { message: 'a', idempotency_key: 'k' })).retryable).toBe(true);
});
