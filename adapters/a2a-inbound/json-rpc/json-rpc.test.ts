import { describe, expect, test, vi } from 'vitest';
import { linesOf } from '../../../core/control/index.js';
import {
  answerOf,
  collect,
  echoBackend,
  fakeClock,
  message,
  streamedAnswer,
} from '../../../core/router.fixture.js';
import { envelope, exchange, http, keptAlive, rpcClient, serve } from '../inbound.fixture.js';

const sending = (fields, rest) => envelope('SendMessage', { message: message('a', fields), ...rest });
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));

describe('bad input gets the right error and creates nothing', () => {
  const CASES = [
    ['broken JSON', '{"jsonrpc":', -32700],
    ['an empty body', '', -32700],
    ['bytes that are not UTF-8', Buffer.from(sending({ parts: [{ text: 'é' }] }), 'latin1'), -32700],
    ['null', 'null', -32600],
    ['a batch', `[${sending()}]`, -32600],
    ['another JSON-RPC version', sending().replace('2.0', '1.0'), -32600],
    ['no id', sending().replace('"id":7,', ''), -32600],
    ['nesting of 65 levels', sending({ parts: [{ data: nested(60) }] }), -32600],
    ['nesting of a million levels', '['.repeat(1e6), -32600],
    ['an unknown method', envelope('constructor', {}), -32601],
    ['params in a list', envelope('SendMessage', []), -32602],
    ['no params', envelope('SendMessage'), -32602],
    ['empty parts', sending({ parts: [] }), -32602],
    ['parts that are text', sending({ parts: 'x' }), -32602],
    ['a null part', sending({ parts: [null] }), -32602],
    ['a part without content', sending({ parts: [{}] }), -32602],
    ['more than 1000 parts', sending({ parts: Array(1001).fill({ text: 'a' }) }), -32602],
    ['text that is an object', sending({ parts: [{ text: { a: 1 } }] }), -32602],
    ['bad base64', sending({ parts: [{ raw: '%%%%' }] }), -32602],
    ['metadata in a list', sending({ metadata: [] }), -32602],
    ['an empty messageId', sending({ messageId: '' }), -32602],
    ['no role', sending({ role: undefined }), -32602],
    ['a boolean in quotes', sending({}, { configuration: { returnImmediately: 'false' } }), -32602],
    ['a fractional historyLength', sending({}, { configuration: { historyLength: 1.5 } }), -32602],
    ['a message to an unknown task', sending({ taskId: 'none' }), -32001],
    ['getting an unknown task', envelope('GetTask', { id: 'none' }), -32001],
    ['canceling an unknown task', envelope('CancelTask', { id: 'none' }), -32001],
    ['subscribing to an unknown task', envelope('SubscribeToTask', { id: 'none' }), -32001],
    ['a webhook', sending({}, { configuration: { taskPushNotificationConfig: { url: 'x' } } }), -32003],
    ['the extended card', envelope('GetExtendedAgentCard'), -32004],
    ['an image', sending({ parts: [{ raw: 'AAAA', mediaType: 'image/png' }] }), -32005],
  ];

  test('in the body, the envelope or the params', async () => {
    const { url, router } = await serve();
    const agent = keptAlive();
    for (const [name, body, code] of CASES) {
      const response = await http(url, { body, agent });
      const { error } = response.body;
      expect.soft([response.status, error.code], name).toEqual([200, code]);
      expect.soft(error.data[0]['@type'], name).toBe('type.googleapis.com/google.rpc.ErrorInfo');
      expect.soft(JSON.stringify(response.body), name).not.toMatch(/\.[jt]s:\d|TypeError|SyntaxError|FST_/);
      expect((await router.listTasks()).totalSize, name).toBe(0);
    }
  });

  test.each([
    ['declared', { 'content-length': 16 * 1024 * 1024 + 1 }, {}],
    ['chunked', { 'transfer-encoding': 'chunked' }, { maxBodyBytes: 1024 }],
  ])('a %s body over the limit', async (_, headers, options) => {
    const { url, client } = await serve(options);
    const response = await http(url, { headers, body: sending({ parts: [{ text: 'x'.repeat(2000) }] }) });
    expect(response.status).toBe(413);
    expect(response.body.error.message).toBe(
      `The request is larger than ${options.maxBodyBytes ?? 16777216} bytes.`,
    );
    expect((await client.list()).totalSize).toBe(0);
  });

  test('a full queue of 1,000, marked retryable', async () => {
    const { client, submit, reach } = await serve({}, { concurrency: 1 });
    await reach((await submit('hold')).id, 'WORKING');
    await Promise.all(Array.from({ length: 1000 }, () => submit('waiting')));
    const { error } = await client.call('SendMessage', { message: message('one more') });
    expect(error).toMatchObject({
      code: -32000,
      data: [{ reason: 'SERVER_OVERLOADED', metadata: { retryable: 'true' } }],
    });
    expect((await client.list()).totalSize).toBe(1001);
  });

  test('a wrong type names its field', async () => {
    const { client } = await serve();
    const { error, id } = await client.call('SendMessage', { message: message(5) });
    expect(id).toBe(7);
    expect(error.message).toBe('message.parts[0].text must be of type string.');
    expect(error.data[1].fieldViolations[0].field).toBe('message.parts[0].text');
  });
});

