import { describe, expect, test } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { answerOf, collect, startRouter, statusTextOf, streamedAnswer } from '../../core/router.fixture.js';
import { a2aPeer } from './index.js';
import { stockPeer, tapTo } from './peers.fixture.js';

async function routerTo(options, rig = {}) {
  const gate = deferred();
  const peer = await stockPeer(async (text, task) => {
    if (text === 'ask') return task.status('INPUT_REQUIRED', 'Which colour?');
    if (text === 'in the status') return task.status('COMPLETED', 'All in the status');
    if (text === 'nothing') return task.status('COMPLETED');
    if (text === 'fail') return task.status('FAILED', 'Out of paper');
    task.status('WORKING', 'On it');
    task.chunk('Re');
    if (text === 'hold') await gate.promise;
    task.chunk(': ', { append: true });
    task.chunk(text, { append: true, lastChunk: true });
    task.status('COMPLETED');
  }, options);
  const tap = await tapTo(peer.grpcUrl ?? peer.url);
  if (peer.grpcUrl) peer.advertised = new URL(tap.url).host;
  const url = peer.grpcUrl ? peer.url : tap.url;
  const start = (stateDir) => startRouter({ backend: a2aPeer({ url }), ...rig }, { stateDir });
  return { ...(await start()), start, peer, tap, release: gate.resolve };
}

describe.each([
  ['JSON-RPC', {}],
  ['REST', { binding: 'HTTP+JSON' }],
  ['0.3', { legacy: true }],
  ['polling', { streaming: false }],
  ['gRPC', { binding: 'GRPC' }],
  ["0.3's gRPC", { binding: 'GRPC', legacy: true }],
])('a stock SDK server over %s', (_, options) => {
  test('gives a whole answer wherever it puts it, and an empty one is called empty', async () => {
    const { send, stream } = await routerTo(options);
    expect(streamedAnswer(await collect(stream('chunks')))).toBe('Re: chunks');
    expect(answerOf(await send('chunks'))).toBe('Re: chunks');
    expect(answerOf(await send('bare'))).toBe('A bare message');
    expect(statusTextOf(await send('in the status'))).toBe('All in the status');
    expect(statusTextOf(await send('nothing'))).toBe('The peer completed the task with an empty answer.');
    const failed = await send('fail');
    expect([failed.status.state, statusTextOf(failed)]).toEqual(['TASK_STATE_FAILED', 'Out of paper']);
  });

  test('keeps one remote context for a context, and another for the next', async () => {
    const { send, peer } = await routerTo(options);
    for (const contextId of ['one', 'one', 'two']) await send('a', { contextId });
    const [first, second, third] = peer.contexts.values();
    expect([second === first, third === first]).toEqual([true, false]);
  });

  test('asks, and is answered on the same task, also after a restart', async () => {
    const first = await routerTo(options);
    const asking = await first.send('ask');
    expect([asking.status.state, statusTextOf(asking)]).toEqual([
      'TASK_STATE_INPUT_REQUIRED',
      'Which colour?',
    ]);
    expect(statusTextOf(await first.send('ask', { taskId: asking.id }))).toBe('Which colour?');
    await first.router.stop();

    const { send } = await first.start(first.stateDir);
    expect(answerOf(await send('blue', { taskId: asking.id }))).toBe('Re: blue');
    expect([first.peer.heard, first.peer.contexts.size]).toEqual([['ask', 'ask', 'blue'], 1]);
  });

  test('is told of a cancel', async () => {
    const { submit, cancel, get } = await routerTo(options);
    const { id } = await submit('hold');
    await expect.poll(async () => answerOf(await get(id))).toBe('Re');
    const task = await cancel(id);
    expect([statusTextOf(task), task.metadata.computationStopped]).toEqual([
      'The task was canceled.',
      undefined,
    ]);
  });

  test('is followed through a cut, an outage and a restart of the router, and is sent the message once', async () => {
    const first = await routerTo(options);
    const { id } = await first.submit('hold');
    await expect.poll(async () => answerOf(await first.get(id))).toBe('Re');
    first.tap.down = true;
    first.tap.cut();
    await expect.poll(async () => (await first.get(id)).metadata.bridgeState).toBe('outcome_unknown');
    first.tap.down = false;
    await expect.poll(async () => (await first.get(id)).metadata.bridgeState).toBeUndefined();
    await first.router.stop();

    const { reach } = await first.start(first.stateDir);
    first.release();
    expect(answerOf(await reach(id, 'COMPLETED'))).toBe('Re: hold');
    expect(first.peer.heard).toEqual(['hold']);
  });
});

test('a task that the peer never named is found by its message id, beside one with the same text', async () => {
  const { send, submit, reach, tap, peer, release } = await routerTo({});
  release();
  const other = await send('hold');
  tap.mute = (request) => request.includes('SendStreamingMessage');
  const { id } = await submit('hold');
  await expect.poll(() => peer.heard).toHaveLength(2);
  tap.cut();

  const task = await reach(id, 'COMPLETED');
  expect([answerOf(task), task.metadata.recoveredBy]).toEqual(['Re: hold', 'a2a_list_exact_message']);
  expect(task.metadata.peerTaskId).not.toBe(other.metadata.peerTaskId);
  expect(peer.heard).toHaveLength(2);
});

test('an answer that is lost on its way is not taken for a new question, and is not sent again', async () => {
  const peer = await stockPeer((_, task) => task.status('INPUT_REQUIRED', 'Which colour?'));
  const tap = await tapTo(peer.url);
  const { send, submit, get, reach } = await startRouter({
    backend: a2aPeer({ url: tap.url, patienceSeconds: 2 }),
  });
  const { id } = await send('ask');
  tap.down = true;
  await submit('blue', { taskId: id });
  await expect.poll(async () => (await get(id)).metadata.bridgeState).toBe('outcome_unknown');
  tap.down = false;
  expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(
    /^OUTCOME_UNKNOWN: The peer does not show that it got the answer/,
  );
  expect(peer.heard).toEqual(['ask']);
});
