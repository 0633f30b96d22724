import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
import { errors } from '../../core/index.js';
import { reloadable } from '../../core/members/reload.fixture.js';
import { echoBackend } from '../../core/router.fixture.js';
import { TaskRouter } from '../../core/router/router.js';
import { pushNotifications } from './index.js';
import { receiver } from './receiver.fixture.js';

/** A router with a task that works until `release`. */
async function holding() {
  const backend = echoBackend();
  const entries = [];
  const config = (giveUpSeconds) => () => {
    entries.push(a2aInbound({ port: 0, agents: ['agent'] }));
    const plugins = [entries.at(-1), pushNotifications({ allowHosts: ['127.0.0.1'], giveUpSeconds })];
    return { agents: { agent: { backend } }, plugins };
  };
  const { reload, submit, get } = await reloadable(config(60));
  const { id: taskId } = await submit('hold');
  await expect.poll(async () => (await get(taskId)).status.state).toBe('TASK_STATE_WORKING');
  const release = () => backend.release('hold');
  return { url: entries[0].url, taskId, release, replacePlugin: () => reload(config(61)) };
}

test('a webhook is called though a reload has replaced the plugin while its request came in', async () => {
  const { url, taskId, release, replacePlugin } = await holding();
  const hook = await receiver();
  const headers = { 'content-type': 'application/json', 'a2a-version': '1.0', expect: '100-continue' };
  const call = request(url, { method: 'POST', headers });
  await once(call, 'continue');
  await replacePlugin();
  const params = { taskId, url: hook.url };
  call.end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'CreateTaskPushNotificationConfig', params }));
  const [response] = await once(call, 'response');
  expect(await json(response)).toMatchObject({ result: params });
  release();
  await expect.poll(hook.words).toContain('COMPLETED');
});

test('a webhook is called though the store has failed to read its task once', async () => {
  const { url, taskId, release } = await holding();
  const hook = await receiver();
  const read = vi.spyOn(TaskRouter.prototype, 'eventsAfter').mockImplementationOnce(() => {
    throw errors.storeUnavailable(new Error('disk I/O error'));
  });
  onTestFinished(() => read.mockRestore());
  await rpcClient(url).call('CreateTaskPushNotificationConfig', { taskId, url: hook.url });
  expect(read).toHaveBeenCalled();
  release();
  await expect.poll(hook.words).toContain('COMPLETED');
});
