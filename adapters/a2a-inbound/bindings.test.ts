import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { ClientFactory as LegacyClientFactory } from 'a2a-sdk-v03/client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  answerOf,
  collect,
  echoBackend,
  message,
  startRouter,
  streamedAnswer,
} from '../../core/router.fixture.js';
import { pushNotifications } from '../../plugins/index.js';
import { receiver } from '../../plugins/push-notifications/receiver.fixture.js';
import { a2aInbound, a2aPeer } from '../index.js';
import { BINDINGS, sdkClient } from './clients.fixture.js';
import { http, rpcClient, serve } from './inbound.fixture.js';

const TOKEN = 'the-token-of-this-test';

async function expectWholeClient(client) {
  expect(answerOf(await client.send('a'))).toBe('a');
  expect(streamedAnswer(await client.stream('b'))).toBe('b');
  const { id } = await client.send('hold', {}, { returnImmediately: true });
  expect((await client.cancel({ id })).status.state).toBe('TASK_STATE_CANCELED');
  expect((await client.list()).totalSize).toBe(3);
  await expect(client.get({ id: 'none' })).rejects.toMatchObject({
    name: expect.stringContaining('TaskNotFound'),
  });
}

async function expectWholeLegacyClient(url, options) {
  const client = await new LegacyClientFactory().createFromUrl(`${url}/`);
  const params = (text, configuration) => ({
    message: {
      kind: 'message',
      messageId: crypto.randomUUID(),
      role: 'user',
      parts: [{ kind: 'text', text }],
    },
    configuration,
  });
  expect(await client.sendMessage(params('a'), options)).toMatchObject({
    kind: 'task',
    status: { state: 'completed' },
    artifacts: [{ parts: [{ kind: 'text', text: 'a' }] }],
  });
  expect((await collect(client.sendMessageStream(params('b'), options))).slice(-2)).toMatchObject([
    { kind: 'artifact-update', artifact: { parts: [{ text: 'b' }] } },
    { kind: 'status-update', final: true, status: { state: 'completed' } },
  ]);
  const { id } = await client.sendMessage(params('hold', { blocking: false }), options);
  expect((await client.cancelTask({ id }, options)).status.state).toBe('canceled');
}

test.each(BINDINGS)(
  'the official client sends, streams, cancels and lists over %s, at each agent',
  async (binding) => {
    const agents = { agent: { backend: echoBackend() }, other: { backend: echoBackend() } };
    const { url } = await serve({ grpcPort: 0, agents: ['agent', 'other'] }, {}, agents);
    await expectWholeClient(await sdkClient(`${url}/agents/other`, binding));
    expect([agents.agent.backend.runs, agents.other.backend.runs.slice(0, 2)]).toEqual([[], ['a', 'b']]);
  },
);

test('the stock 0.3 client sends, streams and cancels, from the same card', async () => {
  await expectWholeLegacyClient((await serve()).url);
});

describe('behind a proxy with a path', () => {
  async function proxied(options) {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    const proxy = createServer((incoming, outgoing) => {
      if (!incoming.url.startsWith('/team/a2a/')) return outgoing.writeHead(404).end();
      const headers = { ...incoming.headers, 'x-forwarded-for': '127.0.0.1' };
      const target = router.url + incoming.url.slice('/team/a2a'.length);
      incoming.pipe(
        request(target, { method: incoming.method, headers }, (reply) =>
          reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
        ),
      );
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close().closeAllConnections());
    const publicUrl = `http://127.0.0.1:${proxy.address().port}/team/a2a`;
    const router = await serve({ publicUrl, grpcPort: 0, ...options });
    return publicUrl;
  }

  test.each(['JSONRPC', 'HTTP+JSON'])('%s works', async (binding) => {
    await expectWholeClient(await sdkClient(`${await proxied()}/agents/agent`, binding, TOKEN));
  });

  test('0.3 works', async () => {
    await expectWholeLegacyClient(await proxied(), {
      serviceParameters: { authorization: `Bearer ${TOKEN}` },
    });
  });

  test.each([
    [undefined, []],
    ['grpc.example.com:443', ['grpc.example.com:443']],
  ])('gRPC is listed only with an address of its own: %s', async (grpcPublicAddress, listed) => {
    const { body } = await http(`${await proxied({ grpcPublicAddress })}/.well-known/agent-card.json`, {
      method: 'GET',
    });
    expect(
      body.supportedInterfaces
        .filter(({ protocolBinding }) => protocolBinding === 'GRPC')
        .map(({ url }) => url),
    ).toEqual(listed);
  });
});

test('a data part that holds null is kept over gRPC, and on its way to a peer', async () => {
  const parts = [{ text: 'a' }, { data: null }];
  const behind = await serve({ grpcPort: 0 });
  const { client } = await serve({}, { backend: a2aPeer({ url: behind.url }) });
  const { peerTaskId: id } = (await client.send('', { parts })).metadata;
  expect((await (await sdkClient(behind.url, 'GRPC')).get({ id })).history[0].parts).toEqual(parts);
});

test('HTTP+JSON takes a body of null for none, as the Go SDK sends it', async () => {
  const { url, client } = await serve();
  const { id } = await client.submit('hold');
  expect((await http(`${url}/tasks/${id}:cancel`, { body: '[]' })).status).toBe(400);
  const { body } = await http(`${url}/tasks/${id}:cancel`, { body: 'null' });
  expect(body.status.state).toBe('TASK_STATE_CANCELED');
});

test("a message's webhook is called under the .NET SDK's name for it too", async () => {
  const { url, words } = await receiver();
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await startRouter(
    { backend: echoBackend() },
    { plugins: [entry, pushNotifications({ allowHosts: ['127.0.0.1'] })] },
  );
  await rpcClient(entry.url).call('SendMessage', {
    message: message('a'),
    configuration: { pushNotificationConfig: { url } },
  });
  await expect.poll(words).toContain('COMPLETED');
});
