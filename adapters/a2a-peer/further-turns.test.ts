import { expect, test, vi } from 'vitest';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { deferred } from '../../core/control/index.js';
import { RouterError, textOf } from '../../core/index.js';
import {
  aborted,
  answerOf,
  chunk,
  fakeClock,
  promptOf,
  startRouter,
  statusTextOf,
} from '../../core/router.fixture.js';
import { a2aInbound } from '../a2a-inbound/index.js';
import { hermesPeer } from '../hermes-peer/index.js';
import { a2aPeer } from './index.js';
import { cardFor, rawPeer, stockPeer, tapTo } from './peers.fixture.js';

const answersOf = ({ artifacts }) => artifacts.map(({ parts }) => textOf(parts));
const inAnHour = () => new Date(Date.now() + 3_600_000);
const resumeAtOf = async ({ get }, id) => {
  await expect.poll(async () => (await get(id)).metadata.resumeAt).toBeDefined();
  return (await get(id)).metadata.resumeAt;
};

/** A router as a peer. Each turn counts 10 tokens. "hold…" waits for `release`, and "limit" stops at one. */
async function routerPeer(agent) {
  const heard = [];
  const gates = new Map();
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const resetsAt = inAnHour();
  const backend = {
    name: 'counting',
    async *run(turn) {
      const prompt = promptOf(turn);
      heard.push({ prompt, taskId: turn.taskId, contextId: turn.contextId });
      yield { status: { message: 'Working.' }, usage: { totalTokens: 10 } };
      if (prompt === 'limit')
        throw new RouterError('PROVIDER_USAGE_LIMIT', 'Spent.', { limit: { resetsAt } });
      if (prompt === 'hold after asking')
        await turn.ask('Which?', { signal: closing.signal }).catch(() => {});
      if (prompt.startsWith('hold')) await Promise.race([gate(prompt).promise, aborted(turn.signal)]);
      turn.signal.throwIfAborted();
      yield chunk(`Re: ${prompt}`, { lastChunk: true });
    },
  };
  const closing = new AbortController();
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  return {
    ...(await startRouter({ backend, ...agent }, { plugins: [entry] })),
    url: entry.url,
    heard,
    resetsAt,
    closeQuestion: () => closing.abort(),
    release: (prompt) => gate(prompt).resolve(),
    hasHad: (count) => expect.poll(() => heard.length).toBe(count),
  };
}

/** Starts "hold 1", steers it with "hold 2", and resolves with its id once the peer works on that. */
async function inFurtherTurn({ submit, get }, peer) {
  const { id } = await submit('hold 1');
  await peer.hasHad(1);
  await submit('hold 2', { taskId: id });
  peer.release('hold 1');
  await peer.hasHad(2);
  await expect.poll(async () => (await get(id)).metadata.usage).toEqual({ totalTokens: 20 });
  return id;
}

test("a message is a new task in the peer's context, which a restart finds, and the usage adds up", async () => {
  const peer = await routerPeer();
  const first = await startRouter({ backend: a2aPeer({ url: peer.url }) });
  const id = await inFurtherTurn(first, peer);
  await first.router.stop();
  const { reach } = await startRouter({ backend: a2aPeer({ url: peer.url }) }, { stateDir: first.stateDir });
  peer.release('hold 2');
  const task = await reach(id, 'COMPLETED');
  expect([answersOf(task), task.metadata.usage, task.metadata.steering]).toEqual([
    ['Re: hold 1', 'Re: hold 2'],
    { totalTokens: 20 },
    undefined,
  ]);
  const [{ contextId, taskId }] = peer.heard;
  expect(peer.heard.slice(1)).toEqual([
    { prompt: 'hold 2', contextId, taskId: expect.not.stringContaining(taskId) },
  ]);
});

test("a cancel goes to the further turn's task, and never takes the earlier one's end for its own", async () => {
  const peer = await routerPeer();
  const front = await startRouter({ backend: a2aPeer({ url: peer.url }) });
  const canceled = await front.cancel(await inFurtherTurn(front, peer));
  expect([canceled.status.state, answersOf(canceled)]).toEqual(['TASK_STATE_CANCELED', ['Re: hold 1']]);
  await peer.reach(peer.heard[1].taskId, 'CANCELED');
});

