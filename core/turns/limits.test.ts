import { expect, onTestFinished, test, vi } from 'vitest';
import { RouterError } from '../index.js';
import {
  answerOf,
  chunk,
  fakeClock,
  message,
  promptOf,
  startRouter,
  statusTextOf,
} from '../router.fixture.js';
import { CONTINUE, waitMs } from './limits.js';

const HOUR = 3_600_000;

/** Meets a limit for each wait in `waits`, and then echoes. */
function limited(waits, options = {}) {
  const runs = [];
  async function* run(turn) {
    runs.push(promptOf(turn));
    const ms = waits.shift();
    yield chunk(ms === undefined ? promptOf(turn) : 'draft');
    if (ms !== undefined)
      throw new RouterError('SPENT', 'It is spent.', {
        limit: { resetsAt: new Date(Date.now() + ms) },
        ...options,
      });
  }
  return { name: 'limited', run, runs };
}

async function parked(backend, agent = {}, options = {}) {
  const started = await startRouter({ backend, onLimit: 'wait', concurrency: 1, ...agent }, options);
  const { id } = await started.submit('job');
  const waiting = async (taskId) => {
    await expect.poll(async () => (await started.get(taskId)).metadata.resumeAt).toBeDefined();
    return started.get(taskId);
  };
  return { ...started, id, waiting, task: await waiting(id) };
}

test.each([
  [undefined, 1, 15_000],
  [undefined, 3, 60_000],
  [undefined, 2000, HOUR / 2],
  [5000, 9, 5000],
  [-5000, 1, 1000],
  [-5000, 2, 30_000],
])('with a reset in %s ms, wait number %s takes %s ms', (ms, count, expected) => {
  expect(waitMs(ms && new Date(HOUR + ms), count, HOUR)).toBe(expected);
});

test('by default a limit fails the task, which names the reset time', async () => {
  const task = await (await startRouter({ backend: limited([HOUR]) })).send('job');
  expect(task.metadata.errorCode).toBe('spent');
  expect(statusTextOf(task)).toBe(`SPENT: It is spent. The limit resets at ${task.metadata.resetsAt}.`);
  expect(Date.parse(task.metadata.resetsAt)).toBeGreaterThan(Date.now() + HOUR / 2);
});

test('a task goes on by itself with a request to continue, and its waits are no work', async () => {
  const backend = limited([1200, 1200]);
  // A deadline that is overdue would stop the turn here.
  const run = (turn) => (vi.advanceTimersByTime(1), backend.run(turn));
  const { submit, reach } = await startRouter({
    backend: { ...backend, run },
    onLimit: 'wait',
    deadlineSeconds: 2,
  });
  fakeClock();
  const task = await reach((await submit('job')).id, 'COMPLETED');
  expect([task.status.state, task.metadata.resumeAt]).toEqual(['TASK_STATE_COMPLETED', undefined]);
  expect([backend.runs, task.artifacts.length, answerOf(task)]).toEqual([
    ['job', CONTINUE, CONTINUE],
    1,
    CONTINUE,
  ]);
});

test('a message that never reached the agent is given again', async () => {
  const backend = limited([50], { outcome: 'not-started' });
  await (await startRouter({ backend, onLimit: 'wait' })).send('job');
  expect(backend.runs).toEqual(['job', 'job']);
});

test('so is a private one, and what a review has asked for', async () => {
  const backend = limited([50, undefined, 50], { outcome: 'not-started' });
  const setup = ({ hooks }) =>
    hooks.task.review.tap('test', ({ followUps }) => (followUps ? undefined : 'fix'));
  const { router } = await startRouter({ backend, onLimit: 'wait' }, { plugins: [{ name: 'test', setup }] });
  const { task } = await router.send({ message: message('job') }, { agent: 'agent', private: true });
  expect([task.status.state, backend.runs]).toEqual(['TASK_STATE_COMPLETED', ['job', 'job', 'fix', 'fix']]);
});

test('and a private answer that came during the turn', async () => {
  async function* run(turn) {
    if (turn.question) return yield chunk(promptOf(turn));
    await turn.ask('Password?', { private: true });
    throw new RouterError('SPENT', 'No.', {
      outcome: 'not-started',
      limit: { resetsAt: new Date(Date.now() + 50) },
    });
  }
  const { send } = await startRouter({ backend: { name: 'asking', run }, onLimit: 'wait' });
  const { id: taskId } = await send('log in');
  expect(answerOf(await send('swordfish', { taskId }))).toBe('swordfish');
});

test('queued tasks wait with it, also after a restart, and a message wakes it', async () => {
  const first = await parked(limited([HOUR]));
  expect(first.task.status.state).toBe('TASK_STATE_SUBMITTED');
  expect(statusTextOf(first.task)).toMatch(/^SPENT: .*goes on by itself at 2/);
  const queued = await first.waiting((await first.submit('next')).id);
  expect(queued.metadata.resumeAt).toBe(first.task.metadata.resumeAt);
  await first.router.stop();

  const backend = limited([]);
  const { submit, reach, get } = await startRouter({ backend, onLimit: 'wait', concurrency: 1 }, first);
  const late = await submit('late');
  await expect.poll(async () => (await get(late.id)).metadata.resumeAt).toBeDefined();
  expect(backend.runs).toEqual([]);
  await submit('try now', { taskId: first.id });
  await reach(late.id, 'COMPLETED');
  expect(backend.runs).toEqual([`${CONTINUE}\ntry now`, 'next', 'late']);
});

test('a task goes on in time although the machine has slept, and its timers with it', async () => {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const { id, get } = await parked(limited([5 * HOUR]));
  vi.setSystemTime(Date.now() + 5 * HOUR);
  await vi.advanceTimersByTimeAsync(60_000);
  await expect.poll(async () => (await get(id)).status.state).toBe('TASK_STATE_COMPLETED');
});

test('a parked task gives way, and a cancel keeps its work and lets the others go on', async () => {
  const calls = [];
  const setup = ({ hooks }) => {
    hooks.task.pause.tap('test', () => void calls.push('pause'));
    hooks.task.finish.tap('test', ({ state }) => void calls.push(state));
  };
  const { id, cancel, submit, reach, waiting } = await parked(
    limited([HOUR]),
    {},
    { plugins: [{ name: 'test', setup }] },
  );
  const next = await waiting((await submit('next')).id);
  expect((await cancel(id)).metadata.resumeAt).toBeUndefined();
  await reach(next.id, 'COMPLETED');
  expect(calls.toSorted()).toEqual(['TASK_STATE_CANCELED', 'TASK_STATE_COMPLETED', 'pause']);
});

test('what is put out after a wait stands beside an artifact that was finished before it', async () => {
  async function* run(turn) {
    yield chunk(promptOf(turn), { lastChunk: true });
    if (promptOf(turn) === 'job')
      throw new RouterError('SPENT', '', { limit: { resetsAt: new Date(Date.now() + 50) } });
  }
  const task = await (await startRouter({ backend: { name: 'eager', run }, onLimit: 'wait' })).send('job');
  expect(task.artifacts.map(({ artifactId }) => artifactId)).toEqual(['reply', 'reply-2']);
});
