import { createServer } from 'node:http';
import { describe, expect, test, vi } from 'vitest';
import { answerOf, message, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { a2aPeer } from './index.js';
import { cardFor, listening, rawPeer } from './peers.fixture.js';

const ids = { taskId: 't', contextId: 'c' };
const task = (state, fields) => ({
  id: 't',
  contextId: 'c',
  status: { state: `TASK_STATE_${state}` },
  ...fields,
});
const status = (state, fields) => ({
  statusUpdate: { ...ids, status: { state: `TASK_STATE_${state}` }, ...fields },
});
const chunk = (text, fields) => ({
  artifactUpdate: { ...ids, artifact: { artifactId: 'a', parts: [{ text }] }, ...fields },
});

/** Streams `events` for a send; any other call is answered by `otherwise`. */
const streaming =
  (events, otherwise = ({ error }) => error(-32004, 'unsupported')) =>
  (call) => {
    if (!call.method.startsWith('Send')) return otherwise(call);
    events.forEach(call.event);
    call.response.end();
  };

async function sendTo(answer, { card, options, agent } = {}) {
  const peer = await rawPeer(answer, card);
  const backend = a2aPeer({ url: peer.url, patienceSeconds: 0.1, ...options });
  const router = await startRouter({ backend, recheckSeconds: 0.1, ...agent });
  return { ...router, peer, task: await router.send('go') };
}

describe('the answer is whole', () => {
  const big = 'x'.repeat(5 * 1024 * 1024);
  const stored =
    (parts) =>
    ({ method, result, error }) =>
      method === 'GetTask'
        ? result(task('COMPLETED', { artifacts: [{ artifactId: 'a', parts }] }))
        : error(-32004, 'unsupported');
  test.each([
    [
      'a first chunk marked append',
      streaming([
        { task: task('WORKING') },
        chunk('a', { append: true }),
        chunk('b', { append: true }),
        status('COMPLETED'),
      ]),
      'ab',
    ],
    [
      'a finished artifact that is rewritten',
      streaming([
        { task: task('WORKING') },
        chunk('a', { lastChunk: true }),
        chunk('b', { lastChunk: true }),
        status('COMPLETED'),
      ]),
      'b',
    ],
    [
      'artifacts that are not streamed',
      streaming([{ task: task('WORKING') }, status('COMPLETED')], stored([{ text: 'kept' }])),
      'kept',
    ],
    [
      'a stream that stops early',
      streaming([{ task: task('WORKING') }, chunk('ha')], stored([{ text: 'half' }, { text: ' and half' }])),
      'half and half',
    ],
    [
      'more chunks than a message has parts',
      streaming([{ task: task('WORKING') }], stored(Array(2500).fill({ text: 'x' }))),
      'x'.repeat(2500),
    ],
    [
      "an event over the SDK's limit",
      streaming([{ task: task('WORKING') }, chunk(big), status('COMPLETED')], stored([{ text: big }])),
      big,
    ],
  ])('with %s', async (_, answer, expected) => {
    const { task: done, peer } = await sendTo(answer);
    expect([done.status.state, answerOf(done) === expected, peer.sends().length]).toEqual([
      'TASK_STATE_COMPLETED',
      true,
      1,
    ]);
  });
});

test.each([
  ['a plain JSON error', ({ error }) => error(-32602, 'no such skill'), 'a2a_rpc_error', /no such skill/],
  ['a JSON error with status 400', ({ error }) => error(-32700, 'too odd', 400), 'a2a_rpc_error', /too odd/],
  ['401', ({ error }) => error(-32050, 'no', 401), 'a2a_auth', /401.*token/],
  ['429', ({ error }) => error(-32051, 'no', 429), 'a2a_rate_limited', /Nothing ran/],
  ['404', ({ response }) => response.writeHead(404).end('<html>'), 'a2a_not_found', /404/],
  ['418', ({ response }) => response.writeHead(418).end(), 'a2a_http', /418/],
])('%s to the send is that error', async (_, answer, errorCode, text) => {
  const { task: failed, peer } = await sendTo(answer);
  expect([failed.metadata.errorCode, statusTextOf(failed), peer.calls.length]).toEqual([
    errorCode,
    expect.stringMatching(text),
    1,
  ]);
});

const listing =
  (...pages) =>
  (call) => {
    if (call.method !== 'ListTasks') return call.response.destroy();
    const found = (id) => task('COMPLETED', { id, metadata: { requestMessageId: listing.sent } });
    call.result(pages[Number(call.params.pageToken ?? 0)](found));
  };
const remembering = (answer) => (call) => {
  listing.sent = call.params.message?.messageId ?? listing.sent;
  answer(call);
};

test.each([
  ['a cut before any event', ({ response }) => response.destroy(), 'a2a_transport_ambiguous'],
  ['a 502', ({ response }) => response.writeHead(502).end(), 'a2a_transport_ambiguous'],
  [
    'an empty stream',
    ({ response }) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(),
    'a2a_transport_ambiguous',
  ],
  [
    'a stream of junk',
    ({ response }) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end('data: junk\n\n'),
    'a2a_invalid_sse',
  ],
  ['no answer at all', () => {}, 'a2a_timeout'],
  [
    'a short stream of a task that is then forgotten',
    streaming([{ task: task('WORKING') }, chunk('half')], ({ error }) => error(-32001, 'gone')),
    'a2a_task_not_found',
  ],
  [
    'a short stream of a peer that stays away',
    streaming([{ task: task('WORKING') }, chunk('half')], ({ response }) => response.destroy()),
    'a2a_transport_ambiguous',
  ],
  [
    "another task's ending",
    streaming([{ task: task('WORKING') }, status('COMPLETED', { taskId: 'other' })]),
    'correlation_mismatch',
  ],
  [
    'a lone task that does not name the message',
    listing(() => ({ tasks: [task('COMPLETED')] })),
    'a2a_transport_ambiguous',
  ],
  [
    'two tasks that name the message',
    remembering(listing((found) => ({ tasks: [found('a'), found('b')] }))),
    'a2a_transport_ambiguous',
  ],
  [
    'a listing that never ends',
    remembering(listing((found) => ({ tasks: [found('a')], nextPageToken: '0' }))),
    'a2a_transport_ambiguous',
  ],
])('%s is an unknown outcome, and nothing is sent again', async (_, answer, unknownCause) => {
  const options = unknownCause === 'a2a_timeout' ? { silenceSeconds: 0.5 } : {};
  const { task: failed, peer } = await sendTo(answer, { options });
  expect(failed.metadata).toMatchObject({
    errorCode: 'outcome_unknown',
    bridgeState: 'outcome_unknown',
    unknownCause,
  });
  expect([failed.artifacts, peer.sends().length]).toEqual([[], 1]);
});

test('a peer that floods meets the output limit, and is told to stop', async () => {
  const flood = ({ method, event, response, result }) => {
    if (method === 'CancelTask') return result(task('CANCELED'));
    event({ task: task('WORKING') });
    const pour = () => {
      while (event(chunk('x'.repeat(10_000), { append: true })));
    };
    response.on('drain', pour);
    pour();
  };
  const { task: failed, peer } = await sendTo(flood, { agent: { maxOutputBytes: 1_000_000 } });
  expect(statusTextOf(failed)).toMatch(/^OUTPUT_TOO_LARGE: .*1000000 bytes/);
  expect(peer.calls.map(({ method }) => method)).toEqual(['SendStreamingMessage', 'CancelTask']);
});

test('a cancel that the peer does not confirm says that the work may go on', async () => {
  const peer = await rawPeer(({ method, event, error }) =>
    method.startsWith('Send') ? event({ task: task('WORKING') }) : error(-32603, 'no'),
  );
  const { submit, get, cancel } = await startRouter({ backend: a2aPeer({ url: peer.url }) });
  const { id } = await submit('go');
  await expect.poll(async () => (await get(id)).metadata.peerTaskId).toBe('t');
  expect((await cancel(id)).metadata.computationStopped).toBe('unknown');
});

test('an answer that the peer refuses for now leaves the question open', async () => {
  let sends = 0;
  const question = {
    status: {
      state: 'TASK_STATE_INPUT_REQUIRED',
      message: { messageId: 'q', role: 'ROLE_AGENT', parts: [{ text: 'Colour?' }] },
    },
  };
  const { task: asking, send } = await sendTo((call) => {
    if (++sends === 2) return call.error(-32051, 'slow down', 429);
    streaming(
      sends === 1 ? [{ task: task('WORKING', question) }] : [chunk('blue it is'), status('COMPLETED')],
    )(call);
  });
  expect(statusTextOf(await send('blue', { taskId: asking.id }))).toMatch(
    /did not reach the peer.*429.*\nColour\?$/,
  );
  expect(answerOf(await send('blue', { taskId: asking.id }))).toBe('blue it is');
});

test("two callers' equal ids stay apart at the peer", async () => {
  const { router, peer } = await sendTo(
    streaming([{ task: task('COMPLETED', { artifacts: [chunk('a').artifactUpdate.artifact] }) }]),
  );
  const same = { messageId: crypto.randomUUID() };
  for (const caller of ['a', 'b'])
    await router.send({ message: message('go', same) }, { agent: 'agent', caller });
  expect(new Set(peer.sends().map(({ params }) => params.message.messageId)).size).toBe(3);
});

describe('the call and its token stay on the origin', () => {
  async function bystander() {
    const requests = [];
    const url = await listening(
      createServer((request, response) => response.end(String(requests.push(request.url)))),
    );
    vi.stubEnv('PEER_TOKEN', 'the-token-of-this-test');
    return { url, requests, options: { tokenEnv: 'PEER_TOKEN' } };
  }

  test('when the card names another', async () => {
    const { url, requests, options } = await bystander();
    const { task: failed } = await sendTo(() => {}, { card: () => cardFor(url), options });
    expect([failed.metadata.errorCode, requests]).toEqual(['unsafe_agent_card', []]);
  });

  test('when the peer redirects', async () => {
    const { url, requests, options } = await bystander();
    const { task: failed, peer } = await sendTo(
      ({ response }) => response.writeHead(307, { location: url }).end(),
      { options },
    );
    expect([statusTextOf(failed), requests]).toEqual([expect.stringContaining('redirect'), []]);
    expect(peer.calls[0].headers.authorization).toBe('Bearer the-token-of-this-test');
  });

  test('when a local peer calls itself localhost', async () => {
    const card = (url) => cardFor(url.replace('127.0.0.1', 'localhost'));
    const { peer } = await sendTo(({ error }) => error(-32602, 'seen'), { card });
    expect(peer.calls[0].headers.host).toBe(new URL(peer.url).host);
  });

  test('and a remote peer needs https', async () => {
    await expect(startRouter({ backend: a2aPeer({ url: 'http://agents.example' }) })).rejects.toThrow(
      /backend.url: must be an https URL/,
    );
  });
});

test('a peer that is not there fails as not started, so a fallback takes the job', async () => {
  const server = createServer();
  const url = await listening(server);
  server.close();
  const alone = await startRouter({ backend: a2aPeer({ url }) });
  expect((await alone.send('go')).metadata).toMatchObject({ errorCode: 'a2a_unreachable', retryable: true });
  const helped = await startRouter({ backend: a2aPeer({ url }), fallback: { name: 'other', run: () => [] } });
  expect((await helped.send('go')).metadata.fallback).toBe('other');
});

describe('a peer that asks and then goes on by itself', () => {
  const asks = task('WORKING', {
    status: {
      state: 'TASK_STATE_AUTH_REQUIRED',
      message: { messageId: 'q', role: 'ROLE_AGENT', parts: [{ text: 'Sign in.' }] },
    },
  });
  const done = task('COMPLETED', { artifacts: [chunk('done anyway').artifactUpdate.artifact] });
  const movesOn = (call) => {
    if (call.method === 'GetTask') return call.result(done);
    return call.params.message && !call.params.message.taskId
      ? streaming([{ task: asks }])(call)
      : call.error(-32004, 'it has ended');
  };

  test('is followed to its end', async () => {
    const { task: asking, reach } = await sendTo(movesOn);
    expect(asking.status.state).toBe('TASK_STATE_AUTH_REQUIRED');
    expect(answerOf(await reach(asking.id, 'COMPLETED'))).toBe('done anyway');
  });

  test('does not pass for having heard the answer', async () => {
    const { task: asking, send } = await sendTo(movesOn);
    expect(statusTextOf(await send('No, do not', { taskId: asking.id }))).toMatch(
      /^Your answer was not used/,
    );
  });
});

test('polling an artifact that grows stores only what it gains', async () => {
  let reads = 0;
  const growing = ({ method, result }) => {
    const artifacts = [chunk('x'.repeat(100_000) + 'y'.repeat(reads++)).artifactUpdate.artifact];
    const now = task(reads > 3 ? 'COMPLETED' : 'WORKING', { artifacts });
    result(method === 'GetTask' ? now : { task: now });
  };
  const { task: done } = await sendTo(growing, {
    card: (url) => cardFor(url, { streaming: false }),
    agent: { maxOutputBytes: 150_000 },
  });
  expect(answerOf(done) === `${'x'.repeat(100_000)}yyy`).toBe(true);
});

test('a Message within a task is its answer if nothing else is, and a subscription without a snapshot still ends', async () => {
  const said = { message: { ...ids, messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: 'the answer' }] } };
  expect(
    statusTextOf((await sendTo(streaming([{ task: task('WORKING') }, said, status('COMPLETED')]))).task),
  ).toBe('the answer');

  const stillOpen = ({ method, event, result }) =>
    method === 'GetTask' ? result(task('INPUT_REQUIRED')) : event(status('INPUT_REQUIRED'));
  expect((await sendTo(streaming([{ task: task('WORKING') }], stillOpen))).task.status.state).toBe(
    'TASK_STATE_INPUT_REQUIRED',
  );
});
