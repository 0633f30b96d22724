import { expect, test } from 'vitest';
import { obligingBackend } from '../../conformance/suite/suite.fixture.js';
import { answerOf, echoBackend, startRouter } from '../../core/router.fixture.js';
import { a2aInbound } from '../a2a-inbound/index.js';
import { a2aPeer } from './index.js';

const mine = { contextId: 'c' };

async function startPeer(port = 0, stateDir = undefined) {
  const entry = a2aInbound({ port, agents: ['agent'] });
  return {
    ...(await startRouter({ backend: obligingBackend() }, { plugins: [entry], stateDir })),
    url: entry.url,
  };
}

test('a new job is not taken for the answer to a question whose cancel the peer never got', async () => {
  const peer = await startPeer();
  const { send, cancel } = await startRouter({ backend: a2aPeer({ url: peer.url }) });
  const asking = await send('ask', mine);
  await peer.router.stop();
  await cancel(asking.id);
  const { get } = await startPeer(Number(new URL(peer.url).port), peer.stateDir);
  const next = await send('next', mine);
  expect([
    answerOf(next),
    next.metadata.historyLost,
    (await get(asking.metadata.peerTaskId)).status.state,
  ]).toEqual(['Re: next', true, 'TASK_STATE_INPUT_REQUIRED']);
});

test('a cancel that the peer confirms keeps the conversation, also after a restart', async () => {
  const { url } = await startPeer();
  const first = await startRouter({ backend: a2aPeer({ url }) });
  const asking = await first.send('ask', mine);
  await first.router.stop();
  const { send, cancel } = await startRouter({ backend: a2aPeer({ url }) }, { stateDir: first.stateDir });
  await cancel(asking.id);
  const { peerContextId, historyLost } = (await send('next', mine)).metadata;
  expect([peerContextId, historyLost]).toEqual([asking.metadata.peerContextId, undefined]);
});

test('a job that the peer completed while the router was away keeps its answer, though it is canceled first', async () => {
  const [backend, entry] = [echoBackend(), a2aInbound({ port: 0, agents: ['agent'] })];
  const peer = await startRouter({ backend }, { plugins: [entry] });
  const before = await startRouter({ backend: a2aPeer({ url: entry.url }) });
  const { id } = await before.submit('hold');
  await expect.poll(async () => (await before.get(id)).metadata.peerTaskId).toBeDefined();
  const { peerTaskId } = (await before.get(id)).metadata;
  await before.router.stop();
  backend.release('hold');
  await peer.reach(peerTaskId, 'COMPLETED');

  let task;
  const plugins = [{ name: 'early', start: async (router) => void (task = await router.cancelTask({ id })) }];
  await startRouter({ backend: a2aPeer({ url: entry.url }) }, { stateDir: before.stateDir, plugins });
  expect([task.status.state, answerOf(task)]).toEqual(['TASK_STATE_COMPLETED', 'hold']);
});
