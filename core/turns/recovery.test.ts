import { expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { RouterError } from '../index.js';
import { answerOf, chunk, echoBackend, fakeClock, startRouter, statusTextOf } from '../router.fixture.js';

const unknown = () => new RouterError('PEER_AWAY', 'The peer does not answer.', { outcome: 'unknown' });

/** Stops a router while one task runs and another is queued behind it, and starts the next with `members`. */
async function restartWith(members, settings = {}) {
  const before = await startRouter({ backend: echoBackend() });
  const began = await before.reach((await before.submit('hold', { contextId: 'c' })).id, 'WORKING');
  const queued = await before.submit('queued', { contextId: 'c' });
  await before.router.stop();

  const backend = echoBackend(members);
  const after = await startRouter({ backend, ...settings }, { stateDir: before.stateDir });
  return { ...after, backend, began, queued };
}

test('a turn that began goes to recover and never to run, and one that did not is queued again', async () => {
  const { reach, backend, began, queued } = await restartWith({
    *recover() {
      yield chunk('found');
    },
  });
  await reach(queued.id, 'COMPLETED');
  const recovered = await reach(began.id, 'COMPLETED');
  expect(answerOf(recovered)).toBe('found');
  expect(recovered.metadata.bridgeState).toBeUndefined();
  expect(backend.runs).toEqual(['queued']);
});

test('without recover the task fails as unknown, and its context goes on', async () => {
  const { reach, began, queued } = await restartWith({});
  const task = await reach(began.id, 'FAILED');
  expect(statusTextOf(task)).toMatch(/^OUTCOME_UNKNOWN: The router stopped .* may have run/);
  expect(task.metadata).toMatchObject({ errorCode: 'outcome_unknown', bridgeState: 'outcome_unknown' });
  await reach(queued.id, 'COMPLETED');
});

test('an unknown outcome is said in words and metadata, and re-checked until there is proof', async () => {
  let proof = false;
  const { get, reach, began } = await restartWith({
    *recover() {
      if (!proof) throw unknown();
      yield chunk('found');
    },
  });
  await expect.poll(async () => (await get(began.id)).metadata.bridgeState).toBe('outcome_unknown');
  expect(statusTextOf(await get(began.id))).toContain('not known yet');
  proof = true;
  await reach(began.id, 'COMPLETED');
});

test.each([
  ['finds no proof', unknown()],
  ['breaks', new TypeError('a bug')],
])('a recover that %s is re-checked for a bounded time', async (_, error) => {
  fakeClock(['Date']);
  let checks = 0;
  const recover = () => {
    checks++;
    vi.advanceTimersByTime(400);
    throw error;
  };
  const { reach, began } = await restartWith({ recover }, { recheckSeconds: 1 });
  expect((await reach(began.id, 'FAILED')).metadata.errorCode).toBe('outcome_unknown');
  expect(checks).toBeGreaterThan(1);
});

test('a turn that recover proves not to have started runs again', async () => {
  const { reach, backend, began } = await restartWith({
    recover() {
      throw new RouterError('NEVER_SENT', 'Nothing was sent.', { outcome: 'not-started' });
    },
  });
  backend.release('hold');
  expect(answerOf(await reach(began.id, 'COMPLETED'))).toBe('hold');
});

test.each([
  [{ cancel() {} }, undefined],
  [{}, 'unknown'],
])(
  'a cancel of an unknown task claims only what the backend confirms',
  async (members, computationStopped) => {
    const recover = () => {
      throw unknown();
    };
    const { cancel, began } = await restartWith({ recover, ...members });
    const task = await cancel(began.id);
    expect(task.status.state).toBe('TASK_STATE_CANCELED');
    expect(task.metadata.computationStopped).toBe(computationStopped);
  },
);

test('recover gets what run saved, also without a restart', async () => {
  const { send } = await startRouter({
    backend: {
      name: 'flaky',
      async *run(turn) {
        await turn.save({ task: 'job', context: 'thread' });
        yield chunk('whole', { lastChunk: true });
        throw unknown();
      },
      *recover({ saved }) {
        yield chunk('whole again', { lastChunk: true });
        yield { status: { state: 'TASK_STATE_COMPLETED', message: `${saved.task} ${saved.context}` } };
      },
    },
  });
  const task = await send('go');
  expect([answerOf(task), statusTextOf(task)]).toEqual(['whole', 'job thread']);
});

test('tasks of an agent that has left the config fail, and say whether they had begun', async () => {
  const before = await startRouter({ backend: echoBackend() });
  const began = await before.reach((await before.submit('hold', { contextId: 'c' })).id, 'WORKING');
  const queued = await before.submit('queued', { contextId: 'c' });
  await before.router.stop();

  const { reach } = await startRouter(null, {
    stateDir: before.stateDir,
    agents: { other: { backend: echoBackend() } },
  });
  expect(statusTextOf(await reach(began.id, 'FAILED'))).toMatch(/^AGENT_REMOVED: .*outcome is not known/);
  expect(statusTextOf(await reach(queued.id, 'FAILED'))).toMatch(/never started/);
});

test('a blocking send that a shutdown cuts short gets a retryable error', async () => {
  const backend = echoBackend();
  const { router, send } = await startRouter({ backend });
  const waiting = send('hold').catch((error) => error);
  await expect.poll(() => backend.runs).toEqual(['hold']);
  await router.stop();
  expect(await waiting).toMatchObject({ code: 'ROUTER_STOPPING', retryable: true });
  await expect(send('later')).rejects.toMatchObject({ code: 'ROUTER_STOPPING' });
});

test('a backend that never looks at the signal and finishes during a shutdown has completed', async () => {
  const finish = deferred();
  const run = async function* () {
    await finish.promise;
    yield chunk('whole');
  };
  const before = await startRouter({ backend: { name: 'steady', run } });
  const { id } = await before.reach((await before.submit('go')).id, 'WORKING');
  const stopping = before.router.stop();
  await new Promise(setImmediate);
  await expect(before.send('later')).rejects.toMatchObject({ code: 'ROUTER_STOPPING' });
  finish.resolve();
  await stopping;

  const { get } = await startRouter({ backend: echoBackend() }, { stateDir: before.stateDir });
  expect(await get(id)).toMatchObject({
    status: { state: 'TASK_STATE_COMPLETED' },
    artifacts: [{ parts: [{ text: 'whole' }] }],
  });
});

test('a task that is canceled after a restart still gets the artifacts of the finish hook', async () => {
  const backend = {
    name: 'asker',
    async *run(turn) {
      await turn.ask('Sure?');
    },
  };
  const setup = ({ hooks }) =>
    hooks.task.finish.tap('last', ({ artifacts }) => void artifacts.push(chunk('so far').artifact));
  const before = await startRouter({ backend });
  const { id } = await before.send('go');
  await before.router.stop();
  const { cancel } = await startRouter(
    { backend },
    { stateDir: before.stateDir, plugins: [{ name: 'last', setup }] },
  );
  expect(answerOf(await cancel(id))).toBe('so far');
});
