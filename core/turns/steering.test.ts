import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as tick } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { deferred } from '../control/index.js';
import { RouterError, textOf } from '../index.js';
import {
  aborted,
  chunk,
  echoBackend,
  message,
  promptOf,
  startRouter,
  statusTextOf,
} from '../router.fixture.js';

const answersOf = (task) => task.artifacts.map(({ artifactId, parts }) => [artifactId, textOf(parts)]);
const onHook = (name, tap) => ({ name, setup: ({ hooks }) => hooks.task[name].tapPromise(name, tap) });

/** An echo that takes messages as `answer` says. */
function steerable(answer = () => true, members = {}) {
  const steered = [];
  const steer = (_turn, { parts }) => (steered.push(textOf(parts)), answer(textOf(parts)));
  return echoBackend({ steer, steered, ...members });
}

async function holding(backend, options) {
  const started = await startRouter({ backend }, options);
  const { id } = await started.submit('hold');
  await expect.poll(() => backend.runs).toEqual(['hold']);
  return { ...started, id, steer: (text, fields) => started.submit(text, { taskId: id, ...fields }) };
}

test('messages join the running turn in order, once each, and are in the history', async () => {
  const backend = steerable();
  const { id, steer, reach, get } = await holding(backend);
  await steer('left', { messageId: 'm' });
  await steer('left', { messageId: 'm' });
  expect((await steer('right', { messageId: 'n' })).metadata.requestMessageId).toBe('n');
  await expect.poll(() => backend.steered).toEqual(['left', 'right']);
  await expect.poll(async () => statusTextOf(await get(id))).toBe('The agent has the new message.');
  backend.release('hold');
  const task = await reach(id, 'COMPLETED');
  expect(task.history.map(({ parts }) => textOf(parts))).toEqual(['hold', 'left', 'right']);
  expect([backend.runs, task.metadata.steering]).toEqual([['hold'], undefined]);
});

test.each([
  ['has no steer', () => echoBackend()],
  ['declines the first', () => steerable((text) => text !== 'left')],
])('a backend that %s gets them as one further turn of the task', async (_name, make) => {
  const backend = make();
  const { id, steer, reach } = await holding(backend);
  await steer('left');
  await steer('right');
  backend.release('hold');
  expect(answersOf(await reach(id, 'COMPLETED'))).toEqual([
    ['reply', 'hold'],
    ['reply-2', 'left\nright'],
  ]);
});

test('a task that is still queued begins with its own message and the later one', async () => {
  const backend = echoBackend();
  const { submit, reach, get, id } = await holding(backend);
  const queued = await submit('first', { contextId: (await get(id)).contextId });
  await submit('second', { taskId: queued.id });
  backend.release('hold');
  expect(answersOf(await reach(queued.id, 'COMPLETED'))).toEqual([['reply', 'first\nsecond']]);
});

describe('a turn that ends just then', () => {
  test.each([
    ['no hook', []],
    ['a finish hook', [onHook('finish', tick)]],
    ['a review hook', [onHook('review', () => tick())]],
  ])('loses no message that was accepted, with %s', async (_name, plugins) => {
    const backend = echoBackend();
    const { submit, router } = await startRouter({ backend }, { plugins });
    const outcomes = new Set();
    for (let n = 0; n < 40; n++) {
      const { id } = await submit(`hold ${n}`);
      await expect.poll(() => backend.runs, { interval: 1 }).toContain(`hold ${n}`);
      const steer = () =>
        submit(`more ${n}`, { taskId: id }).then(
          () => 1,
          ({ code }) => (expect(code).toBe('TASK_NOT_ASKING'), 0),
        );
      const early = n < 2 && steer();
      if (n === 0) await early;
      backend.release(`hold ${n}`);
      if (n === 39) await router.waitForTask({ id });
      for (let steps = n; steps > 0; steps--) await (n % 2 ? tick() : undefined);
      const accepted = await (early || steer());
      expect((await router.waitForTask({ id })).status.state).toBe('TASK_STATE_COMPLETED');
      expect(backend.runs.filter((run) => run === `more ${n}`)).toHaveLength(accepted);
      outcomes.add(accepted);
    }
    expect(outcomes).toEqual(new Set([0, 1]));
  });

  test('takes one during its review, which is done again and has used up no round', async () => {
    const [backend, seen, reviewed] = [echoBackend(), [], deferred()];
    const review = onHook(
      'review',
      async ({ followUps }) => void (seen.push(followUps), await reviewed.promise),
    );
    const { submit, reach } = await startRouter({ backend }, { plugins: [review] });
    const { id } = await submit('first');
    await expect.poll(() => seen).toEqual([0]);
    await submit('second', { taskId: id });
    reviewed.resolve();
    await reach(id, 'COMPLETED');
    expect([backend.runs, seen]).toEqual([
      ['first', 'second'],
      [0, 0],
    ]);
  });

  test('refuses one once its finish hook has begun', async () => {
    const [finishing, finished] = [deferred(), deferred()];
    const finish = onHook('finish', () => (finishing.resolve(), finished.promise));
    const { submit, reach } = await startRouter({ backend: echoBackend() }, { plugins: [finish] });
    const { id } = await submit('first');
    await finishing.promise;
    await expect(submit('second', { taskId: id })).rejects.toThrow('The task is ending');
    finished.resolve();
    await reach(id, 'COMPLETED');
  });
});

