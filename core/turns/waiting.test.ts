import { cpSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { inProcessQueue } from '../store/queue.js';
import {
  answerOf,
  chunk,
  echoBackend,
  fakeClock,
  promptOf,
  startRouter,
  tempFolder,
} from '../router.fixture.js';

const asker = (options) => ({
  name: 'asker',
  async *run(turn) {
    await turn.ask('Sure?', options);
    yield chunk(`${turn.sender} ${promptOf(turn).length}`);
  },
});

test('while maxWaiting tasks wait for an answer, a new task is refused and an answer is taken', async () => {
  const { send } = await startRouter({ backend: asker(), maxWaiting: 2 });
  const [first] = [await send('a'), await send('b')];
  await expect(send('c')).rejects.toMatchObject({ code: 'SERVER_OVERLOADED', retryable: true });
  await send('yes', { taskId: first.id });
  expect((await send('c')).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
});

test('tasks that wait do not keep their large messages in memory, and have them again afterwards', async () => {
  setFlagsFromString('--expose-gc');
  const heap = () => (runInNewContext('gc')(), process.memoryUsage().heapUsed);
  const { router, reach, submit } = await startRouter({ backend: asker() });
  const size = 4 * 1024 * 1024;
  const [before, ids] = [heap(), []];
  for (let n = 0; n < 12; n++) {
    const { id } = await submit(String(n).padEnd(size, 'x'));
    ids.push((await router.waitForTask({ id, historyLength: 0 })).id);
  }
  expect(heap() - before).toBeLessThan(4 * size);
  await submit('yes', { taskId: ids[0] });
  expect(answerOf(await reach(ids[0], 'COMPLETED'))).toBe(`caller ${size}`);
});

test('a question that expires in 60 days does so then, and not before', async () => {
  fakeClock();
  const day = 24 * 60 * 60 * 1000;
  const { send, router } = await startRouter({
    backend: asker({ expiresAt: new Date(Date.now() + 60 * day) }),
  });
  const { id } = await send('go');
  await vi.advanceTimersByTimeAsync(59 * day);
  await send('a later commit');
  expect((await router.getTask({ id })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  await vi.advanceTimersByTimeAsync(day);
  await expect.poll(async () => answerOf(await router.getTask({ id }))).toBe('expiry 2');
});

test.each([
  ['reads', (turn) => turn.signal],
  ['does not read', () => undefined],
])('the outcome of a backend that %s its signal follows what it does', async (_, look) => {
  async function stopAround(finish) {
    const gate = deferred();
    const backend = echoBackend({
      async *run(turn) {
        look(turn);
        await gate.promise;
        if (promptOf(turn) === 'say so') yield { status: { state: 'TASK_STATE_COMPLETED' } };
      },
    });
    const { submit, reach, router, stateDir } = await startRouter({ backend });
    const ids = [(await submit('return')).id, (await submit('say so')).id];
    for (const id of ids) await reach(id, 'WORKING');
    await Promise.all([router.stop(), finish(gate.resolve)]);
    const after = await startRouter({ backend }, { stateDir });
    return Promise.all(ids.map(async (id) => (await after.router.waitForTask({ id })).metadata.errorCode));
  }
  expect(await stopAround((open) => setImmediate(open))).toEqual([undefined, undefined]);
  expect(await stopAround((open) => setTimeout(open, 2500))).toEqual(['outcome_unknown', undefined]);
});

test('the settled hook runs after a crash that cut it short, and not again after a clean stop', async () => {
  const told = [];
  const listening = (tap) => [{ name: 'p', setup: ({ hooks }) => hooks.task.settled.tapPromise('p', tap) }];
  const plugins = listening(async ({ task }) => void told.push([task.id, task.status.state]));
  const backend = { name: 'b', run: (turn) => (promptOf(turn) === 'ask' ? asker().run(turn) : []) };
  const before = await startRouter({ backend }, { plugins: listening(() => new Promise(() => {})) });
  const tasks = [await before.send('end'), await before.send('ask')];
  const stateDir = tempFolder();
  cpSync(before.stateDir, stateDir, { recursive: true, filter: (path) => !/router\.|-shm$/.test(path) });

  await (await startRouter({ backend }, { plugins, stateDir })).router.stop();
  await (await startRouter({ backend }, { plugins, stateDir })).router.stop();
  expect(told).toEqual(tasks.map(({ id, status }) => [id, status.state]));
});

test('a job that rejects gives its slot back', async () => {
  const [queue, ran] = [inProcessQueue(), []];
  await queue.work('a', 1, ({ id }) => (ran.push(id), Promise.reject(new Error('a bug'))));
  for (const id of ['1', '2']) await queue.add({ id, runsOn: 'a', status: {} });
  await expect.poll(() => ran).toEqual(['1', '2']);
});
