import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import * as grpc from '@grpc/grpc-js';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { headFor } from '../../../../cli/capped-router.fixture.js';
import { deferred } from '../../../../core/control/index.js';
import { aborted, message } from '../../../../core/router.fixture.js';
import { sessionOn } from '../../../../plugins/console/console.fixture.js';
import { envelope } from '../../../a2a-inbound/inbound.fixture.js';
import { everyListener, field, MCP_HEADERS, protobufSend } from '../listeners.fixture.js';

const CAUSE = 'the private cause';
const TASK = { id: 't', contextId: 'c', status: { state: 'TASK_STATE_WORKING' }, metadata: {} };

/** A call in flight: all that its caller is told, and the way to leave. */
function overHttp(url, body, headers) {
  const options = {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...headers },
  };
  const call = request(url, { ...options, agent: false }).end(body);
  const told = once(call, 'response').then(([response]) => text(response));
  return { told: told.catch(() => 'nothing'), leave: () => call.on('error', () => {}).destroy() };
}

function overGrpc(url, method) {
  const client = new grpc.Client(new URL(url).host, grpc.credentials.createInsecure());
  const asIs = (value) => value;
  const call = client.makeServerStreamRequest(
    A2AService[method].path,
    asIs,
    asIs,
    protobufSend(field(1, 'hold')),
  );
  const told = once(call.resume(), 'error').then(([{ details }]) => details);
  return { told: told.finally(() => client.close()), leave: () => call.cancel() };
}

const params = () => ({ message: message('hold') });
const legacy = {
  message: { messageId: 'm', role: 'user', kind: 'message', parts: [{ kind: 'text', text: 'hold' }] },
};
const chat = { name: 'agent_chat', arguments: { message: 'hold', mode: 'sync' } };
const inConsole = ({ origin, token }, path, body) =>
  overHttp(`${origin}/api/${path}`, body, { authorization: `Bearer ${token}` });

/** Each call, with the method of the router in which it waits. */
const CALLS = [
  ['JSON-RPC', 'send', ({ a2a }) => overHttp(a2a, envelope('SendMessage', params()))],
  ['JSON-RPC 0.3', 'send', ({ a2a }) => overHttp(a2a, envelope('message/send', legacy))],
  ['REST', 'send', ({ a2a }) => overHttp(`${a2a}/message:send`, JSON.stringify(params()))],
  ['gRPC', 'send', (urls) => overGrpc(urls.grpc, 'sendMessage')],
  ['a JSON-RPC stream', 'stream', ({ a2a }) => overHttp(a2a, envelope('SendStreamingMessage', params()))],
  ['a 0.3 stream', 'stream', ({ a2a }) => overHttp(a2a, envelope('message/stream', legacy))],
  ['a REST stream', 'stream', ({ a2a }) => overHttp(`${a2a}/message:stream`, JSON.stringify(params()))],
  ['a gRPC stream', 'stream', (urls) => overGrpc(urls.grpc, 'sendStreamingMessage')],
  ['an MCP tool', 'waitForTask', ({ mcp }) => overHttp(mcp, envelope('tools/call', chat), MCP_HEADERS)],
  ['the console', 'cancelTask', ({ page }) => inConsole(page, 'tasks/t/cancel', '{}')],
  ["the console's feed", 'subscribe', ({ page }) => inConsole(page, 'tasks/t/feed')],
];

async function start() {
  const started = await everyListener();
  const errors = () => started.logLines.filter((line) => line.includes('"level":"error"'));
  return { ...started, errors, urls: { ...started.urls, page: await sessionOn(started) } };
}

afterEach(() => vi.restoreAllMocks());

/** Each plugin has a router of its own. */
const spyOnRouters = (router, method) => vi.spyOn(Object.getPrototypeOf(router), method);

/** Has the router's method end in `fail`; a stream, after its first event. Resolves once the method has been reached. */
function breakMethod(router, method, fail) {
  const reached = deferred();
  const call = (_params, { signal }) => (reached.resolve(), fail(signal));
  async function* stream(...given) {
    if (method === 'stream') yield { task: TASK };
    yield await call(...given);
  }
  if (method === 'subscribe') spyOnRouters(router, 'getTask').mockResolvedValue(TASK);
  spyOnRouters(router, method).mockImplementation(['stream', 'subscribe'].includes(method) ? stream : call);
  return reached.promise;
}

describe.each(CALLS)('%s', (_name, method, call) => {
  test('logs an unexpected error, even one with an HTTP status, and tells the caller nothing of it', async () => {
    const { router, urls, errors } = await start();
    void breakMethod(router, method, () =>
      Promise.reject(Object.assign(new Error(CAUSE), { statusCode: 404 })),
    );
    const told = await call(urls).told;
    expect(told).toContain("The router's log has the cause.");
    expect(told).not.toContain(CAUSE);
    expect(errors()).toEqual([expect.stringContaining(CAUSE)]);
  });

  test('logs one that comes after the caller has left, but not the leaving itself', async () => {
    const { router, urls, errors } = await start();
    const leaveAndThrow = async (errorOf) => {
      const thrown = deferred();
      const reached = breakMethod(router, method, async (signal) => {
        await aborted(signal);
        thrown.resolve();
        throw errorOf(signal);
      });
      const { leave } = call(urls);
      await reached;
      leave();
      await thrown.promise;
    };
    await leaveAndThrow((signal) => signal.reason);
    await leaveAndThrow(() => new Error(CAUSE));
    await expect.poll(errors).toEqual([expect.stringContaining(CAUSE)]);
  });
});

test.each(CALLS.slice(0, 4))('%s logs an answer that it cannot encode', async (_name, method, call) => {
  const { router, urls, errors } = await start();
  spyOnRouters(router, method).mockResolvedValue({ task: { ...TASK, metadata: { count: 1n } } });
  expect(await call(urls).told).toContain("The router's log has the cause.");
  expect(errors()).toHaveLength(1);
});

test('MCP logs a result that it cannot encode', async () => {
  const { routerOfMcp, urls, errors } = await start();
  const toJSON = () => {
    throw new Error(CAUSE);
  };
  vi.spyOn(routerOfMcp.contexts, 'list').mockResolvedValue([
    { contextId: 'c', lastTaskId: 't', label: { toJSON } },
  ]);
  const { told } = overHttp(urls.mcp, envelope('tools/call', { name: 'agent_contexts' }), MCP_HEADERS);
  expect(await told).not.toContain(CAUSE);
  expect(errors()).toEqual([expect.stringContaining(CAUSE)]);
});

test("an upload that breaks off is no error of the router's", async () => {
  const { urls, errors } = await start();
  const socket = connect(new URL(urls.a2a).port, '127.0.0.1');
  await overHttp(`${urls.a2a}/health`).told;
  socket.write(`${headFor(100)}\r\n{`);
  await overHttp(`${urls.a2a}/health`).told;
  await once(socket.resume().end(), 'close');
  await overHttp(`${urls.a2a}/health`).told;
  expect(errors()).toEqual([]);
});
