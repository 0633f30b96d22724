import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { cappedRouter, headFor, MIB, NO_WAIT } from '../../../../cli/capped-router.fixture.js';
import { MAIN } from '../../../../cli/cli.fixture.js';
import { ControlClient } from '../../../../core/index.js';
import { linesOf } from '../../../../core/control/index.js';
import { fakeClock, message, tempFolder } from '../../../../core/router.fixture.js';
import { sessionOn } from '../../../../plugins/console/console.fixture.js';
import { bearerAuth } from '../../../../plugins/index.js';
import { envelope, http } from '../../../a2a-inbound/inbound.fixture.js';
import { everyListener, field, grpcCall, MCP_HEADERS, protobufSend } from '../listeners.fixture.js';

/** The capped router's heap is 240 MiB. */
const MAX_VALUES = 30_720;
const TOO_MANY = `The request holds more than ${MAX_VALUES} JSON values and keys.`;
const pairsOf = (bytes) => `[${'[1,2],'.repeat(bytes / 6)}[]]`;
/** JSON in which the string "DATA" is replaced by other JSON. */
const withData = (json, data) => json.replace('"DATA"', () => data);
const dataMessage = (text = 'a') => message('', { parts: [{ text }, { data: 'DATA' }] });
const listOf = (...values) => field(6, ...values);
const repeated = (bytes, count) => Buffer.alloc(bytes.length * count, bytes);

async function routerWithEveryEntry() {
  const home = tempFolder();
  const router = await cappedRouter({ home, plugins: [{ use: 'mcp-outbound', agents: ['agent'], port: 0 }] });
  const fact = (label) => new RegExp(`${label}\\W+(\\S+)`).exec(router.stdout)[1];
  const stateDir = /State:? +(.*)/.exec(router.stdout)[1];
  const page = await sessionOn({ invite: () => new ControlClient(stateDir).command('console') });
  return Object.assign(router, { page, mcp: fact('MCP over HTTP'), grpc: `http://${fact('gRPC')}` });
}

