import { expect, onTestFinished, test, vi } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { tapTo } from '../../adapters/a2a-peer/peers.fixture.js';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { a2aPeer } from '../../adapters/a2a-peer/index.js';
import { mcpRouter } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { answerOf, echoBackend, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { loopGuard } from './index.js';

/** Every router here calls its agent "agent". */
async function guarded(backend) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  return { ...(await startRouter({ backend }, { plugins: [entry, loopGuard()] })), url: entry.url };
}

test('a request passes four agents of one name, and is refused at the fifth before it runs', async () => {
  const backend = echoBackend();
  const routers = [await guarded(backend)];
  for (let n = 0; n < 4; n++) routers.push(await guarded(a2aPeer({ url: routers.at(-1).url })));
  expect(answerOf(await routers[3].send('four'))).toBe('four');
  expect(statusTextOf(await routers[4].send('five'))).toContain('has passed 4 agents');
  expect(backend.runs).toEqual(['four']);
});

test('a request that comes round to an agent again is refused', async () => {
  const tap = await tapTo(() => first.url);
  const second = await guarded(a2aPeer({ url: tap.url }));
  const first = await guarded(a2aPeer({ url: second.url }));
  expect(statusTextOf(await rpcClient(first.url).send('go'))).toContain('round in a circle');
  expect((await first.router.listTasks()).totalSize).toBe(1);
});

test('a context has 100 turns an hour, which leaves others and the next hour alone', async () => {
  const { send } = await startRouter({ backend: echoBackend() }, { plugins: [loopGuard()] });
  for (let n = 0; n < 100; n++) await send('a', { contextId: 'c' });
  await expect(send('a', { contextId: 'c' })).rejects.toMatchObject({ code: 'TURN_BUDGET_EXCEEDED' });
  expect(answerOf(await send('other'))).toBe('other');

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_601_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(answerOf(await send('later', { contextId: 'c' }))).toBe('later');
});

test('an honest conversation of 50 messages goes through, and so do many tasks that delegate side by side', async () => {
  const backend = echoBackend();
  const { tool } = await mcpRouter({ backend, plugins: [loopGuard()], agent: { concurrency: 30 } });
  const served = (since) => ({
    'x-codex-turn-metadata': { a2a_router_chain: JSON.stringify({ hops: ['codex@1'], since }) },
  });
  const states = [];
  for (let n = 0; n < 50; n++) {
    states.push((await tool('chat', { message: 'a', conversation_key: 'k' }, served(Date.now() + 1))).state);
  }
  expect(states).toEqual(Array(50).fill('completed'));

  const together = served(Date.now() + 1);
  await new Promise((later) => setTimeout(later, 5));
  for (let n = 0; n < 20; n++)
    expect((await tool('chat', { message: 'hold', mode: 'async' }, together)).ok).toBe(true);
});

const withTwelveTurns = (backend) => startRouter({ backend }, { plugins: [loopGuard({ turnsPerHour: 12 })] });

test('answers to an agent that always asks count as turns', async () => {
  const run = async function* (turn) {
    for (;;) await turn.ask('And then?');
  };
  const { send } = await withTwelveTurns({ name: 'curious', run });
  const { id: taskId } = await send('go');
  for (let n = 1; n < 12; n++) await send('more', { taskId });
  await expect(send('more', { taskId })).rejects.toMatchObject({ code: 'TURN_BUDGET_EXCEEDED' });
});

test('messages that are refused use none of the budget', async () => {
  const { send } = await withTwelveTurns(echoBackend({ describe: () => ({ inputModes: ['text/plain'] }) }));
  for (let n = 0; n < 10; n++) await send('a', { contextId: 'c' });
  for (let n = 0; n < 12; n++)
    await expect(send('', { contextId: 'c', parts: [{ data: {} }] })).rejects.toMatchObject({
      code: 'CONTENT_TYPE_NOT_SUPPORTED',
    });
  expect(answerOf(await send('taken', { contextId: 'c' }))).toBe('taken');
});