test('a further turn that a stopped router had not sent is sent by the next', async () => {
  const peer = await routerPeer();
  const backend = a2aPeer({ url: peer.url });
  const reached = deferred();
  async function* run(turn) {
    if (!turn.saved.task) return yield* backend.run(turn);
    reached.resolve();
    await aborted(turn.signal);
  }
  const first = await startRouter({ backend: { ...backend, run } });
  const { id } = await first.submit('hold 1');
  await peer.hasHad(1);
  await first.submit('more', { taskId: id });
  peer.release('hold 1');
  await reached.promise;
  await first.router.stop();
  const { reach } = await startRouter({ backend: a2aPeer({ url: peer.url }) }, { stateDir: first.stateDir });
  const task = await reach(id, 'COMPLETED');
  expect([answersOf(task), task.metadata.usage, task.metadata.steering]).toEqual([
    ['Re: hold 1', 'Re: more'],
    { totalTokens: 20 },
    undefined,
  ]);
});

test("after a plugin's answer, a restart follows the peer's task and sends nothing again", async () => {
  const peer = await routerPeer();
  const setup = (router) => router.hooks.task.ask.tap('answering', () => ({ content: 'blue', by: 'a rule' }));
  const start = (stateDir) =>
    startRouter(
      { backend: a2aPeer({ url: peer.url }) },
      { stateDir, plugins: [{ name: 'answering', setup }] },
    );
  const first = await start();
  const { id } = await first.submit('hold after asking');
  await peer.hasHad(1);
  await expect
    .poll(async () => JSON.stringify((await peer.get(peer.heard[0].taskId)).history))
    .toContain('blue');
  await first.router.stop();
  const { reach } = await start(first.stateDir);
  peer.release('hold after asking');
  expect([answerOf(await reach(id, 'COMPLETED')), peer.heard.length]).toEqual(['Re: hold after asking', 1]);
});

test('answers that a peer gives in its last status are all kept', async () => {
  const gate = deferred();
  const peer = await stockPeer(async (text, task) => {
    await gate.promise;
    task.status('COMPLETED', `Re: ${text}`);
  });
  const { submit, reach } = await startRouter({ backend: a2aPeer({ url: peer.url }) });
  const { id } = await submit('one');
  await expect.poll(() => peer.heard).toEqual(['one']);
  await submit('two', { taskId: id });
  gate.resolve();
  expect(answersOf(await reach(id, 'COMPLETED'))).toEqual(['Re: one', 'Re: two']);
});

test('Hermes gets a message as the next of the same conversation', async () => {
  const gate = deferred();
  const contexts = [];
  const hermes = await scriptedHermes({
    agent: (text, contextId) => (contexts.push(contextId), gate.promise.then(() => `Re: ${text}`)),
  });
  const { submit, reach } = await startRouter({ backend: hermesPeer({ url: hermes.url }) });
  const { id } = await submit('one', { contextId: 'mine' });
  await expect.poll(() => contexts).toHaveLength(1);
  await submit('two', { taskId: id });
  gate.resolve();
  expect([answersOf(await reach(id, 'COMPLETED')), contexts]).toEqual([
    ['Re: one', 'Re: two'],
    ['mine', 'mine'],
  ]);
});

test('an answer to a question that the peer has closed does not steer its task', async () => {
  const peer = await routerPeer();
  const tap = await tapTo(peer.url);
  const { send, submit, reach } = await startRouter({ backend: a2aPeer({ url: tap.url }) });
  const { id, metadata } = await send('hold after asking');
  // So that the router in front does not learn of it first.
  const followed = deferred();
  tap.mute = (request) => {
    if (request.includes('SubscribeToTask')) followed.resolve();
    return request.includes('GetTask');
  };
  peer.closeQuestion();
  await peer.reach(metadata.peerTaskId, 'WORKING');
  await submit('the blue one', { taskId: id });
  await followed.promise;
  peer.release('hold after asking');
  expect(statusTextOf(await reach(id, 'COMPLETED'))).toMatch(/^Your answer was not used/);
  expect(peer.heard).toHaveLength(1);
});