/** `a2a-router mcp`, and a function that sends it a line and resolves with the next one that it prints. */
function relayTo({ home }) {
  const args = [MAIN, 'mcp', '--config', join(home, 'a2a-router.config.mjs')];
  const child = spawn(process.execPath, args, { env: { HOME: home }, stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => child.kill());
  const replies = linesOf(child.stdout);
  const tell = (line) => child.stdin.write(`${line}\n`);
  return { tell, ask: async (line) => (tell(line), JSON.parse((await replies.next()).value)) };
}

async function expectHttpToRefuse({ url, mcp, page, client }) {
  const legacy = {
    messageId: 'm',
    role: 'user',
    kind: 'message',
    parts: [{ kind: 'data', data: { a: 'DATA' } }],
  };
  const calls = [
    [url, envelope('SendMessage', { message: dataMessage() })],
    [url, envelope('message/send', { message: legacy })],
    [`${url}/message:stream`, JSON.stringify({ message: dataMessage() })],
    [mcp, envelope('tools/call', { name: 'agent_status', _meta: { a: 'DATA' } }), MCP_HEADERS],
    [`${page.origin}/api/messages`, '{"text":"DATA"}', { authorization: `Bearer ${page.token}` }, 7 * MIB],
  ];
  for (const [address, json, headers, bytes = 15 * MIB] of calls) {
    const body = withData(json, pairsOf(bytes));
    const sent = Array.from({ length: 4 }, () => http(address, { body, headers }));
    expect((await http(`${url}/health`, { method: 'GET' })).status).toBe(200);
    const replies = await Promise.all(sent);
    expect(replies.filter(({ status }) => status !== 413 && status !== 429)).toEqual([]);
    expect(JSON.stringify(replies.find(({ status }) => status === 413).body)).toContain(TOO_MANY);
  }
  expect((await client.list()).totalSize).toBe(0);
}

/** Also a value that is nested too deep or cut short. */
async function expectGrpcToRefuse(router) {
  const { grpc, client } = router;
  const emptyList = field(1, listOf());
  const entry = field(1, field(1, 'key'), field(2, listOf()));
  const send = (value) => grpcCall(grpc, 'sendMessage', protobufSend(field(4, value)));
  for (const value of [
    listOf(repeated(emptyList, 3_900_000)),
    field(5, repeated(entry, 1_400_000)),
    listOf(repeated(field(1), MAX_VALUES)),
  ])
    expect(await send(value)).toMatchObject({ code: 3, details: expect.stringContaining(TOO_MANY) });

  const nested = (levels) =>
    Array.from({ length: levels }).reduce((inner) => listOf(field(1, inner)), listOf());
  for (const levels of [100, 10_000])
    expect(await send(nested(levels))).toMatchObject({ code: 3, details: expect.stringContaining('nested') });
  expect((await grpcCall(grpc, 'sendMessage', protobufSend(field(1, 'cut')).subarray(0, -1))).code).toBe(3);
  expect((await client.list()).totalSize).toBe(0);
  expect(router.stderr).not.toContain('"level":"error"');

  expect((await send(listOf(repeated(field(1, [4 << 3, 1]), MAX_VALUES - 100)))).code).toBe(0);
}

/** Under the request's id. A large request counts until it is over. */
async function expectRelayToRefuse(router) {
  const { ask, tell } = relayTo(router);
  const params = { name: 'agent_status', _meta: { a: 'DATA' } };
  const idLast = JSON.stringify({ method: 'tools/call', params, jsonrpc: '2.0', id: 7 });
  for (const json of [envelope('tools/call', params), idLast]) {
    const reply = await ask(withData(json, pairsOf(6 * MIB)));
    expect(reply).toMatchObject({ id: 7, error: { message: expect.stringContaining(TOO_MANY) } });
  }
  const text = (bytes) => JSON.stringify('x'.repeat(bytes));
  expect((await ask(withData(idLast, text(16 * MIB)))).error.message).toContain('larger than');
  for (let n = 0; n < 3; n++) expect(await ask(withData(idLast, text(8 * MIB)))).toHaveProperty('result');

  const chat = { ...params, name: 'agent_chat', arguments: { message: 'hold', mode: 'sync' } };
  tell(withData(envelope('tools/call', chat).replace('"id":7', '"id":8'), text(8 * MIB)));
  expect((await ask(withData(idLast, text(8 * MIB)))).error.message).toContain('Large requests fill');
  tell(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 8 } }));
  expect(await ask(withData(idLast, text(8 * MIB)))).toHaveProperty('result');
}

test('megabytes of small values are refused on every entry, but not inside a string, and the router keeps answering', async () => {
  const router = await routerWithEveryEntry();
  await expectHttpToRefuse(router);
  await expectGrpcToRefuse(router);
  await expectRelayToRefuse(router);
  expect((await router.client.send(`\\"${pairsOf(MIB)}\\`)).status.state).toBe('TASK_STATE_COMPLETED');
  await router.expectAlive();
});

describe('the costliest values, up to the limit', () => {
  // V8 gives an object with a low index as its key a slot for every index below it.
  const data = `[${Array(MAX_VALUES / 3 - 20).fill('{"34":1}')}]`;
  const send = (url, configuration) =>
    http(url, {
      body: withData(envelope('SendMessage', { message: dataMessage('hold'), configuration }), data),
    });

  test('are served while their tasks run and queue', async () => {
    const { url, client, go } = await cappedRouter();
    for (let n = 0; n < 40; n++) expect((await send(url, NO_WAIT)).body).toHaveProperty('result.task');
    go();
    await expect.poll(async () => (await client.list({ status: 'TASK_STATE_COMPLETED' })).totalSize).toBe(40);
  });

  test('take memory for what they become, while their callers wait', async () => {
    const { url, go } = await cappedRouter();
    const statuses = [];
    const sent = Array.from({ length: 40 }, () =>
      send(url, { historyLength: 0 }).then(({ status }) => statuses.push(status)),
    );
    await expect.poll(() => statuses.length).toBeGreaterThanOrEqual(33);
    expect(new Set(statuses)).toEqual(new Set([429]));
    go();
    await Promise.all(sent);
    expect(statuses).toContain(200);
  });
});

