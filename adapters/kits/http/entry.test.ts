import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { linesOf } from '../../../core/control/index.js';
import { errors } from '../../../core/index.js';
import { collect, echoBackend, message, startRouter } from '../../../core/router.fixture.js';
import { bearerAuth } from '../../../plugins/bearer-auth/index.js';
import { exchange, http, rpcClient } from '../../a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../a2a-inbound/index.js';
import { httpEntry } from './index.js';

const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A third party's entry, which has no guard of its own. */
const webhook = ({ path = '/hook', ...options } = {}) =>
  httpEntry({
    name: 'webhook',
    port: 0,
    agents: ['agent'],
    path,
    routes(app, router) {
      app.post(path, (request) =>
        router.send({ message: message(request.body.text) }, request.scope('agent')),
      );
    },
    ...options,
  });

const post = (url, headers, text = 'hello') => http(url, { body: JSON.stringify({ text }), headers });

async function start(...plugins) {
  const backend = echoBackend();
  const agents = { agent: { backend }, other: { backend: echoBackend() } };
  const probe = { name: 'probe', setup: (_router, host) => void (probe.host = host) };
  return { ...(await startRouter({}, { agents, plugins: [...plugins, probe] })), backend, host: probe.host };
}

async function takePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { port: server.address().port, free: () => once(server.close(), 'close') };
}

async function freePort() {
  const { port, free } = await takePort();
  await free();
  return port;
}

test('with bearer-auth on, an entry refuses a post without a token, from a foreign Origin, or for another agent', async () => {
  vi.stubEnv('ALICE_TOKEN', 'the-token-of-alice');
  vi.stubEnv('BOB_TOKEN', 'the-token-of-bob');
  const entry = webhook();
  const callers = { alice: { tokenEnv: 'ALICE_TOKEN' }, bob: { tokenEnv: 'BOB_TOKEN', agents: ['other'] } };
  const { backend, router } = await start(entry, bearerAuth({ callers }));
  const [url, alice, origin] = [`${entry.url}/hook`, bearer('the-token-of-alice'), 'https://other.example'];

  const refusals = [];
  for (const headers of [{}, { origin }, { ...alice, origin }, bearer('the-token-of-bob')])
    refusals.push(await post(url, headers));
  expect(refusals.map(({ status, body }) => [status, body.code])).toEqual([
    [401, 'UNAUTHENTICATED'],
    ...Array(3).fill([403, 'FORBIDDEN']),
  ]);
  expect(backend.runs).toEqual([]);

  const { id } = (await post(url, alice)).body.task;
  expect((await router.getTask({ id }, { caller: 'alice' })).status.state).toBe('TASK_STATE_COMPLETED');
  await expect(router.getTask({ id })).rejects.toMatchObject({ code: 'TASK_NOT_FOUND' });
});

test("a caller's list of agents holds for a route that forgets it, and for each agent of a scope", async () => {
  vi.stubEnv('BOB_TOKEN', 'the-token-of-bob');
  const forgetful = webhook({ routes: (app) => void app.post('/hook', () => ({})) });
  const both = webhook({ agents: ['agent', 'other'] });
  const { backend } = await start(
    forgetful,
    both,
    bearerAuth({ callers: { bob: { tokenEnv: 'BOB_TOKEN', agents: ['other'] } } }),
  );
  for (const { url } of [forgetful, both])
    expect((await post(`${url}/hook`, bearer('the-token-of-bob'))).body.message).toContain(
      'not good for this agent',
    );
  expect(backend.runs).toEqual([]);
});

test("a body that does not fit a route's schema is the caller's mistake", async () => {
  const schema = { body: { type: 'object', required: ['title'] } };
  const entry = webhook({ routes: (app) => void app.post('/', { schema }, () => ({})) });
  await start(entry);
  expect(await post(entry.url)).toMatchObject({
    status: 400,
    body: { code: 'INVALID_PARAMS', message: expect.stringContaining('title') },
  });
});

