import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import {
  answerOf,
  collect,
  message,
  startRouter,
  statusTextOf,
  streamedAnswer,
} from '../../core/router.fixture.js';
import { sendToPeer } from './commands.js';
import { chunk, DIALECTS, dialectPeer, said, task, update } from './dialects.fixture.js';
import { a2aPeer } from './index.js';
import { listening, rawPeer } from './peers.fixture.js';

/** Each mock here does one thing that the named program was seen to do, or does by its source. */

const STREAMS = { binding: 'JSONRPC', version: '0.3', streaming: true };
const POLLS = { ...STREAMS, streaming: false };
const done = task('completed', { answer: '42' });
const noSuchMethod = ({ error }) => error(-32601, 'Method not found', { status: 400 });

async function routerTo(peer) {
  const backend = a2aPeer({ url: peer.url, patienceSeconds: 5 });
  return { ...(await startRouter({ backend, recheckSeconds: 0 })), peer };
}

const sendsOnly = (answer) => (call) => (call.operation === 'send' ? answer(call) : noSuchMethod(call));
const routerFor = async (dialect, answer, changeCard) =>
  routerTo(await dialectPeer(dialect, answer, changeCard));
const streamOf = (...events) =>
  routerFor(
    STREAMS,
    sendsOnly(({ stream }) => stream(...events)),
  );

describe("Microsoft's Agent Framework", () => {
  const tokens = ['', 'Hel', 'lo ', 'world'].map((text) => ({ ...said(text), contextId: 'c' }));

  test('for .NET streams a Message for each token', async () => {
    const { send, peer } = await streamOf(...tokens);
    const ended = await send('go');
    expect([ended.status.state, answerOf(ended)]).toEqual(['TASK_STATE_COMPLETED', 'Hello world']);
    expect(streamedAnswer(await collect(sendToPeer(peer.url, { message: message('go') })))).toBe(
      'Hello world',
    );
  });

  test.each([1, 3])('does not pass for finished if its stream is cut after %i of them', async (count) => {
    const { send, peer } = await routerFor(
      STREAMS,
      sendsOnly(({ event, response }) => {
        tokens.slice(1, 1 + count).forEach(event);
        response.socket.end();
      }),
    );
    expect([(await send('go')).metadata.errorCode, peer.sent()]).toEqual(['outcome_unknown', ['go']]);
  });

  test('for Python gives its answer as progress, which the history keeps', async () => {
    const { send } = await routerFor(STREAMS, ({ operation, stream, result }) =>
      operation === 'get'
        ? result(task('completed', { history: [said('42')] }))
        : stream(task('submitted'), update('working', said('42')), update('completed')),
    );
    expect(answerOf(await send('go'))).toBe('42');
  });
});