test('a task that is canceled names the messages that its agent never had', async () => {
  const { id, steer, cancel } = await holding(echoBackend());
  await steer('left', { messageId: 'm' });
  const task = await cancel(id);
  expect(task.metadata.steering).toEqual({ undelivered: ['m'], unconfirmed: [] });
  expect(statusTextOf(task)).toContain('1 later message to this task did not reach the agent.');
});

test('a message whose delivery throws is not given again, and the task says so', async () => {
  const backend = steerable(() => Promise.reject(new Error('cut off')));
  const { id, steer, reach } = await holding(backend);
  await steer('left', { messageId: 'm' });
  await expect.poll(() => backend.steered).toEqual(['left']);
  backend.release('hold');
  const task = await reach(id, 'COMPLETED');
  expect([backend.runs, task.metadata.steering]).toEqual([['hold'], { undelivered: [], unconfirmed: ['m'] }]);
  expect(statusTextOf(task)).toContain('may not have reached');
});

test('a further turn that does not start leaves its message undelivered', async () => {
  const go = deferred();
  async function* run(turn) {
    if (promptOf(turn) !== 'first') throw new RouterError('AWAY', 'Away.', { outcome: 'not-started' });
    await go.promise;
    yield chunk('done');
  }
  const { submit, reach } = await startRouter({ backend: { name: 'once', run } });
  const { id } = await submit('first');
  await reach(id, 'WORKING');
  await submit('second', { taskId: id, messageId: 'm' });
  go.resolve();
  expect((await reach(id, 'FAILED')).metadata.steering.undelivered).toEqual(['m']);
});

test('a further turn that a restart proves not to have started is run then, and the first is not', async () => {
  const recover = () => {
    throw new RouterError('NEVER_SENT', '', { outcome: 'not-started' });
  };
  async function* run(turn) {
    first.runs.push(promptOf(turn));
    if (promptOf(turn) === 'hold') return await go.promise;
    await aborted(turn.signal);
    yield* [];
  }
  const [go, first] = [deferred(), echoBackend({ recover, run })];
  const { id, steer, router, stateDir } = await holding(first);
  await steer('more');
  go.resolve();
  await expect.poll(() => first.runs).toEqual(['hold', 'more']);
  await router.stop();

  const backend = echoBackend({ recover });
  const task = await (await startRouter({ backend }, { stateDir })).reach(id, 'COMPLETED');
  expect([backend.runs, task.metadata.steering]).toEqual([['more'], undefined]);
});

test('a private message outlasts a restart, is never in the log, and is erased once delivered', async () => {
  const recover = () => [chunk('recovered', { lastChunk: true })];
  const { id, router, stateDir } = await holding(echoBackend({ recover }));
  await router.submit({ message: message('secret', { taskId: id }) }, { agent: 'agent', private: true });
  await router.stop();
  expect(readdirSync(join(stateDir, 'prompts'))).toHaveLength(1);

  const backend = echoBackend({ recover });
  const task = await (await startRouter({ backend }, { stateDir })).reach(id, 'COMPLETED');
  expect([backend.runs, textOf(task.history[1].parts)]).toEqual([['secret'], '(not stored)']);
  expect(readdirSync(join(stateDir, 'prompts'))).toEqual([]);
});

test('only so many messages may wait', async () => {
  const { steer } = await holding(echoBackend());
  await Promise.all(Array.from({ length: 100 }, () => steer('more')));
  await expect(steer('more')).rejects.toMatchObject({ code: 'SERVER_OVERLOADED', retryable: true });
});
