import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
import { errors } from '../../core/index.js';
import { message, startRouter } from '../../core/router.fixture.js';
import { defaultStorage } from '../../core/control/default-storage.js';
import { pushNotifications } from './index.js';
import { receiver } from './receiver.fixture.js';

const asker = {
  name: 'asker',
  async *run(turn) {
    await turn.ask('Sure?');
  },
};

async function serve(plugins = []) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const all = [entry, pushNotifications({ allowHosts: ['127.0.0.1'] }), ...plugins];
  const started = await startRouter({ backend: asker }, { plugins: all });
  const hook = await receiver();
  async function call(method, params) {
    const { result, error } = await rpcClient(entry.url).call(method, params);
    if (error) throw new Error(error.message);
    return result;
  }
  const { id: taskId } = await started.send('go');
  return {
    ...started,
    hook,
    taskId,
    create: (id) => call('CreateTaskPushNotificationConfig', { taskId, id, url: hook.url }),
    ids: async () => (await call('ListTaskPushNotificationConfigs', { taskId })).configs.map(({ id }) => id),
    answer: (id, fields) =>
      call('SendMessage', {
        message: message('yes', fields),
        configuration: { taskPushNotificationConfig: { id, url: hook.url } },
      }),
  };
}

test('an answer that comes with an eleventh webhook is refused, and is not delivered', async () => {
  const { create, answer, ids, get, taskId } = await serve();
  const created = await Promise.allSettled(Array.from({ length: 12 }, (_, n) => create(`hook-${n}`)));
  expect(created.filter(({ status }) => status === 'fulfilled')).toHaveLength(10);
  const before = await get(taskId);
  for (const fields of [{ taskId }, { contextId: before.contextId }])
    await expect(answer('eleventh', fields)).rejects.toThrow('10 webhooks');
  expect(await get(taskId)).toEqual(before);
  expect((await answer((await ids())[0], { taskId })).task.status.state).toBe('TASK_STATE_COMPLETED');
});

test('a message and its webhook need one write, so a store that fails in between cannot part them', async () => {
  let isFailing = false;
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    const updateRecords = (changes) =>
      isFailing ? Promise.reject(errors.storeUnavailable(new Error('full'))) : store.updateRecords(changes);
    return { queue, store: { ...store, updateRecords } };
  }
  const { create, answer, ids, hook, taskId } = await serve([{ name: 'failing', storage }]);
  isFailing = true;
  await expect(create('refused')).rejects.toThrow('cannot use its store');
  await answer('taken', { taskId });
  await expect.poll(hook.words).toEqual(['SUBMITTED', 'WORKING', 'COMPLETED']);
  expect(await ids()).toEqual(['taken']);
});
