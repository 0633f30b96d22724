import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
import { commandIn } from '../../cli/cli.fixture.js';
import { reloadable } from '../../core/members/reload.fixture.js';
import { chunk, echoBackend, message, startRouter, tempFolder } from '../../core/router.fixture.js';
import { pushNotifications } from './index.js';
import { receiver } from './receiver.fixture.js';
import { Targets } from './targets.js';

const ALL = ['SUBMITTED', 'WORKING', '1', '2', '3', 'COMPLETED'];
const counting = {
  name: 'counting',
  run: () => ['1', '2', '3'].map((text) => chunk(text, { append: true })),
};
const sendWith = (client, config, fields) =>
  client.call('SendMessage', {
    message: message('go', fields),
    configuration: { taskPushNotificationConfig: config },
  });

async function serveHooks(options = { allowHosts: ['127.0.0.1'] }) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const started = await startRouter({ backend: counting }, { plugins: [entry, pushNotifications(options)] });
  const client = rpcClient(entry.url);
  const gaveUp = () => expect.poll(() => started.logLines.join()).toContain('gave up on a webhook');
  return { ...started, client, gaveUp, send: (config, fields) => sendWith(client, config, fields) };
}

test('events come in order with the credentials, though the webhook fails at first, and once for a repeated message', async () => {
  const hook = await receiver((response, call) => [1, 2, 5].includes(call) && response.writeHead(503).end());
  const { send, logLines } = await serveHooks();
  const config = {
    url: hook.url,
    token: 'its-token',
    authentication: { scheme: 'Bearer', credentials: 'its-secret' },
  };
  await send(config, { messageId: 'm' });
  await send(config, { messageId: 'm' });
  await expect.poll(hook.words).toEqual(ALL);
  expect(hook.taken[0].headers).toMatchObject({
    authorization: 'Bearer its-secret',
    'x-a2a-notification-token': 'its-token',
    'content-type': 'application/a2a+json',
  });
  expect([hook.calls, /its-(token|secret)/.test(logLines.join())]).toEqual([ALL.length + 3, false]);
});

test('an event is read once for a webhook that takes it', async () => {
  const hook = await receiver();
  const { send, router } = await serveHooks();
  const reads = vi.spyOn(Object.getPrototypeOf(router), 'eventsAfter');
  onTestFinished(() => reads.mockRestore());
  await send({ url: hook.url });
  await expect.poll(hook.words).toEqual(ALL);
  const positions = reads.mock.calls.map(([, seq]) => seq);
  expect(positions.length).toBeGreaterThanOrEqual(ALL.length);
  expect(positions).toEqual([...new Set(positions)]);
});

test('a webhook of 0.3 gets the task as its caller reads it, without the name of that caller', async () => {
  const hook = await receiver();
  const { client } = await serveHooks();
  const { result } = await client.call('message/send', {
    message: message('go'),
    configuration: { pushNotificationConfig: { url: hook.url } },
  });
  await expect.poll(() => hook.taken.at(-1)?.body.status.state).toBe('completed');
  expect(hook.taken.at(-1).body).toEqual((await client.call('tasks/get', { id: result.id })).result);
});

test('a webhook of 0.3 stays due while no entry speaks 0.3', async () => {
  let isDown = true;
  const hook = await receiver((response) => isDown && response.writeHead(503).end());
  const { client, router, stateDir } = await serveHooks();
  await client.call('message/send', {
    message: message('go'),
    configuration: { pushNotificationConfig: { url: hook.url } },
  });
  await router.stop();
  isDown = false;
  const restart = (...entries) =>
    startRouter(
      { backend: counting },
      { stateDir, plugins: [...entries, pushNotifications({ allowHosts: ['127.0.0.1'] })] },
    );
  const without = await restart();
  await without.send('go');
  await without.router.stop();
  expect([hook.taken, without.logLines.join()]).toEqual([[], expect.stringContaining('0.3 wait for')]);
  await restart(a2aInbound({ port: 0, agents: ['agent'] }));
  await expect
    .poll(() => hook.taken[0]?.body)
    .toMatchObject({ kind: 'task', status: { state: 'completed' } });
});

test('a webhook that never answers holds up neither its task nor another webhook', async () => {
  const [dead, live] = [await receiver(() => 'never'), await receiver()];
  const { send } = await serveHooks();
  const tasks = await Promise.all(Array.from({ length: 20 }, () => send({ url: dead.url })));
  expect(new Set(tasks.map(({ result }) => result.task.status.state))).toEqual(
    new Set(['TASK_STATE_COMPLETED']),
  );
  await send({ url: live.url });
  await expect.poll(live.words).toEqual(ALL);
  expect(dead.calls).toBe(20);
});

