import { expect, test } from 'vitest';
import { answerOf, echoBackend, startRouter } from '../../core/router.fixture.js';
import { a2aInbound, a2aPeer } from '../index.js';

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
