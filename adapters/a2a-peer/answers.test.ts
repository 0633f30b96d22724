import { createServer } from 'node:http';
import { DefaultRequestHandler, InMemoryTaskStore } from 'a2a-sdk-v03/server';
import { jsonRpcHandler, restHandler, UserBuilder } from 'a2a-sdk-v03/server/express';
import express from 'express';
import { describe, expect, test } from 'vitest';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { chunk, DIALECTS, dialectPeer, said, task, update } from './dialects.fixture.js';
import { a2aPeer } from './index.js';
import { cardFor, listening, rawPeer } from './peers.fixture.js';

const MIB = 1024 * 1024;
const RPC_03 = { binding: 'JSONRPC', version: '0.3', streaming: false };
const done = task('completed', { answer: '42' });

async function routerTo(peer, options) {
  const backend = a2aPeer({ url: peer.url, patienceSeconds: 5, ...options });
  return { ...(await startRouter({ backend, recheckSeconds: 0 })), peer };
}

/** Gives `events` to a send, and `stored` to a read. */
const replying = (events, stored) => (call) => {
  if (call.operation === 'send') return call.stream(...events);
  return call.operation === 'get' && stored ? call.result(stored) : call.error(-32004, 'unsupported');
};

describe.each(DIALECTS)('over $binding $version, streaming $streaming', (dialect) => {
  test('the answer is found wherever it stands', async () => {
    const big = 'x'.repeat(5 * MIB);
    const recorded = task('completed', { history: [said('go', 'user'), said('Wait.'), said('42')] });
    const working = task('working');
    let answer;
    const { send, peer } = await routerTo(await dialectPeer(dialect, (call) => answer(call)));
    for (const [name, given, expected = '42'] of [
      ['one JSON result', ({ result }) => result(done)],
      ['a bare Message', ({ result }) => result(said('42'))],
      ['the history', replying([recorded])],
      ['the history of a read', replying([working, update('completed')], recorded)],
      ['the status', replying([working, update('completed', said('42'))])],
      ['an artifact that only a read shows', replying([working, update('completed', said('Done.'))], done)],
      ['a Message before a cut', replying([working, said('42')], task('completed'))],
      [
        'chunks',
        replying([working, chunk('a'), chunk('b', true), chunk('c', true), update('completed')]),
        'abc',
      ],
      ['a first event of 5 MiB', replying([task('completed', { answer: big })]), big],
    ]) {
      answer = given;
      peer.calls.length = 0;
      const ended = await send('go');
      const found = answerOf(ended) || statusTextOf(ended);
      expect([ended.status.state, found === expected, peer.sent()], name).toEqual([
        'TASK_STATE_COMPLETED',
        true,
        ['go'],
      ]);
    }
  });
});

describe('a completed task without an answer in its stream', () => {
  const bare = [task('working'), update('working', said('Adding up.')), update('completed')];
  const withReads = async (read, options) =>
    (
      await routerTo(
        await dialectPeer(DIALECTS[0], (call) =>
          call.operation === 'get' ? read(call) : call.stream(...bare),
        ),
        options,
      )
    ).send('go');

  test('is read again after a failed read', async () => {
    let reads = 0;
    expect(
      answerOf(await withReads(({ result, error }) => (++reads < 3 ? error(-32603, 'no') : result(done)))),
    ).toBe('42');
  });

  test('is not called empty if it cannot be read', async () => {
    const ended = await withReads(({ response }) => response.destroy(), { patienceSeconds: 0.01 });
    expect(statusTextOf(ended)).toMatch(
      /completed the task, but its answer could not be read.*do not send it again/,
    );
    expect(ended.metadata.emptyAnswer).toBeUndefined();
  });

  test("does not take the caller's message for the answer, and keeps what the peer said", async () => {
    const ended = await withReads(({ result }) =>
      result(task('completed', { history: [said('Old.'), said('go', 'user')] })),
    );
    expect([ended.metadata.emptyAnswer, statusTextOf(ended)]).toEqual([
      true,
      expect.stringMatching(/empty answer.*\nAdding up\.$/),
    ]);
  });
});

test('after a question, an answer in the history outranks the draft', async () => {
  const peer = await dialectPeer(RPC_03, ({ text, result }) =>
    result(
      text === 'go'
        ? task('input-required', { answer: 'draft', history: [said('Colour?')] })
        : task('completed', { answer: 'draft', history: [said('Blue it is.')] }),
    ),
  );
  const { send } = await routerTo(peer);
  const asking = await send('go');
  const ended = await send('blue', { taskId: asking.id });
  expect([statusTextOf(asking), statusTextOf(ended), ended.metadata.answerInStatus]).toEqual([
    'Colour?',
    'Blue it is.',
    true,
  ]);
});

const completed = (parts) => ({ id: 't', status: { state: 'completed' }, artifacts: [{ parts }] });