test('delivery goes on after kill -9 where it was', async () => {
  let isDown = true;
  const hook = await receiver((response, call) => isDown && call > 3 && response.writeHead(503).end());
  const home = tempFolder();
  writeFileSync(
    join(home, 'a2a-router.config.mjs'),
    `const run = () => ${JSON.stringify(counting.run())};
     export default { agents: { agent: { backend: { name: 'counting', run } } }, plugins: [
       { use: 'a2a-inbound', port: 0, agents: ['agent'] }, { use: 'push-notifications', allowHosts: ['127.0.0.1'] }] };`,
  );
  const first = await commandIn(home).start();
  await sendWith(first.client, { url: hook.url });
  await expect.poll(() => hook.calls).toBeGreaterThan(3);
  first.child.kill('SIGKILL');
  await first.exited;
  isDown = false;
  await commandIn(home).start();
  await expect.poll(hook.words).toEqual(['SUBMITTED', 'WORKING', '1', ...ALL.slice(2)]);
});

test('a redirect is not followed', async () => {
  const elsewhere = await receiver();
  const hook = await receiver((response) => response.writeHead(307, { location: elsewhere.url }).end());
  const { send, gaveUp } = await serveHooks({ allowHosts: ['127.0.0.1'], giveUpSeconds: 0 });
  await send({ url: hook.url });
  await gaveUp();
  expect([hook.calls, elsewhere.calls]).toEqual([1, 0]);
});

test.each([
  [[], false],
  [['other.test'], false],
  [['HOOKS.test'], true],
  [['127.0.0.1'], true],
])('with allowHosts %j, a name that resolves to loopback is called: %s', async (allowHosts, isCalled) => {
  const hook = await receiver();
  const { send, gaveUp } = await serveHooks({
    allowHosts,
    resolver: async () => [{ address: '127.0.0.1', family: 4 }],
  });
  await send({ url: `http://hooks.test:${hook.port}/` });
  await (isCalled ? expect.poll(hook.words).toEqual(ALL) : gaveUp());
  expect(hook.calls).toBe(isCalled ? ALL.length : 0);
});

test('a loopback address, however it is spelt, is refused with its message, which makes no task', async () => {
  const hook = await receiver();
  const { send, client } = await serveHooks({});
  for (const host of ['127.0.0.1', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])
    expect((await send({ url: `http://${host}:${hook.port}/` })).error.message).toContain('allowHosts');
  expect((await send({ url: 'https://hooks.invalid/', token: 'a\r\nb: c' })).error.message).toContain(
    'token must be printable',
  );
  expect([(await client.list()).totalSize, hook.calls]).toEqual([0, 0]);
});

test.each([
  [['10.0.0.1', '172.16.0.1', '192.168.0.1', '100.64.0.1', '169.254.0.1', '0.0.0.0'], undefined],
  [['::1', '::', 'fe80::1', 'fd00::1', '::ffff:10.0.0.1', '64:ff9b::a00:1'], undefined],
  [['10.0.0.1', '93.184.215.14'], [{ address: '93.184.215.14' }]],
])('of the addresses %j, the lookup gives out %j', async (addresses, given) => {
  const { lookup } = new Targets([], async () => addresses.map((address) => ({ address })));
  expect(
    await new Promise((done) =>
      lookup('hooks.test', { all: true }, (error, found) => done(error ? undefined : found)),
    ),
  ).toEqual(given);
});

test("a caller that a reload removes hears no more of its running turn, and another's webhook goes on", async () => {
  const backend = echoBackend();
  const entries = [];
  const config = (callers) => () => {
    const auth = {
      name: 'auth',
      callers: callers.map((caller) => ({ caller })),
      setup: ({ hooks }) => hooks.authenticate.tap('auth', ({ token }) => ({ caller: token })),
    };
    entries.push(a2aInbound({ port: 0, agents: ['agent'] }));
    return {
      agents: { agent: { backend } },
      plugins: [auth, entries.at(-1), pushNotifications({ allowHosts: ['127.0.0.1'] })],
    };
  };
  const { reload, logLines } = await reloadable(config(['alice', 'bob']));
  const hooks = { alice: await receiver(), bob: await receiver() };
  for (const [caller, { url, words }] of Object.entries(hooks)) {
    await rpcClient(entries[0].url, { authorization: `Bearer ${caller}` }).call('SendMessage', {
      message: message('hold'),
      configuration: { returnImmediately: true, taskPushNotificationConfig: { url } },
    });
    await expect.poll(words).toEqual(['SUBMITTED', 'WORKING']);
  }
  await reload(config(['alice']));
  backend.release('hold');
  await expect.poll(hooks.alice.words).toContain('COMPLETED');
  await expect.poll(() => logLines.join()).toContain('Its caller may no longer use the agent.');
  expect(hooks.bob.words()).toEqual(['SUBMITTED', 'WORKING']);
});