describe('a 429', () => {
  const uploads = [
    [`${headFor(8 * MIB)}Connection: close\r\n\r\n`, 'x'.repeat(8 * MIB)],
    [
      `${headFor(0).replace('Content-Length: 0', 'Transfer-Encoding: chunked')}Connection: close\r\n\r\n800000\r\n${'x'.repeat(2 * MIB)}`,
      `${'x'.repeat(6 * MIB)}\r\n0\r\n\r\n`,
    ],
  ];

  test('comes before an upload of stated or unstated length has ended, and lets it end', async () => {
    const { url, client } = await cappedRouter();
    await client.stream('hold'.padEnd(14 * MIB)).next();
    for (const [start, rest] of uploads) {
      const socket = connect(new URL(url).port, '127.0.0.1').setEncoding('utf8');
      let reply = '';
      socket.on('data', (text) => (reply += text)).write(start);
      await expect
        .poll(() => reply)
        .toMatch(/^HTTP\/1.1 429 .*\r\nretry-after: 1\r\n.*SERVER_OVERLOADED.*\}$/s);
      socket.write(rest);
      expect(await once(socket, 'close')).toEqual([false]);
    }
  });

  const retryOf = ({ status, headers }) => [status, headers['retry-after']];
  function expectRetryInfo({ code, metadata }, seconds) {
    expect([code, metadata.get('grpc-retry-pushback-ms')]).toEqual([8, [String(seconds * 1000)]]);
    const info = field(
      3,
      field(1, 'type.googleapis.com/google.rpc.RetryInfo'),
      field(2, field(1, [8, seconds])),
    );
    expect(metadata.get('grpc-status-details-bin')[0].includes(info)).toBe(true);
  }

  test('for a full queue says when to try again', async () => {
    const started = await everyListener({ agent: { concurrency: 1, maxQueued: 1 } });
    const { urls, submit, reach } = started;
    await reach((await submit('hold')).id, 'WORKING');
    await submit('queued');
    const params = { message: message('a') };
    const replies = [
      await http(`${urls.a2a}/message:send`, { body: JSON.stringify(params) }),
      await (await sessionOn(started)).call('messages', { agent: 'agent', messageId: 'm', text: 'a' }),
      await http(urls.a2a, { body: envelope('SendMessage', params) }),
    ];
    expect(replies.map(retryOf)).toEqual([429, 429, 200].map((status) => [status, '1']));
    expectRetryInfo(await grpcCall(urls.grpc, 'sendMessage', protobufSend(field(1, 'a'))), 1);
  });

  test("for a caller's rate says when its next request is due", async () => {
    fakeClock(['Date']);
    const token = 'the-token-of-this-test';
    vi.stubEnv('ALICE_TOKEN', token);
    const callers = { alice: { tokenEnv: 'ALICE_TOKEN', requestsPerMinute: 1 } };
    const { urls } = await everyListener({ plugins: [bearerAuth({ callers })] });
    const headers = { authorization: `Bearer ${token}`, ...MCP_HEADERS };
    const post = (url) => http(url, { headers, body: envelope('ListTasks', {}) });
    expect(retryOf(await post(urls.a2a))).toEqual([200, undefined]);
    const replies = [
      ...(await Promise.all([urls.a2a, `${urls.a2a}/message:send`, urls.mcp].map(post))),
      await http(urls.metrics, { method: 'GET', headers }),
    ];
    expect(replies.map(retryOf)).toEqual(Array(4).fill([429, '60']));
    expectRetryInfo(await grpcCall(urls.grpc, 'listTasks', Buffer.alloc(0), token), 60);
  });
});
