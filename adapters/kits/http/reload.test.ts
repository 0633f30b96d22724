import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { freePortPair } from '../../../cli/cli.fixture.js';
import { reloadable } from '../../../core/members/reload.fixture.js';
import { answerOf, collect, echoBackend, statusTextOf } from '../../../core/router.fixture.js';
import { bearerAuth, pushNotifications } from '../../../plugins/index.js';
import { receiver } from '../../../plugins/push-notifications/receiver.fixture.js';
import { BINDINGS, sdkClient } from '../../a2a-inbound/clients.fixture.js';
import { envelope, http, keptAlive, rpcClient } from '../../a2a-inbound/inbound.fixture.js';
import { a2aInbound, mcpOutbound } from '../../index.js';
import { mcpClient, overHttp } from '../../mcp-outbound/mcp.fixture.js';

const environment = { ALICE: 'token-of-alice', BOB: 'token-of-bob' };
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const auth = (callers) =>
  bearerAuth({
    callers: Object.fromEntries(
      Object.entries(callers).map(([name, agents]) => [name, { tokenEnv: name.toUpperCase(), agents }]),
    ),
  });
const both = { alice: ['agent'], bob: ['agent'] };

/** Two agents on one backend that no reload changes. `change(make)` reloads with the plugins that `make()` returns. */
async function served(first = () => [a2aInbound({ port: 0, grpcPort: 0, agents: ['agent', 'other'] })]) {
  const backend = echoBackend();
  const config = (plugins) => () => ({
    agents: { agent: { backend, concurrency: 3 }, other: { backend } },
    plugins: plugins(),
  });
  const rig = await reloadable(config(first));
  const change = (make, options) => rig.reload(config(make), { environment, ...options });
  const withCallers = (callers, options) => change(() => [...first(), auth(callers)], options);
  const url = /http:\/\/[^/]+/.exec(rig.router.facts()['Agent Card'])[0];
  const running = (count) => expect.poll(() => backend.runs.length).toBe(count);
  return { ...rig, backend, url, change, withCallers, running };
}

