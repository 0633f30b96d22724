import { expect, onTestFinished, test } from 'vitest';
import { createRouter } from '../../index.js';
import { errors } from '../index.js';
import {
  aborted,
  answerOf,
  chunk,
  collect,
  echoBackend,
  message,
  startRouter,
  tempFolder,
} from '../router.fixture.js';
import { defaultStorage } from '../control/default-storage.js';

test('what a backend, a hook or a program does to the objects that it is given changes nothing in the store', async () => {
  const backend = {
    name: 'meddler',
    async *run(turn) {
      await turn.save({ context: { note: 'saved' } });
      turn.saved.context.note = turn.message.parts[0].text = 'edited';
      await turn.ask('Sure?');
    },
  };
  const setup = ({ hooks }) =>
    hooks.task.settled.tap('meddler', ({ task }) => void (task.metadata.origin.x = 'edited'));
  const { send, get, router, stateDir } = await startRouter(
    { backend },
    { plugins: [{ name: 'meddler', setup }] },
  );
  const task = await send('sent');
  task.status.state = 'TASK_STATE_WORKING';
  task.history[0].parts.push({ text: 'edited' });
  await send('yes', { taskId: task.id });
  expect(JSON.stringify(await get(task.id))).not.toContain('edited');
  expect((await router.listTasks({ status: 'TASK_STATE_INPUT_REQUIRED' })).totalSize).toBe(0);

  await router.stop();
  const reader = { name: backend.name, run: ({ saved }) => [chunk(saved.context.note)] };
  expect(
    answerOf(
      await (await startRouter({ backend: reader }, { stateDir })).send('a', { contextId: task.contextId }),
    ),
  ).toBe('saved');
});

test('a burst of blocking sends gets no further than maxOpenStreams, and the places come free again', async () => {
  const router = await createRouter({
    stateDir: tempFolder(),
    logLevel: 'silent',
    maxOpenStreams: 2,
    agents: { agent: { backend: echoBackend() } },
  });
  onTestFinished(() => router.stop());
  for (const made of [2, 4]) {
    const burst = await Promise.allSettled(
      [1, 2, 3, 4].map(() => router.send({ message: message('a') }, { agent: 'agent' })),
    );
    expect(burst.map(({ reason }) => reason?.code)).toEqual([
      undefined,
      undefined,
      'SERVER_OVERLOADED',
      'SERVER_OVERLOADED',
    ]);
    expect((await router.listTasks()).totalSize).toBe(made);
  }
});

test('a stream that has fallen behind is told when its task is pruned', async () => {
  const { stream, reach, router } = await startRouter({ backend: echoBackend() });
  const events = stream('a');
  await reach((await events.next()).value.task.id, 'COMPLETED');
  await router.prune(Date.now() + 1);
  await expect(collect(events)).rejects.toMatchObject({ code: 'TASK_NOT_FOUND' });
});

test('a read that fails loses neither a cancel nor a stream', async () => {
  const failures = { task: 0, entries: 0 };
  const storage = async ({ stateDir }) => {
    const { store, queue } = defaultStorage(stateDir);
    const shaky =
      (name) =>
      (...values) =>
        failures[name]-- > 0 ? Promise.reject(errors.storeUnavailable()) : store[name](...values);
    return { queue, store: { ...store, task: shaky('task'), entries: shaky('entries') } };
  };
  const backend = {
    name: 'waiter',
    async *run({ signal }) {
      await aborted(signal);
    },
  };
  const { submit, reach, cancel, router } = await startRouter(
    { backend },
    { plugins: [{ name: 'shaky', storage }] },
  );
  const { id } = await reach((await submit('a')).id, 'WORKING');
  const events = router.subscribe({ id });
  await events.next();
  const [rest, canceled] = [collect(events), cancel(id)];
  await Promise.resolve();
  Object.assign(failures, { task: 3, entries: 1 });
  expect([(await canceled).status.state, (await rest).at(-1).statusUpdate.status.state]).toEqual([
    'TASK_STATE_CANCELED',
    'TASK_STATE_CANCELED',
  ]);
});