test('a task that has ended takes no message, cancel or subscriber', async () => {
  const { client } = await serve();
  const { id } = await client.send('a', { messageId: 'm' });
  const codeOf = async (method, params) => (await client.call(method, params)).error.code;
  expect(await codeOf('SendMessage', { message: message('b', { taskId: id }) })).toBe(-32004);
  expect(await codeOf('SendMessage', { message: message('b', { messageId: 'm' }) })).toBe(-32602);
  expect(await codeOf('CancelTask', { id })).toBe(-32002);
  expect(await codeOf('SubscribeToTask', { id })).toBe(-32004);
});

test('input at the limits is taken whole', async () => {
  const maxBodyBytes = 256 * 1024;
  const { client } = await serve({ maxBodyBytes });
  const large = 'x'.repeat(maxBodyBytes - 1000);
  expect(answerOf(await client.send(large)) === large).toBe(true);
  const parts = [{ data: nested(59) }, { text: `\\"${'['.repeat(100)}` }];
  expect((await client.send('', { parts })).history[0].parts).toEqual(parts);
});

test('every ProtoJSON spelling is read, and keys inside metadata and data are left alone', async () => {
  const { client, url } = await serve();
  const { result } = await client.call('SendMessage', {
    message: {
      message_id: 'm',
      context_id: 'mine',
      taskId: '',
      role: 1,
      unknown: true,
      extensions: null,
      metadata: JSON.parse('{ "snake_key": null, "__proto__": { "a": 1 } }'),
      parts: [
        { kind: 'text', text: '', raw: null },
        { raw: '-_8', media_type: 'text/plain' },
        { data: null },
      ],
    },
    configuration: { history_length: '1', return_immediately: null },
  });
  const [stored] = result.task.history;
  expect(JSON.stringify(stored.metadata)).toBe('{"snake_key":null,"__proto__":{"a":1}}');
  expect(stored).toMatchObject({ messageId: 'm', contextId: 'mine', role: 'ROLE_USER' });
  expect(stored.parts).toEqual([{ text: '' }, { raw: '+/8=', mediaType: 'text/plain' }, { data: null }]);
  expect((await client.list({ status: 3, page_size: '1' })).totalSize).toBe(1);
  expect((await client.list({ status: 'TASK_STATE_UNSPECIFIED', pageToken: '' })).totalSize).toBe(1);
  expect((await http(url, { body: `\uFEFF${sending()}` })).status).toBe(200);
});

test("the gateway's spellings of role and contextId are read", async () => {
  const { client } = await serve();
  const { result } = await client.call('SendMessage', {
    contextId: 'beside',
    message: message('a', { role: 'user' }),
  });
  expect(result.task.contextId).toBe('beside');
});

test.each([
  ['', {}, undefined],
  ['', { 'a2a-version': '1.0.1' }, undefined],
  ['', { 'a2a-version': '2.0' }, -32009],
  ['?A2A-Version=9.9', {}, -32009],
])('version %s %o', async (query, headers, code) => {
  const { url } = await serve();
  expect((await http(`${url}/${query}`, { headers, body: sending() })).body.error?.code).toBe(code);
});

test('an empty listing has all its fields', async () => {
  const { client } = await serve();
  expect(await client.list()).toEqual({ tasks: [], nextPageToken: '', pageSize: 50, totalSize: 0 });
});