test('after a 429, the message itself is sent again at the time that the peer names', async () => {
  const peer = await rawPeer(({ response, result }) => {
    if (peer.sends().length === 1) response.writeHead(429, { 'retry-after': '1' }).end();
    else result({ message: { messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: 'Done.' }] } });
  });
  const { send, router } = await startRouter({ backend: a2aPeer({ url: peer.url }), onLimit: 'wait' });
  const task = await send('work');
  expect(answerOf(task)).toBe('Done.');
  expect(peer.sends().map(({ params }) => textOf(params.message.parts))).toEqual(['work', 'work']);
  expect(JSON.stringify(await router.timeline({ id: task.id }))).toContain('A2A_RATE_LIMITED');
});

test.each([
  ['a date', inAnHour().toUTCString(), true],
  ['a year', '31536000', false],
  ['words', 'soon', false],
])('Retry-After with %s', async (_, value, isTaken) => {
  const { url } = await rawPeer(({ response }) => response.writeHead(429, { 'retry-after': value }).end());
  const { metadata } = await (await startRouter({ backend: a2aPeer({ url }) })).send('work');
  expect([metadata.errorCode, metadata.resetsAt]).toEqual([
    'a2a_rate_limited',
    isTaken ? new Date(value).toISOString() : undefined,
  ]);
});

test("a peer's task that fails at a limit parks the task, which then asks it to continue", async () => {
  const peer = await routerPeer();
  const front = await startRouter({ backend: a2aPeer({ url: peer.url }), onLimit: 'wait' });
  const [woken, canceled] = [await front.submit('limit'), await front.submit('limit')];
  expect(await resumeAtOf(front, woken.id)).toBe(peer.resetsAt.toISOString());
  await resumeAtOf(front, canceled.id);
  expect(statusTextOf(await front.cancel(canceled.id))).toMatch(
    /^The task was canceled( before it started)?\.$/,
  );
  const task = await front.send('wake', { taskId: woken.id });
  expect([answerOf(task), task.metadata.usage]).toEqual([
    expect.stringMatching(/^Re: A limit .*wake$/s),
    { totalTokens: 20 },
  ]);
  expect(peer.heard.at(-1).contextId).toBe(task.metadata.peerContextId);
});

test("a peer's parked task is followed, with its reason, and is no stall", async () => {
  const peer = await routerPeer({ onLimit: 'wait' });
  const front = await startRouter({ backend: a2aPeer({ url: peer.url }), stallSeconds: 2 });
  fakeClock(['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance']);
  const { id } = await front.submit('limit');
  expect(await resumeAtOf(front, id)).toBe(peer.resetsAt.toISOString());
  await vi.advanceTimersByTimeAsync(2500);
  expect(statusTextOf(await front.get(id))).toMatch(/^PROVIDER_USAGE_LIMIT: .*goes on by itself/);
  await peer.submit('wake', { taskId: peer.heard[0].taskId });
  expect((await front.reach(id, 'COMPLETED')).metadata.resumeAt).toBeUndefined();
});

test('a peer that answers each poll with no news has stalled, and is told to cancel', async () => {
  const peer = await rawPeer(
    ({ method, result }) => {
      const state = method === 'CancelTask' ? 'TASK_STATE_CANCELED' : 'TASK_STATE_WORKING';
      const task = { id: 't', contextId: 'c', status: { state } };
      result(method === 'SendMessage' ? { task } : task);
    },
    (url) => cardFor(url, { streaming: false }),
  );
  const { send } = await startRouter({ backend: a2aPeer({ url: peer.url }), stallSeconds: 2 });
  expect(statusTextOf(await send('work'))).toMatch(/^TURN_STALLED: /);
  expect(peer.calls.at(-1).method).toBe('CancelTask');
});