test.each(BINDINGS)(
  "over %s, a revoked caller's calls close and its queued tasks end, while another's go on",
  async (binding) => {
    const { url, backend, withCallers, running, router } = await served();
    await withCallers(both);
    const [alice, bob] = await Promise.all(
      [environment.ALICE, environment.BOB].map((token) => sdkClient(url, binding, token)),
    );
    const kept = alice.stream('hold alice');
    const closed = [bob.stream('hold bob'), bob.send('hold bob too')].map((call) =>
      call.then(
        () => 'ended',
        () => 'closed',
      ),
    );
    await running(3);
    const queued = await bob.send('queued', {}, { returnImmediately: true });

    // The second also looks at calls that an earlier config has let in.
    await withCallers({ ...both, alice: ['agent', 'other'] });
    await withCallers({ alice: ['agent'] });
    expect(await Promise.all(closed)).toEqual(['closed', 'closed']);
    await expect(bob.list()).rejects.toThrow();
    expect(statusTextOf(await router.waitForTask({ id: queued.id }, { caller: 'bob' }))).toMatch(
      /CALLER_REMOVED/,
    );
    backend.release('hold alice');
    expect((await kept).at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  },
);

test('a replaced token gets 401 on a connection that it has used, and a lost agent closes its stream', async () => {
  const { url, withCallers, running } = await served();
  await withCallers(both);
  const agent = keptAlive();
  const statusFor = async (token) =>
    (await http(url, { body: envelope('ListTasks', {}), headers: bearer(token), agent })).status;
  expect(await statusFor(environment.BOB)).toBe(200);
  const stream = collect(rpcClient(url, bearer(environment.ALICE)).stream('hold')).catch(() => 'closed');
  await running(1);
  await withCallers({ ...both, alice: ['other'] }, { environment: { BOB: 'new-token-of-bob' } });
  expect([await statusFor(environment.BOB), await statusFor('new-token-of-bob'), await stream]).toEqual([
    401,
    200,
    'closed',
  ]);
  expect(Object.values(agent.freeSockets).flat()).toHaveLength(1);
});

test("a revoked caller's MCP call closes, and a removed entry's port does while its turn goes on", async () => {
  const port = await freePortPair();
  const entries = () => [
    a2aInbound({ port: 0, agents: ['agent'] }),
    mcpOutbound({ port, agents: ['agent'] }),
  ];
  const { withCallers, change, running, backend } = await served(entries);
  await withCallers(both);
  const url = `http://127.0.0.1:${port}/mcp`;
  const [alice, bob] = await Promise.all(
    [environment.ALICE, environment.BOB].map((token) => mcpClient(overHttp(url, bearer(token)), 'agent')),
  );
  const broken = new Promise((resolve) => (bob.client.onerror = resolve));
  const kept = alice.tool('chat', { message: 'hold alice', mode: 'sync' });
  bob.tool('chat', { message: 'hold bob', mode: 'sync' }).catch(() => {});
  await running(2);
  await withCallers({ alice: ['agent'] });
  await broken;
  backend.release('hold alice');
  expect((await kept).state).toBe('completed');
  await change(() => [entries()[0]]);
  await expect.poll(() => http(url, { body: '{}' }).catch(({ code }) => code)).toBe('ECONNREFUSED');
});

test('no request is refused or lost while reloads go on', async () => {
  const { url, withCallers, backend } = await served();
  await withCallers(both);
  let isOver = false;
  const send = async (agent) => {
    const client = rpcClient(url, bearer(environment.ALICE), agent);
    let sent = 0;
    for (; !isOver && sent < 250; sent++) expect(answerOf(await client.send('hi'))).toBe('hi');
    return sent;
  };
  const senders = [send(keptAlive()), send(false)];
  for (let round = 0; round < 10; round++) await withCallers(round % 2 ? both : { alice: ['agent'] });
  isOver = true;
  const [kept, fresh] = await Promise.all(senders);
  expect(backend.runs).toHaveLength(kept + fresh);
});

test('a taken port, or an entry left open to others, changes nothing, not even who is a caller', async () => {
  const published = () => a2aInbound({ port: 0, agents: ['agent'], publicUrl: 'https://router.example' });
  const { url, change, backend, running } = await served(() => [a2aInbound({ port: 0, agents: ['agent'] })]);
  await change(() => [published(), auth(both)]);
  const bob = rpcClient(url, bearer(environment.BOB));
  await bob.submit('hold', { contextId: 'c' });
  const behind = await bob.submit('behind', { contextId: 'c' });
  await running(1);

  const taken = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void taken.close());
  await once(taken, 'listening');
  const onTaken = () => [
    published(),
    auth({ alice: ['agent'] }),
    mcpOutbound({ port: taken.address().port, agents: ['agent'] }),
  ];
  await expect(change(onTaken)).rejects.toMatchObject({ code: 'PORT_IN_USE' });
  await expect(change(() => [published()])).rejects.toThrow(/plugins\[0\].publicUrl/);
  await change(() => [published(), auth(both)]);
  backend.release('hold');
  await expect.poll(async () => answerOf(await bob.get(behind.id))).toBe('behind');
});

test.each([
  ['runs nothing if the reload is refused', true, []],
  ['serves it once the reload has taken effect', false, ['early']],
])('a port that a reload opens holds a message back, and %s', async (_what, isRefused, runs) => {
  const { change, backend } = await served();
  const entry = () => a2aInbound({ port: 0, agents: ['agent'] });
  let sent;
  const slow = {
    name: 'slow',
    async start(_router, host) {
      const [, { url }] = host.services.get('http').listeners;
      sent = rpcClient(url, bearer(environment.BOB)).send('early');
      await Promise.race([sent, sleep(300)]);
      if (isRefused || backend.runs.length > 0) throw new Error('No.');
    },
  };
  await change(() => [entry(), entry(), auth(both), slow]).catch(() => undefined);
  expect([await sent.then(Boolean, () => false), backend.runs]).toEqual([!isRefused, runs]);
});

test('a webhook gets each event once, also if the callers change meanwhile', async () => {
  const { url, withCallers, backend, running } = await served(() => [
    a2aInbound({ port: 0, agents: ['agent'] }),
    pushNotifications({ allowHosts: ['127.0.0.1'] }),
  ]);
  const [hook, client] = [await receiver(), rpcClient(url)];
  const { id } = await client.submit('hold');
  await running(1);
  await client.call('CreateTaskPushNotificationConfig', { taskId: id, url: hook.url });
  await withCallers(both);
  backend.release('hold');
  await expect.poll(hook.words).toContain('COMPLETED');
  expect(hook.words()).toEqual(['hold', 'COMPLETED']);
});
