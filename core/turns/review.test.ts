import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { RouterError } from '../index.js';
import { echoBackend, fakeClock, startRouter, statusTextOf } from '../router.fixture.js';

const tapping = (hook, tap) => [
  { name: 'tap', setup: ({ hooks }) => hooks.task[hook].tapPromise('tap', tap) },
];
const textsOf = ({ artifacts }) => artifacts.map(({ parts }) => parts[0].text);

/** A step that lasts until it is told to stop. */
async function lasting({ progress, signal, turn }) {
  await progress('At work');
  const given = signal ?? turn.signal;
  if (!given.aborted) await once(given, 'abort');
  throw new Error('aborted');
}

test('a review sends the backend back to work, and each answer stays', async () => {
  const backend = echoBackend();
  const plugins = tapping('review', async ({ followUps }) =>
    followUps < 2 ? `again ${followUps}` : undefined,
  );
  const task = await (await startRouter({ backend }, { plugins })).send('first');
  expect([task.status.state, textsOf(task), task.history.length]).toEqual([
    'TASK_STATE_COMPLETED',
    ['first', 'again 0', 'again 1'],
    1,
  ]);
});

test('a review that throws fails the task, and `finish` adds to it', async () => {
  const plugins = [
    ...tapping('review', () => Promise.reject(new RouterError('NOT_GOOD', 'It is not good.'))),
    {
      ...tapping(
        'finish',
        async ({ metadata }) => void Object.assign(metadata, { mark: 1, errorCode: 'x' }),
      )[0],
      name: 'other',
    },
  ];
  const task = await (await startRouter({ backend: echoBackend() }, { plugins })).send('first');
  expect([task.metadata.errorCode, task.metadata.mark, textsOf(task)]).toEqual(['not_good', 1, ['first']]);
});

test.each(['prepare', 'review'])(
  'a long `%s` is shown, and ends with a cancel or the deadline',
  async (hook) => {
    const agent = { backend: echoBackend(), deadlineSeconds: 2 };
    const { submit, get, cancel, reach } = await startRouter(agent, { plugins: tapping(hook, lasting) });
    fakeClock();
    const atWork = async (text) => {
      const { id } = await submit(text);
      await expect.poll(async () => statusTextOf(await get(id))).toBe('At work');
      return id;
    };
    const canceled = await cancel(await atWork('one'));
    expect([canceled.status.state, canceled.metadata.computationStopped]).not.toContain('unknown');
    expect(canceled.status.state).toBe('TASK_STATE_CANCELED');
    const late = await atWork('two');
    vi.advanceTimersByTime(2000);
    expect(statusTextOf(await reach(late, 'FAILED'))).toMatch(/^TURN_DEADLINE/);
  },
);

test.each(['prepare', 'review'])(
  'after a stop in `%s`, the next router goes on there, and the backend runs once',
  async (hook) => {
    const backend = echoBackend();
    const first = await startRouter({ backend }, { plugins: tapping(hook, lasting) });
    const { id } = await first.submit('one');
    await expect.poll(async () => statusTextOf(await first.get(id))).toBe('At work');
    await first.router.stop();

    let calls = 0;
    const plugins = tapping(hook, async () => void calls++);
    const { reach } = await startRouter({ backend }, { plugins, stateDir: first.stateDir });
    expect([textsOf(await reach(id, 'COMPLETED')), backend.runs, calls]).toEqual([['one'], ['one'], 1]);
  },
);

test('a follow-up that had not started at a stop is given again, and the first message is not', async () => {
  const recover = () => {
    throw new RouterError('NOT_SENT', 'It never came.', { outcome: 'not-started' });
  };
  const backend = echoBackend({ recover });
  const plugins = tapping('review', async ({ followUps }) => (followUps ? undefined : 'hold'));
  const first = await startRouter({ backend }, { plugins });
  const { id } = await first.submit('one');
  await expect.poll(() => backend.runs).toEqual(['one', 'hold']);
  await first.router.stop();
  backend.release('hold');
  await (await startRouter({ backend }, { plugins, stateDir: first.stateDir })).reach(id, 'COMPLETED');
  expect(backend.runs).toEqual(['one', 'hold', 'hold']);
});