describe('LiteLLM', () => {
  test('streams one JSON value on each line', async () => {
    const events = [task('submitted'), chunk('a "}'), chunk('\\', true), update('completed')];
    const lines = events.map((result) => `${JSON.stringify({ jsonrpc: '2.0', id: '1', result })}\n`);
    const { send } = await routerFor(STREAMS, ({ response }) => response.write(lines.join('')));
    expect(answerOf(await send('go'))).toBe('a "}\\');
  });

  test('names a new context in every reply', async () => {
    const { send } = await routerFor(STREAMS, ({ stream }) =>
      stream({ ...done, contextId: crypto.randomUUID() }),
    );
    await send('one', { contextId: 'mine' });
    expect(answerOf(await send('two', { contextId: 'mine' }))).toBe('42');
  });

  test('needs a string for an id, and reads no task, so a send without a stream waits for its answer', async () => {
    const calls = [];
    const server = createServer(async (request, response) => {
      if (request.method === 'GET') return response.end(JSON.stringify({ url: '/a2a/research' }));
      const { id, method, params } = await json(request);
      calls.push([method, typeof id]);
      const reply =
        method === 'message/send'
          ? { result: params.configuration.blocking ? done : task('working') }
          : { error: { code: -32601, message: 'Method not found' } };
      response.end(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
    });
    const { send } = await routerTo({ url: await listening(server) });
    expect([answerOf(await send('one')), answerOf(await send('two'))]).toEqual(['42', '42']);
    expect(calls).toEqual(
      ['tasks/get', 'GetTask', 'message/send', 'message/send'].map((name) => [name, 'string']),
    );
  });
});

describe('LangGraph', () => {
  test("gives a model's list of content blocks as a text", async () => {
    const blocks = [
      { type: 'text', text: '42' },
      { type: 'citation', page: 7 },
    ];
    const { send } = await streamOf({ ...done, artifacts: [{ parts: [{ kind: 'text', text: blocks }] }] });
    expect((await send('go')).artifacts[0].parts).toEqual([{ text: '42' }, { data: blocks[1] }]);
  });

  test('takes only a UUID for a context, also for the new one after a cancel that it cannot do', async () => {
    const peer = await rawPeer(({ params: { message: sent }, event, error }) => {
      if (!sent) return error(-32004, 'Task cancellation is not supported');
      event(sent.contextId ? { ...done, contextId: sent.contextId } : task('working'));
    });
    const { submit, get, cancel, send } = await routerTo(peer);
    const { id } = await submit('one', { contextId: 'mine' });
    await expect.poll(async () => (await get(id)).metadata.peerTaskId).toBe('t');
    expect((await cancel(id)).metadata.computationStopped).toBe('unknown');
    expect(answerOf(await send('two', { contextId: 'mine' }))).toBe('42');
    expect(peer.sends()[1].params.message.contextId).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
  });
});

describe("Google's ADK asks with a function call", () => {
  async function answered(name) {
    const call = {
      data: { id: 'call-1', name, args: { question: 'Colour?' } },
      metadata: { adk_type: 'function_call' },
    };
    const asks = task('input-required', { message: { ...said(''), parts: [call] } });
    const peer = await rawPeer(({ params, result }) => result(params.message?.taskId ? done : asks));
    const { send } = await routerTo(peer);
    const asking = await send('go');
    await send('blue', { taskId: asking.id });
    return { question: statusTextOf(asking), parts: peer.sends()[1].params.message.parts };
  }

  test('which is put into words, and gets words as its response', async () => {
    expect(await answered('ask_user')).toEqual({
      question: 'The peer waits for the result of "ask_user": {"question":"Colour?"}',
      parts: [
        {
          data: { id: 'call-1', name: 'ask_user', response: { result: 'blue' } },
          metadata: { adk_type: 'function_response' },
        },
      ],
    });
  });

  test('but words are not made into a confirmation', async () => {
    expect((await answered('adk_request_confirmation')).parts).toEqual([{ text: 'blue' }]);
  });
});

describe('an official SDK for 0.3', () => {
  test("in JavaScript, as under Strands, tells an agent's exception under a new task id", async () => {
    const stray = { ...update('failed', said('Out of paper')), taskId: 'new' };
    const ended = await (await streamOf(task('working'), stray)).send('go');
    expect([ended.metadata.errorCode, statusTextOf(ended)]).toEqual(['peer_failed', 'Out of paper']);

    const foreign = await (await streamOf(task('working'), { ...stray, contextId: 'other' })).send('go');
    expect(foreign.metadata.unknownCause).toBe('correlation_mismatch');
  });

  test('in Python stores each chunk twice while it has a subscriber, so it is polled', async () => {
    const { send, peer } = await routerFor(STREAMS, ({ operation, stream, result }) =>
      operation === 'send' ? stream(task('working')) : result(done),
    );
    expect([answerOf(await send('go')), peer.calls.map(({ operation }) => operation)]).toEqual([
      '42',
      ['send', 'get'],
    ]);
  });
});

describe('a server that is not as its card says', () => {
  test('calls the wrong version an invalid request', async () => {
    const { send, peer } = await routerFor(
      POLLS,
      (call) => (call.method === 'message/send' ? call.result(done) : call.error(-32600, 'Invalid')),
      (card) => ({ ...card, protocolVersion: '1.0' }),
    );
    expect([answerOf(await send('go')), peer.calls.length]).toEqual(['42', 2]);
  });

  test("has the other version's paths", async () => {
    const { send, peer } = await routerFor(
      { ...POLLS, binding: 'HTTP+JSON' },
      ({ path, response, result }) => (path.includes('/v1/') ? response.writeHead(404).end() : result(done)),
    );
    expect([answerOf(await send('go')), peer.calls.at(-1).path]).toEqual(['42', '/a2a/message:send']);
  });

  test('is not called in 0.3 if it has a tenant, since another agent would get the message', async () => {
    const offered = { url: '/a2a', protocolBinding: 'HTTP+JSON', protocolVersion: '1.0', tenant: 'billing' };
    const { send, peer } = await routerFor(
      { ...POLLS, binding: 'HTTP+JSON' },
      ({ path, response, result }) => (path.includes('/v1/') ? result(done) : response.writeHead(404).end()),
      () => ({ supportedInterfaces: [offered] }),
    );
    expect([(await send('go')).metadata.errorCode, peer.calls.map(({ path }) => path)]).toEqual([
      'a2a_not_found',
      ['/a2a/billing/message:send'],
    ]);
  });

  test.each([
    [-32601, 'Method not found'],
    [-32004, 'Streaming is not supported'],
  ])('refuses a stream with %i', async (code, words) => {
    const { send, peer } = await routerFor(STREAMS, (call) =>
      call.method === 'message/send' ? call.result(done) : call.error(code, words),
    );
    expect(answerOf(await send('go'))).toBe('42');
    expect(peer.calls.filter(({ method }) => method === 'message/send')).toHaveLength(1);
  });

  test("wants a last slash, as Starlette's mounts do", async () => {
    const { send, peer } = await routerFor(POLLS, ({ path, response, result }) =>
      path === '/a2a' ? response.writeHead(307, { location: '/a2a/' }).end() : result(done),
    );
    expect([answerOf(await send('go')), peer.calls.map(({ path }) => path)]).toEqual([
      '42',
      ['/a2a', '/a2a/'],
    ]);
  });

  test('is heard when FastAPI names the field that it refuses', async () => {
    const detail = [{ loc: ['body', 'params', 'sessionId'], msg: 'Field required' }];
    const { send } = await routerFor(POLLS, ({ response }) =>
      response.writeHead(422).end(JSON.stringify({ detail })),
    );
    expect(statusTextOf(await send('go'))).toMatch(/refused.*sessionId.*Field required/);
  });
});

describe('Messages before and around a task', () => {
  const [greeting, echo] = [said('On it.'), said('go', 'user')];
  const recorded = (state, text) => task(state, { history: [said(text)] });
  const peerThatStreams = (events) =>
    routerFor(STREAMS, ({ operation, stream, result }) =>
      operation === 'send' ? stream(...events) : result(recorded('completed', '42')),
    );

  test.each([
    ['a greeting, and an artifact', [greeting, task('working'), chunk('42'), update('completed')]],
    ['a greeting, and a history', [greeting, recorded('completed', '42')]],
    ['a greeting, and a task to read', [greeting, task('working'), update('completed')]],
    ['chunks, and then the task', [said('4'), said('2'), update('completed')]],
    ['an echo, and a Message', [echo, said('42')]],
    ['an echo within the task', [task('working'), echo, update('completed')]],
    ['one Message with the wrong role', [said('42', 'user')]],
    ['chunks with the wrong role', [said('4', 'user'), said('2', 'user')]],
  ])('give the answer and nothing else: %s', async (_, events) => {
    const { send, peer } = await peerThatStreams(events);
    expect(answerOf(await send('go'))).toBe('42');
    const direct = await collect(sendToPeer(peer.url, { message: message('go') }));
    expect(direct[0].message?.parts[0].text ?? streamedAnswer(direct)).toBe('42');
  });

  test.each([
    ['COMPLETED', [said('Blue'), update('completed')]],
    ['FAILED', [said('Blue'), task('failed')]],
    ['INPUT_REQUIRED', [said('Blue'), update('input-required')]],
    ['INPUT_REQUIRED', [greeting, recorded('input-required', 'Blue')]],
  ])('give the words of a task that is %s', async (state, events) => {
    const ended = await (await peerThatStreams(events)).send('go');
    expect([ended.status.state, statusTextOf(ended)]).toEqual([`TASK_STATE_${state}`, 'Blue']);
  });
});

test('chunks in the form of A2A 0.1 are joined, each to the artifact of its index', async () => {
  const piece = (text, index, append) => ({ ...chunk(''), artifact: { parts: [{ text }], index, append } });
  const pieces = [piece('a', 0), piece('x', 1), piece('b', 0, true), piece('c', 0, true)];
  const { send } = await streamOf(task('working'), ...pieces, update('completed'));
  expect((await send('go')).artifacts.map(({ parts }) => parts)).toEqual([
    [{ text: 'abc' }],
    [{ text: 'x' }],
  ]);
});

test('a stream with lone CRs that stays open gives its last event', async () => {
  const { send } = await routerFor(DIALECTS[0], ({ response }) =>
    response.write(
      [task('working'), done].map((result) => `data: ${JSON.stringify({ result })}\r\r`).join(''),
    ),
  );
  expect(answerOf(await send('go'))).toBe('42');
});