test('only listed agents are served, each with its own card and tasks', async () => {
  const agents = Object.fromEntries(
    ['one', 'two', 'hidden'].map((name) => [name, { backend: echoBackend() }]),
  );
  const { url, client } = await serve(
    { agents: ['one', 'two'], cards: { one: { name: 'First' } } },
    {},
    agents,
  );
  const card = async (path) => (await http(`${url}${path}`, { method: 'GET' })).body;

  expect(await card('/.well-known/agent.json')).toMatchObject({
    name: 'First',
    url: `${url}/`,
  });
  expect(await card('/agents/two/.well-known/agent-card.json')).toMatchObject({
    name: 'two',
    supportedInterfaces: expect.arrayContaining([
      { url: `${url}/agents/two/`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
    ]),
  });
  const { id } = await client.send('a');
  expect((await rpcClient(`${url}/agents/one`).get(id)).id).toBe(id);
  expect((await rpcClient(`${url}/agents/two/`).call('GetTask', { id })).error.code).toBe(-32001);
  expect((await http(`${url}/agents/hidden/`, { body: sending() })).status).toBe(404);
});

describe('a stream', () => {
  test('is whole JSON-RPC responses that end with the task', async () => {
    const { client } = await serve();
    const frames = await collect(client.frames('SendStreamingMessage', { message: message('two\nlines') }));
    expect(frames.every(({ jsonrpc, id }) => jsonrpc === '2.0' && id === 7)).toBe(true);
    expect(streamedAnswer(frames.map(({ result }) => result))).toBe('two\nlines');
    expect(frames.at(-1).result.statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  });

  test('sends comments while the task is silent, and loses no event over them', async () => {
    const { url, backend } = await serve();
    fakeClock(['setInterval', 'clearInterval']);
    const response = await exchange(url, {
      body: envelope('SendStreamingMessage', { message: message('hold') }),
    });
    const lines = [];
    for await (const line of linesOf(response)) {
      if (line.includes('TASK_STATE_WORKING')) vi.advanceTimersByTime(5000);
      if (line.startsWith(':')) backend.release('hold');
      if (line) lines.push(line.startsWith(':') ? ':' : Object.keys(JSON.parse(line.slice(5)).result)[0]);
    }
    expect(response.headers['content-type']).toMatch(/^text\/event-stream/);
    expect(lines).toEqual(['task', 'statusUpdate', ':', 'artifactUpdate', 'statusUpdate']);
  });

  test('ends with a retryable error when the router stops', async () => {
    const { router, client } = await serve();
    const frames = client.frames('SendStreamingMessage', { message: message('hold') });
    await frames.next();
    const [rest] = await Promise.all([collect(frames), router.stop()]);
    expect(rest.at(-1).error).toMatchObject({ code: -32000, data: [{ reason: 'ROUTER_STOPPING' }] });
  });
});

test('a caller that drops a blocking send leaves the task running, and no error in the log', async () => {
  const { url, client, backend, logLines } = await serve();
  const leaving = new AbortController();
  const body = sending({ messageId: 'm', parts: [{ text: 'hold' }] });
  const call = fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
    signal: leaving.signal,
  });
  await expect.poll(() => backend.runs).toEqual(['hold']);
  leaving.abort();
  await expect(call).rejects.toThrow();
  await client.list();
  backend.release('hold');
  expect(answerOf(await client.send('hold', { messageId: 'm' }))).toBe('hold');
  expect(logLines.join()).not.toContain('"level":"error"');
});

test('a malformed body has a status of its own on HTTP+JSON only, and a guard keeps its status on both', async () => {
  vi.stubEnv('CODEX_A2A_BEARER_TOKEN', 'the-token-of-this-test');
  const { url } = await serve({ maxBodyBytes: 2048 });
  const headers = { authorization: 'Bearer the-token-of-this-test' };
  const statusesOf = (request) =>
    Promise.all(
      ['/', '/message:send'].map(
        async (path) => (await http(url + path, { body: '{', headers, ...request })).status,
      ),
    );
  expect(await statusesOf({})).toEqual([200, 400]);
  expect(await statusesOf({ headers: {} })).toEqual([401, 401]);
  expect(await statusesOf({ headers: { ...headers, origin: 'https://else.example' } })).toEqual([403, 403]);
  expect(await statusesOf({ body: '{'.repeat(2049) })).toEqual([413, 413]);
  expect(await statusesOf({ headers: { ...headers, 'content-type': 'text/plain' } })).toEqual([415, 415]);
});
