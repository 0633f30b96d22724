import { createServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { StreamResponse } from '@a2a-js/sdk';
import { encodeGrpcStatusDetails } from '@a2a-js/sdk/errors/grpc';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { answerOf, echoBackend, startRouter, statusTextOf } from '../../../../core/router.fixture.js';
import { a2aInbound } from '../../../a2a-inbound/index.js';
import { doctor, echoPeer, tokenScript } from '../../access/gates.fixture.js';
import { a2aPeer } from '../../index.js';
import { MAX_REPLY_BYTES, MAX_VALUES } from '../../limits.js';
import { cardFor, cardServer, listening, tapTo } from '../../peers.fixture.js';
import { messagesIn } from './exchange.js';

const OPENING = { ':status': 200, 'content-type': 'application/grpc' };
const cardAt = (address, options) => cardServer(() => cardFor(address, { binding: 'GRPC', ...options }));

function prefix(length, flag = 0) {
  const bytes = Buffer.from([flag, 0, 0, 0, 0]);
  bytes.writeUInt32BE(length, 1);
  return bytes;
}

function frame(event) {
  const bytes = A2AService.sendStreamingMessage.responseSerialize(StreamResponse.fromJSON(event));
  return Buffer.concat([prefix(bytes.length), bytes]);
}

const taskIn = (state, fields) => ({
  task: { id: 't', contextId: 'c', status: { state: `TASK_STATE_${state}` }, ...fields },
});
const withData = (data) => taskIn('COMPLETED', { artifacts: [{ artifactId: 'a', parts: [{ data }] }] });
const infoOf = (code, reason, metadata) => ({
  'grpc-status-details-bin': encodeGrpcStatusDetails(code, '', reason, metadata).toString('base64'),
});

/** Answers with a status and nothing before it. */
const status = (code, more) => (stream) =>
  stream.respond({ ...OPENING, 'grpc-status': code, ...more }, { endStream: true });

/** Answers with headers, these bytes and then a status. */
const reply =
  (bytes, code = 0, more = {}) =>
  (stream) => {
    stream.respond(OPENING, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': code, ...more })).end(bytes);
  };

/** Sends to a server whose reply to a send is written by the test. It knows no task, and lists none. */
async function sendTo(answer, options) {
  const sends = [];
  const server = createServer().on('stream', async (stream, headers) => {
    await buffer(stream.on('error', () => {}).iterator({ destroyOnReturn: false }));
    if (!headers[':path'].includes('/Send'))
      return status(headers[':path'].endsWith('ListTasks') ? 12 : 5)(stream);
    sends.push(headers);
    answer(stream, headers);
  });
  server.on('session', (session) => onTestFinished(() => session.destroy()));
  const url = await cardAt(new URL(await listening(server)).host);
  const { send, logLines } = await startRouter({ backend: a2aPeer({ url, ...options }) });
  return { task: await send('a'), sends, logLines };
}

const renewing = () => ({ tokenCommand: tokenScript().tokenCommand });

test.each([
  ['INVALID_ARGUMENT', status(3), 'a2a_rpc_error'],
  [
    "an A2A error after the reply's headers",
    reply('', 9, infoOf(9, 'UNSUPPORTED_OPERATION')),
    'a2a_rpc_error',
  ],
  ["a router's refusal", status(14, infoOf(14, 'DRAINING', { refused: 'true' })), 'a2a_rpc_error'],
  [
    "Python's UNIMPLEMENTED for a file",
    status(12, { 'grpc-message': 'ContentTypeNotSupportedError: no' }),
    'a2a_rpc_error',
  ],
  ['UNAUTHENTICATED', status(16), 'a2a_auth'],
  ['PERMISSION_DENIED', status(7), 'a2a_auth'],
  ["a gateway's 401", (stream) => stream.respond({ ':status': 401 }, { endStream: true }), 'a2a_auth'],
  [
    'RESOURCE_EXHAUSTED with a time to wait',
    status(8, { 'grpc-retry-pushback-ms': 60_000 }),
    'a2a_rate_limited',
  ],
])('%s is a refusal', async (_, answer, errorCode) => {
  const { task, sends } = await sendTo(answer);
  expect([task.metadata.errorCode, sends.length]).toEqual([errorCode, 1]);
});

test.each([
  ...[1, 2, 4, 6, 10, 13, 14, 15, 99].map((code) => [`status ${code}`, status(code)]),
  ['a bare RESOURCE_EXHAUSTED', status(8)],
  [
    'a reply too large for a gateway',
    status(8, { 'grpc-message': 'Received message larger than max (99999 vs 9)' }),
  ],
  ["UNAUTHENTICATED after the reply's headers", reply('', 16)],
  [
    'UNAUTHENTICATED after an event',
    reply(frame(taskIn('WORKING')), 16, infoOf(16, 'X', { refused: 'true' })),
  ],
  ['UNIMPLEMENTED after an event', reply(frame(taskIn('WORKING')), 12)],
  ["a gateway's 502", (stream) => stream.respond({ ':status': 502 }, { endStream: true })],
  ['a page', (stream) => (stream.respond({ 'content-type': 'text/html' }), stream.end('<p>'))],
  ['an empty reply', reply('')],
  ['half a message', reply(frame(taskIn('COMPLETED')).subarray(0, 9))],
  ['a compressed message', reply(prefix(0, 1))],
  ['bytes that are no protobuf', reply(Buffer.concat([prefix(2), Buffer.from([10, 99])]))],
  ["a bare UNIMPLEMENTED after the reply's headers", reply('', 12)],
  ['a reset', (stream) => stream.close(2)],
  ['a reset without an error', (stream) => stream.close(0)],
  ['REFUSED_STREAM', (stream) => stream.close(7)],
  ['a GOAWAY with an error', (stream) => stream.session.goaway(2)],
  [
    'a cut in the middle of a message',
    (stream) => (stream.respond(OPENING), stream.write(prefix(9), () => stream.session.destroy())),
  ],
  ['a cut', (stream) => stream.session.destroy()],
])('%s is an unknown outcome, and nothing is sent again', async (_, answer) => {
  const { task, sends } = await sendTo(answer, renewing());
  expect([task.metadata.errorCode, sends.length]).toEqual(['outcome_unknown', 1]);
});

test('a server that drains may still finish the call', async () => {
  const { task } = await sendTo((stream) => (stream.session.goaway(), reply(frame(withData(1)))(stream)));
  expect(task.artifacts[0].parts).toEqual([{ data: 1 }]);
});

test('silence is an unknown outcome', async () => {
  const { task } = await sendTo(() => {}, { silenceSeconds: 1 });
  expect(task.metadata).toMatchObject({ errorCode: 'outcome_unknown', unknownCause: 'a2a_timeout' });
});

test.each([
  ['bytes', () => prefix(MAX_REPLY_BYTES + 1)],
  ['levels', () => frame(withData(JSON.parse('['.repeat(300) + ']'.repeat(300))))],
  // Each pair of bytes is an empty artifact of the task.
  [
    'values',
    () => {
      const artifacts = Buffer.alloc(MAX_VALUES * 5, Buffer.from([0x22, 0]));
      const length = [0, 7, 14, 21].map(
        (shift) => ((artifacts.length >> shift) & 127) | (shift < 21 ? 128 : 0),
      );
      return Buffer.concat([prefix(artifacts.length + 5), Buffer.from([10, ...length]), artifacts]);
    },
  ],
])('a reply of too many %s is too large', async (limit, bytes) => {
  const { task } = await sendTo(reply(bytes()));
  expect([task.metadata.errorCode, statusTextOf(task)]).toEqual([
    'output_too_large',
    expect.stringContaining(limit),
  ]);
});

test('messages are read however their bytes are split or joined', async () => {
  const bytes = Buffer.concat([
    frame(taskIn('WORKING')),
    frame(withData({ $case: 'x', value: '', list: [] })),
  ]);
  const trickle = async (stream) => {
    stream.respond(OPENING);
    for (const byte of bytes) await new Promise((sent) => stream.write(Buffer.from([byte]), sent));
  };
  for (const answer of [reply(bytes), trickle])
    expect((await sendTo(answer)).task.artifacts[0].parts).toEqual([
      { data: { $case: 'x', value: '', list: [] } },
    ]);
});

test('no chunk is kept, since each holds on to a whole read of the socket', async () => {
  async function* throughOneBuffer() {
    const chunk = Buffer.alloc(1);
    for (const byte of Buffer.concat([prefix(3), Buffer.from('abc'), prefix(0)])) yield chunk.fill(byte);
  }
  const messages = [];
  for await (const message of messagesIn(throughOneBuffer())) messages.push(String(message));
  expect(messages).toEqual(['abc', '']);
});

test('an error that quotes the token is shown without it', async () => {
  const { task, logLines } = await sendTo(
    (stream, { authorization }) =>
      status(3, { 'grpc-message': encodeURIComponent(`bad ${authorization}`) })(stream),
    renewing(),
  );
  expect(statusTextOf(task)).toContain('bad Bearer [secret]');
  expect(logLines.join()).not.toContain('token-number');
});

test('a port that hangs up, or speaks no HTTP/2, has been sent nothing, and doctor says so', async () => {
  const tap = Object.assign(await tapTo(''), { down: true });
  for (const port of [tap.url, await cardServer(() => ({}))]) {
    const url = await cardAt(new URL(port).host);
    expect((await (await startRouter({ backend: a2aPeer({ url }) })).send('a')).metadata.errorCode).toBe(
      'a2a_unreachable',
    );
    expect(await doctor({ url })).toMatchObject([{ ok: true }, { ok: false, code: 'A2A_UNREACHABLE' }]);
  }
});

test.each([true, false])(
  'an SDK server of the other version gets one message, and the key (0.3: %s)',
  async (legacy) => {
    vi.stubEnv('KEY', 'a-key');
    const peer = await echoPeer({ binding: 'GRPC', legacy });
    const url = await cardAt(peer.advertised, { legacy: !legacy, streaming: false });
    const { send } = await startRouter({ backend: a2aPeer({ url, headersEnv: { 'X-API-Key': 'KEY' } }) });
    expect([answerOf(await send('a')), peer.heard, peer.metadata[0]['x-api-key']]).toEqual([
      'Re: a',
      ['a'],
      'a-key',
    ]);
  },
);

test('a message over the limit of an SDK server is a refusal', async () => {
  const peer = await echoPeer({ binding: 'GRPC' });
  const task = await (await startRouter({ backend: a2aPeer({ url: peer.url }) })).send('x'.repeat(4_200_000));
  expect([statusTextOf(task), peer.heard]).toEqual([
    expect.stringMatching(/^A2A_RPC_ERROR.*larger than max/),
    [],
  ]);
});

describe("a router's gRPC port", () => {
  async function routerBehind(backend) {
    vi.stubEnv('FAR_TOKEN', 'token-number-2'.padEnd(40, '-'));
    const entry = a2aInbound({ port: 0, grpcPort: 0, tokenEnv: 'FAR_TOKEN', agents: ['other', 'agent'] });
    await startRouter(undefined, {
      agents: { other: { backend: echoBackend() }, agent: { backend } },
      plugins: [entry],
    });
    const address = entry.facts().gRPC;
    const supportedInterfaces = [
      { url: address, protocolBinding: 'GRPC', protocolVersion: '1.0', tenant: 'agent' },
    ];
    const cardUrl = await cardServer(() => ({ ...cardFor(''), supportedInterfaces }));
    const { tokenCommand, runs } = tokenScript('console.log(`token-number-${run}`.padEnd(40, "-"))');
    return {
      ...(await startRouter({ backend: a2aPeer({ url: `http://${address}`, cardUrl, tokenCommand }) })),
      runs,
    };
  }

  test('refuses the first token, takes the second, and passes every kind of part both ways', async () => {
    const parts = [
      { text: 'Grüße', metadata: { a: [1, '', null] } },
      { data: { $case: 'text', value: [] } },
      { data: null },
      { raw: Buffer.alloc(300_000, 255).toString('base64'), filename: 'a.bin', mediaType: 'application/x' },
      { url: 'https://files.test/a' },
    ];
    const run = vi.fn(function* (turn) {
      yield { artifact: { artifactId: 'reply', name: 'all', parts: turn.message.parts }, lastChunk: true };
    });
    const { send, runs } = await routerBehind({ name: 'mirror', run });
    const task = await send('', { parts });
    expect([task.artifacts, runs(), run.mock.calls.length]).toEqual([
      [{ artifactId: 'reply', name: 'all', parts }],
      2,
      1,
    ]);
  });

  test('is told of a cancel', async () => {
    const backend = echoBackend();
    const { submit, cancel } = await routerBehind(backend);
    const { id } = await submit('hold');
    await expect.poll(() => backend.runs).toEqual(['hold']);
    const task = await cancel(id);
    expect([statusTextOf(task), task.metadata.computationStopped]).toEqual([
      'The task was canceled.',
      undefined,
    ]);
  });
});
