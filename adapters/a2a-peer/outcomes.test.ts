import { describe, expect, test } from 'vitest';
import { definePlugin, outcomeOf, RouterError, usageOf } from '../../core/index.js';
import { answerOf, echoBackend, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { a2aInbound } from '../a2a-inbound/index.js';
import { DIALECTS, dialectPeer, said, task } from './dialects.fixture.js';
import { a2aPeer } from './index.js';

const status = (code) => (call) => call.response.writeHead(code).end();
const body = (type, text) => (call) => call.response.writeHead(200, { 'content-type': type }).end(text);

const NO_PROOF = [
  ['an internal error', ({ error }) => error(-32603, 'boom')],
  ['an internal error with status 400', ({ error }) => error(-32603, 'boom', { status: 400, code: -32603 })],
  ['an internal error with a reason', ({ error }) => error(-32603, 'boom', { reason: 'MODEL_DOWN' })],
  ['an internal error as the first event', ({ errorEvent }) => errorEvent(-32603, 'boom')],
  ['an invalid agent response', ({ error }) => error(-32006, 'boom')],
  ["a code of the peer's own", ({ error }) => error(-32042, 'boom')],
  [
    'a router that stops',
    ({ error }) => error(-32000, 'later', { reason: 'ROUTER_STOPPING', retryable: 'true' }),
  ],
  ['a page', body('text/html', '<html>')],
  ['half of the JSON', body('application/json', '{"result":{"task":')],
  ['a result that is nothing of A2A', ({ result }) => result({ fine: true })],
  ['a state that is none', ({ result }) => result(task('sideways'))],
  ...[303, 408, 500, 502, 503, 504].map((code) => [`a ${code}`, status(code)]),
];

async function routerTo(dialect, answer) {
  const peer = await dialectPeer(dialect, answer);
  const fallback = echoBackend();
  const backend = a2aPeer({ url: peer.url, patienceSeconds: 0.001 });
  return {
    ...(await startRouter({ backend, fallback, recheckSeconds: 0, concurrency: 20 })),
    peer,
    fallback,
  };
}

const asking = task('input-required', { message: said('Colour?') });

describe.each(DIALECTS)('over $binding $version, streaming $streaming', (dialect) => {
  test('no proof is an unknown outcome: of a message, of an answer and of a cancel', async () => {
    let fault;
    const { send, submit, get, cancel, peer, fallback } = await routerTo(dialect, (call) => {
      if (call.text === 'ask') return call.result(asking);
      if (call.text === 'work') return call.result(task('working'));
      if (call.operation === 'get') return call.result(peer.shown);
      return call.operation === 'send' || call.operation === 'cancel'
        ? fault(call)
        : call.error(-32004, 'no');
    });
    for (const [name, given] of NO_PROOF) {
      fault = given;
      peer.shown = asking;
      peer.calls.length = 0;
      const first = await send('go');
      const answered = await send('blue', { taskId: (await send('ask')).id });
      for (const { metadata } of [first, answered]) {
        expect(metadata, name).toMatchObject({
          errorCode: 'outcome_unknown',
          bridgeState: 'outcome_unknown',
        });
        expect(metadata.retryable, name).toBeUndefined();
      }
      expect(statusTextOf(first), name).not.toMatch(/refused|Nothing/);
      expect(peer.sent(), name).toEqual(['go', 'ask', 'blue']);

      peer.shown = task('working');
      const { id } = await submit('work');
      await expect.poll(async () => (await get(id)).metadata.peerTaskId).toBe('t');
      expect((await cancel(id)).metadata.computationStopped, name).toBe('unknown');
    }
    expect(fallback.runs).toEqual([]);
  });

  test('a refusal is one, and a refused answer leaves its question open', async () => {
    const { send, peer } = await routerTo(dialect, ({ text, operation, result, error }) => {
      if (text === 'ask' || operation === 'get') return result(asking);
      return text === 'red' ? result(task('completed', { answer: 'Red.' })) : error(-32602, 'no such colour');
    });
    const refused = await send('go');
    expect([refused.metadata.errorCode, refused.metadata.bridgeState]).toEqual(['a2a_rpc_error', undefined]);
    const { id } = await send('ask');
    expect(statusTextOf(await send('mauve', { taskId: id }))).toMatch(/no such colour.*\nColour\?$/);
    expect(answerOf(await send('red', { taskId: id }))).toBe('Red.');
    expect(peer.sent()).toEqual(['go', 'ask', 'mauve', 'red']);
  });

  test('an answer that the peer took and then failed over is followed to its end', async () => {
    const { send, peer } = await routerTo(dialect, ({ text, operation, result, error }) => {
      if (text === 'ask') return result(asking);
      return operation === 'get' ? result(task('completed', { answer: 'Blue.' })) : error(-32603, 'boom');
    });
    expect(answerOf(await send('blue', { taskId: (await send('ask')).id }))).toBe('Blue.');
    expect(peer.sent()).toEqual(['ask', 'blue']);
  });
});

test("an unknown outcome quotes the peer's error", async () => {
  const { send } = await routerTo(DIALECTS[0], ({ error }) => error(-32603, 'disk full'));
  expect(statusTextOf(await send('go'))).toMatch(/^OUTCOME_UNKNOWN: .*"disk full".*may have run/);
});

test('a refusing code in the middle of a stream proves nothing, and no other version is tried', async () => {
  const { send, peer } = await routerTo(DIALECTS[0], ({ operation, event, errorEvent, error }) => {
    if (operation !== 'send') return error(-32001, 'gone');
    event(task('working'));
    errorEvent(-32601, 'no such tool');
  });
  expect([(await send('go')).metadata.errorCode, peer.sent()]).toEqual(['outcome_unknown', ['go']]);
});

test("a router's plugin refuses, and its failure does not", async () => {
  const guard = definePlugin({
    name: 'guard',
    setup: (router) =>
      router.hooks.task.admit.tap('guard', ({ message }) => {
        throw message.parts[0].text === 'no' ? new RouterError('NOT_TODAY', 'Not today.') : new Error('bug');
      }),
  });
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await startRouter({ backend: echoBackend() }, { plugins: [guard, entry] });
  const { send } = await startRouter({ backend: a2aPeer({ url: entry.url }), recheckSeconds: 0 });
  expect(statusTextOf(await send('no'))).toBe('A2A_RPC_ERROR: The peer refused the call: Not today.');
  expect((await send('bug')).metadata.errorCode).toBe('outcome_unknown');
});

test("a peer's usage and what it does not know hold here too, within bounds", async () => {
  const { send } = await routerTo(DIALECTS[0], ({ text, result }) =>
    result({ ...task('failed'), metadata: JSON.parse(text) }),
  );
  const reported = async (metadata) => {
    const ended = await send(JSON.stringify(metadata));
    return { ...outcomeOf(ended), usage: usageOf(ended) };
  };
  const usage = { totalTokens: 7, negative: -1, text: '3', ['x'.repeat(101)]: 1 };
  expect(
    await reported({
      usage,
      bridgeState: 'outcome_unknown',
      unknownCause: 'lost',
      computationStopped: 'unknown',
    }),
  ).toEqual({
    errorCode: 'peer_failed',
    retryable: false,
    isUnknown: true,
    unknownCause: 'lost',
    mayStillRun: true,
    usage: { totalTokens: 7 },
  });
  expect(await reported({ bridgeState: 'outcome_unknown' })).toMatchObject({
    isUnknown: true,
    unknownCause: 'peer_outcome_unknown',
  });
  const many = Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`n${n}`, n]));
  const certain = await reported({ usage: many });
  expect([certain.isUnknown, certain.mayStillRun, Object.keys(certain.usage).length]).toEqual([
    false,
    false,
    20,
  ]);
});