test.each([
  ['a task and parts without kind', completed([{ text: '42' }]), [{ text: '42' }]],
  ['a message without kind, id or role', { parts: [{ type: 'text', text: '42' }] }, [{ text: '42' }]],
  ['a state by number', { task: { ...completed([{ text: '42' }]), status: { state: 3 } } }, [{ text: '42' }]],
  [
    'snake case',
    completed([{ raw: '-_8', media_type: 'image/png' }]),
    [{ raw: '+/8=', mediaType: 'image/png' }],
  ],
  [
    'files and data of 0.3',
    completed([
      { kind: 'file', file: { uri: 'https://files.example/a', name: 'a' } },
      { kind: 'data', data: { value: [1] }, metadata: { data_part_compat: true } },
      { data: null },
    ]),
    [{ url: 'https://files.example/a', filename: 'a' }, { data: [1] }, { data: null }],
  ],
  [
    'a part of no known kind',
    completed([{}, { kind: 'html', html: '<b>' }]),
    [{ data: { kind: 'html', html: '<b>' } }],
  ],
  [
    'more parts in the status than a message has',
    { id: 't', status: { state: 'completed', message: { parts: Array(1500).fill({ data: 1 }) } } },
    Array(1500).fill({ data: 1 }),
  ],
])('%s is read', async (_, reply, parts) => {
  const peer = await rawPeer(
    ({ result }) => result(reply),
    (url) => cardFor(url, { legacy: true, streaming: false }),
  );
  const ended = await (await routerTo(peer)).send('go');
  expect([ended.status.state, ended.artifacts[0].parts]).toEqual(['TASK_STATE_COMPLETED', parts]);
});

test('a stream may have heartbeats, any line ends and no last blank line', async () => {
  const data = (result) => `data: ${JSON.stringify({ result })}`;
  const peer = await dialectPeer(DIALECTS[0], ({ response }) =>
    response.end(
      `: hi\r\n\r\nevent: ping\rdata: ping\r\r${data(task('working'))}\r\n\r\ndata:\n\n${data(done)}`,
    ),
  );
  expect([answerOf(await (await routerTo(peer)).send('go')), peer.calls.length]).toEqual(['42', 1]);
});

describe.each(['JSONRPC', 'HTTP+JSON'])("the official SDK's 0.3 server over %s", (binding) => {
  test.each([true, false])('gets every kind of part and gives it back, streaming %s', async (streaming) => {
    const executor = {
      async execute({ taskId, contextId, userMessage }, bus) {
        const ids = { taskId, contextId };
        bus.publish({ ...task('working'), id: taskId, contextId });
        bus.publish({ ...chunk(''), ...ids, artifact: { artifactId: 'a', parts: userMessage.parts } });
        bus.publish({ ...update('completed'), ...ids, final: true });
        bus.finished();
      },
    };
    const card = (url) => cardFor(url, { binding, streaming, legacy: true });
    const handlers = {
      requestHandler: new DefaultRequestHandler(card(''), new InMemoryTaskStore(), executor),
      userBuilder: UserBuilder.noAuthentication,
    };
    const app = express();
    app.get('/.well-known/agent-card.json', (_, response) => response.json(card('/a2a')));
    app.use('/a2a', binding === 'JSONRPC' ? jsonRpcHandler(handlers) : restHandler(handlers));
    const { send } = await routerTo({ url: await listening(createServer(app)) });
    const parts = [
      { text: 'Grüße' },
      { data: { data: [1] } },
      { raw: 'AAEC', mediaType: 'image/png' },
      { url: 'https://files.example/a', mediaType: 'text/csv' },
    ];
    expect((await send('', { parts })).artifacts[0].parts).toEqual(parts);
  });
});

describe('a card', () => {
  const only = (pattern) => (call) =>
    pattern.test(call.method) ? call.result(done) : call.error(-32601, 'Method not found');
  const sendWith = async (change, answer = only(/\//)) => {
    const rig = await routerTo(await dialectPeer(RPC_03, answer, (card) => ({ ...card, ...change })));
    return { ...rig, ended: await rig.send('go'), methods: () => rig.peer.calls.map(({ method }) => method) };
  };

  test.each([
    ['of 0.2.6', { protocolVersion: '0.2.6' }],
    ['with a skill that has no tags', { skills: [{ id: 's', name: 's' }] }],
    ['with a relative URL', { url: '/a2a' }],
    [
      'with nothing but a URL',
      {
        name: undefined,
        skills: 7,
        capabilities: null,
        protocolVersion: undefined,
        preferredTransport: undefined,
      },
    ],
  ])('%s is used', async (_, change) => {
    const { ended, peer } = await sendWith(change);
    expect([answerOf(ended), peer.calls]).toMatchObject(['42', [{ method: 'message/send', path: '/a2a' }]]);
  });

  test.each([
    ['1.0', /\//, ['SendMessage', 'message/send', 'message/send']],
    ['0.3.0', /^Send/, ['message/send', 'SendMessage', 'SendMessage']],
  ])('that wrongly says %s costs one call', async (protocolVersion, known, expected) => {
    const { ended, send, methods } = await sendWith({ protocolVersion }, only(known));
    expect([answerOf(ended), answerOf(await send('go')), methods()]).toEqual(['42', '42', expected]);
  });

  test('of a server that knows neither version is a refusal', async () => {
    const { ended, methods } = await sendWith({}, only(/^$/));
    expect([ended.metadata.errorCode, methods()]).toEqual(['a2a_rpc_error', ['message/send', 'SendMessage']]);
  });

  test.each([
    [{ url: undefined }, /no URL in "url"/],
    [{ supportedInterfaces: [{ protocolBinding: 'JSONRPC', url: 7 }] }, /"supportedInterfaces\[0\]\.url"/],
    [{ preferredTransport: 'SOAP' }, /neither JSON-RPC nor HTTP\+JSON.*"preferredTransport"/],
  ])('that cannot be used names its field', async (change, words) => {
    const peer = await dialectPeer(
      RPC_03,
      () => {},
      (card) => ({ ...card, ...change }),
    );
    expect([statusTextOf(await (await routerTo(peer)).send('go')), peer.calls]).toEqual([
      expect.stringMatching(words),
      [],
    ]);
  });
});
