import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { aborted, chunk, fakeClock, startRouter } from '../router.fixture.js';

const command = (state) => ({ activity: { kind: 'command', id: '1', command: 'make', state } });

/** A turn on a clock that only the test moves. `first` runs before the backend falls silent. */
async function silentAfter(first, { showsLife = true, ...agent } = {}) {
  let turn;
  async function* run(given) {
    yield* first(given);
    turn = given;
    await aborted(turn.signal);
    yield { usage: { totalTokens: 7 } };
  }
  const patch = ({ artifacts }) => void artifacts.push({ artifactId: 'diff', parts: [{ text: '+' }] });
  const started = await startRouter(
    { backend: { name: 'silent', run, describe: () => ({ showsLife }) }, ...agent },
    { plugins: [{ name: 'patch', setup: ({ hooks }) => hooks.task.finish.tap('patch', patch) }] },
  );
  fakeClock(['setTimeout', 'clearTimeout', 'performance']);
  const { id } = await started.submit('job');
  while (!turn) await sleep(1);
  const isStoppedAfter = (minutes) => (vi.advanceTimersByTime(minutes * 60_000), turn.signal.aborted);
  return { ...started, id, turn, isStoppedAfter };
}

test('half an hour without a sign of life fails the task, which keeps its patch and its usage', async () => {
  const { id, turn, router, isStoppedAfter } = await silentAfter(() => [
    command('running'),
    command('completed'),
  ]);
  expect(isStoppedAfter(29)).toBe(false);
  turn.alive();
  expect([isStoppedAfter(29.99), isStoppedAfter(0.02)]).toEqual([false, true]);
  expect(await router.waitForTask({ id })).toMatchObject({
    status: { state: 'TASK_STATE_FAILED' },
    metadata: { errorCode: 'turn_stalled', usage: { totalTokens: 7 } },
    artifacts: [{ artifactId: 'diff' }],
  });
});

test('a command that runs is no stall', async () => {
  expect((await silentAfter(() => [command('running')])).isStoppedAfter(300)).toBe(false);
});

test('a wait for an answer is no stall, and the time begins anew with the answer', async () => {
  const { id, turn, router, submit, isStoppedAfter } = await silentAfter(() => [chunk('')]);
  const answered = turn.ask('Sure?');
  vi.advanceTimersByTime(100);
  await router.waitForTask({ id });
  expect(isStoppedAfter(89)).toBe(false);
  await submit('yes', { taskId: id });
  await answered;
  expect([isStoppedAfter(29.99), isStoppedAfter(0.02)]).toEqual([false, true]);
});

test.each([
  [undefined, false],
  [600, true],
])(
  'a backend that promises no signs of life, with stallSeconds %s: stopped is %s',
  async (stallSeconds, expected) => {
    const { isStoppedAfter } = await silentAfter(() => [], { showsLife: false, stallSeconds });
    expect(isStoppedAfter(60)).toBe(expected);
  },
);