test('without a token, an entry serves its owner and no web page, and says where it is', async () => {
  const entry = webhook({ label: 'Webhook' });
  const { backend, router, host } = await start(entry);
  const url = `${entry.url}/hook`;
  expect((await post(url, { origin: 'https://other.example' })).status).toBe(403);
  expect((await post(url, { 'content-type': 'text/plain' })).status).toBe(415);
  expect((await post(`${entry.url}/else`)).status).toBe(404);
  expect([(await post(url)).status, backend.runs]).toEqual([200, ['hello']]);

  expect(entry).toMatchObject({ opensPort: true, exposes: ['agent'] });
  expect(router.facts().Webhook).toBe(`${url} (no token; your OS user only)`);
  expect(host.services.get('http').listeners).toEqual([
    { name: 'webhook', url: entry.url, routes: [{ method: 'POST', path: '/hook', public: false }] },
  ]);
  await router.stop();
  await expect(post(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

test('an agent that is not configured is a mistake in the config', async () => {
  await expect(start(webhook({ agents: ['agnet'] }))).rejects.toThrow(/agents.*agnet/);
});

test('a route gets the bytes of the body, and its events are sent as SSE up to an error', async () => {
  async function* events(text) {
    yield { text };
    throw errors.taskNotFound();
  }
  const entry = webhook({
    routes: (app) =>
      void app.post('/', (request, reply) => reply.sendEvents(events(String(request.rawBody)))),
  });
  await start(entry);
  const lines = await collect(linesOf(await exchange(entry.url, { body: '[\n1 ]' })));
  expect(lines.filter(Boolean)).toEqual([
    'data: {"text":"[\\n1 ]"}',
    'event: error',
    expect.stringMatching(/^data: {"code":"TASK_NOT_FOUND","message":/),
  ]);
});

test("doctor's check wants the port free before a start, and open after it", async () => {
  const { port, free } = await takePort();
  const entry = webhook({ port });
  const verdicts = async () => {
    const findings = await Promise.all([false, true].map((running) => entry.check({}, {}, { running })));
    return findings.flat().map(({ id, ok }) => [id, ok]);
  };
  await expect(start(entry)).rejects.toThrow('is in use');
  expect(await verdicts()).toEqual([
    ['port_free', false],
    ['port_open', true],
  ]);
  await free();
  expect(await verdicts()).toEqual([
    ['port_free', true],
    ['port_open', false],
  ]);
});

test('a route that takes the agent from its URL reaches only those that its entry lists', async () => {
  const routes = (app, router) =>
    void app.get('/:agent', (request) => router.listTasks({}, request.scope(request.params.agent)));
  const entry = webhook({ routes });
  await start(entry);
  const statusFor = async (agent) => (await fetch(`${entry.url}/${agent}`)).status;
  expect([await statusFor('agent'), await statusFor('other')]).toEqual([200, 403]);
});

test("an entry from another copy of the package starts beside this one's", async () => {
  vi.resetModules();
  const copy = await import('./index.js');
  expect(copy.httpEntry).not.toBe(httpEntry);
  const other = copy.httpEntry({ name: 'other', port: 0, routes: (app) => void app.get('/', () => ({})) });
  const { host } = await start(webhook(), other);
  expect(host.services.get('http').listeners.map(({ name }) => name)).toEqual(['webhook', 'other']);
  expect((await fetch(other.url)).status).toBe(200);
});

describe('entries that name the same port', () => {
  test('all need a token once one of them is published', async () => {
    vi.stubEnv('FIRST_TOKEN', 'made-up-token-made-up-token');
    const published = webhook({ port: 1, publicUrl: 'https://agents.example.com', tokenEnv: 'FIRST_TOKEN' });
    await expect(start(webhook({ name: 'open', port: 1, path: '/open' }), published)).rejects.toThrow(
      'plugins[0].port: is shared with an entry that others can reach',
    );
  });

  test('share it, each with its own token, limit and errors', async () => {
    vi.stubEnv('HOOK_TOKEN', 'the-token-of-the-hook');
    const port = await freePort();
    const a2a = a2aInbound({ port, agents: ['agent'] });
    const hook = webhook({ port, tokenEnv: 'HOOK_TOKEN', maxBodyBytes: 1024 });
    const { backend } = await start(a2a, hook);
    const [url, token, long] = [
      `http://127.0.0.1:${port}`,
      bearer('the-token-of-the-hook'),
      'x'.repeat(2000),
    ];
    expect([a2a.url, hook.url]).toEqual([url, url]);

    expect((await post(`${url}/hook`)).body.code).toBe('UNAUTHENTICATED');
    expect((await post(`${url}/hook`, token, long)).body.code).toBe('REQUEST_TOO_LARGE');
    expect((await post(url)).body.error.code).toBe(-32600);
    expect((await post(`${url}/else`)).body.error.message).toContain('agent-card.json');
    await post(`${url}/hook`, token);
    await rpcClient(url).send(long);
    expect(backend.runs).toEqual(['hello', long]);
  });

  test('do not start if their routes or their requestSeconds clash', async () => {
    const port = await freePort();
    await expect(start(webhook({ port }), webhook({ port, name: 'second' }))).rejects.toThrow(
      /second cannot share 127.0.0.1:\d+ with another entry .*\/hook/,
    );
    await expect(start(webhook({ port }), webhook({ port, path: '/b', requestSeconds: 5 }))).rejects.toThrow(
      'requestSeconds: must be 120',
    );
  });
});
