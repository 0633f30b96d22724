import { expect, test, vi } from 'vitest';
import { bearerAuth } from '../../plugins/index.js';
import { RouterError } from '../index.js';
import {
  answerOf,
  chunk,
  echoBackend,
  message,
  promptOf,
  startRouter,
  statusTextOf,
} from '../router.fixture.js';

const notStarted = () => {
  throw new RouterError('NEVER_SENT', 'This backend has no such turn.', { outcome: 'not-started' });
};
const asking = (members) =>
  echoBackend({
    async *run(turn) {
      await turn.save({ task: 'its handle', context: 'its thread' });
      if (promptOf(turn) === 'ask') await turn.ask('Sure?');
    },
    ...members,
  });

async function restartWithAnotherBackend(backend, prompt, state) {
  const before = await startRouter({ backend });
  const { id } = await before.reach((await before.submit(prompt, { contextId: 'c' })).id, state);
  await before.router.stop();
  const other = {
    name: 'other',
    run: vi.fn(({ saved }) => [chunk(JSON.stringify(saved))]),
    recover: vi.fn(notStarted),
    cancel: vi.fn(),
    closeContext: vi.fn(),
  };
  return { ...(await startRouter({ backend: other }, { stateDir: before.stateDir })), id, other };
}

test('a turn that another backend began is not run again on the word of the new one', async () => {
  const { reach, id, other } = await restartWithAnotherBackend(echoBackend(), 'hold', 'WORKING');
  const task = await reach(id, 'FAILED');
  expect(task.metadata).toMatchObject({ errorCode: 'outcome_unknown', unknownCause: 'backend_changed' });
  expect(statusTextOf(task)).toContain('began on the backend "echo"');
  expect([other.run.mock.calls, other.recover.mock.calls]).toEqual([[], []]);
});

test("the new backend is given neither the answer to the old one's question, nor its cancel", async () => {
  const answered = await restartWithAnotherBackend(asking(), 'ask', 'INPUT_REQUIRED');
  expect((await answered.send('yes', { taskId: answered.id })).metadata.unknownCause).toBe('backend_changed');
  expect(answered.other.run).not.toHaveBeenCalled();

  const canceled = await restartWithAnotherBackend(asking(), 'ask', 'INPUT_REQUIRED');
  expect((await canceled.cancel(canceled.id)).metadata.computationStopped).toBe('unknown');
  await canceled.router.contexts.close('c', { agent: 'agent' });
  expect(canceled.other.cancel).not.toHaveBeenCalled();
  expect(canceled.other.closeContext.mock.calls[0][0]).toBeUndefined();
});

test('a context goes on with the new backend, without what the old one saved, and says so once', async () => {
  const { send } = await restartWithAnotherBackend(asking(), 'hello', 'COMPLETED');
  const [first, second] = [await send('a', { contextId: 'c' }), await send('b', { contextId: 'c' })];
  expect([answerOf(first), first.metadata.historyLost, second.metadata.historyLost]).toEqual([
    '{}',
    true,
    undefined,
  ]);
  expect(statusTextOf(first)).toContain('another backend');
});

const auth = (callers) => {
  for (const name of Object.keys(callers)) vi.stubEnv(`TOKEN_${name}`, `token of ${name}`);
  const listed = Object.entries(callers).map(([name, agents]) => [
    name,
    { tokenEnv: `TOKEN_${name}`, agents },
  ]);
  return [bearerAuth({ callers: Object.fromEntries(listed) })];
};

test.each([
  ['is removed', () => auth({ bob: ['agent'] })],
  ['loses the agent', () => auth({ alice: ['spare'], bob: ['agent'] })],
  ['goes with the whole plugin', () => []],
])('the queued and waiting tasks of a caller that %s are rejected, with the reason', async (_, plugins) => {
  const spare = { backend: echoBackend() };
  const backend = echoBackend();
  const run = (turn) => (promptOf(turn) === 'ask' ? asking().run(turn) : backend.run(turn));
  const before = await startRouter(null, {
    agents: { agent: { backend: { ...backend, run }, concurrency: 1 }, spare },
    plugins: auth({ alice: ['agent'], bob: ['agent'] }),
  });
  const submit = async (caller, text, fields) =>
    (await before.router.submit({ message: message(text, fields) }, { agent: 'agent', caller })).task.id;
  const waiting = await submit('alice', 'ask');
  await before.reach(await submit('default', 'hold'), 'WORKING');
  const queued = [
    await submit('alice', 'one', { contextId: 'c' }),
    await submit('alice', 'two', { contextId: 'c' }),
  ];
  const embedded = await submit('not by a token', 'embedded');
  await before.router.stop();

  const next = echoBackend({ cancel: vi.fn() });
  const {
    router,
    reach,
    submit: own,
  } = await startRouter(null, {
    agents: { agent: { backend: next }, spare },
    plugins: plugins(),
    stateDir: before.stateDir,
  });
  for (const id of [waiting, ...queued]) {
    const read = () => router.getTask({ id }, { caller: 'alice' });
    await expect.poll(async () => (await read()).status.state).toBe('TASK_STATE_REJECTED');
    expect(statusTextOf(await read())).toMatch(/^CALLER_REMOVED: .*"alice".*"agent"/);
  }
  await router.waitForTask({ id: embedded }, { caller: 'not by a token' });
  await reach((await own('owner')).id, 'COMPLETED');
  await router.send({ message: message('by another way') }, { agent: 'agent', caller: 'alice' });
  expect([next.runs, next.cancel.mock.calls.length]).toEqual([['embedded', 'owner', 'by another way'], 1]);
});
