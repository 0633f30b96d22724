import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { RouterError } from '../index.js';
import { deferred } from '../model/deferred.js';
import {
  chunk,
  collect,
  echoBackend,
  fakeClock,
  message,
  promptOf,
  startRouter,
  statusTextOf,
  tempFolder,
} from '../router.fixture.js';

/** A plugin whose tap of this hook waits for `release`. */
function holding(hook, after = () => {}) {
  const [entered, released] = [deferred(), deferred()];
  const tap = (given) => (entered.resolve(), released.promise.then(() => after(given)));
  const setup = (router) => router.hooks.task[hook].tapPromise('holding', tap);
  return { name: 'holding', setup, entered: entered.promise, release: released.resolve };
}

const asker = {
  name: 'asker',
  async *run(turn) {
    const answer = turn.question ? turn.message : await turn.ask('Which?');
    yield chunk(answer.parts[0].text, { lastChunk: true });
  },
};
const writes = (workspace) => () => ({ workspace, sandbox: 'workspace-write' });

function withdrawing(withdrawal, members) {
  const echo = echoBackend(members);
  return {
    ...echo,
    async *run(turn) {
      if (promptOf(turn).endsWith('ask'))
        await turn.ask('Which?', { signal: withdrawal.signal }).catch(() => {});
      yield* echo.run(turn);
    },
  };
}

test.each([
  ['an answer', 'resume', 'COMPLETED'],
  ['a question', 'pause', 'INPUT_REQUIRED'],
  ['a result', 'finish', 'COMPLETED'],
])('%s outlasts a shutdown during the %s hook', async (_what, hook, state) => {
  const plugin = holding(hook, ({ turn }) => turn?.signal.throwIfAborted());
  const first = await startRouter({ backend: asker }, { plugins: [plugin] });
  const { id } = await first.submit('go');
  if (hook !== 'pause')
    await first.reach(id, 'INPUT_REQUIRED').then(() => first.submit('blue', { taskId: id }));
  await plugin.entered;
  await Promise.all([first.router.stop(), setImmediate().then(plugin.release)]);
  const { router } = await startRouter({ backend: asker }, { stateDir: first.stateDir });
  expect((await router.waitForTask({ id })).status.state).toBe(`TASK_STATE_${state}`);
});

test('an open question is rejected, and the signal aborted, when its turn ends', async () => {
  const mayEnd = deferred();
  let endings;
  async function* run(turn) {
    endings = Promise.allSettled([
      once(turn.signal, 'abort'),
      turn.ask('May I?', { idle: new Promise(() => {}) }),
    ]);
    await mayEnd.promise;
  }
  await (await startRouter({ backend: { name: 'busy', run } })).send('go');
  mayEnd.resolve();
  expect((await endings).map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
});

test('a turn that withdraws its question has the next slot', async () => {
  const withdrawal = new AbortController();
  const backend = withdrawing(withdrawal);
  const at = await startRouter({ backend, concurrency: 1 });
  await at.send('hold ask');
  const other = await at.reach((await at.submit('hold b')).id, 'WORKING');
  const last = await at.submit('hold c');
  withdrawal.abort();
  await expect.poll(() => backend.runs).toContain('hold ask');
  backend.release('hold b');
  await at.reach(other.id, 'COMPLETED');
  // This commit comes after any that would have begun the last task.
  await at.submit('d');
  expect((await at.get(last.id)).status.state).toBe('TASK_STATE_SUBMITTED');
});

test('a question that is withdrawn during the pause hook is never shown, and its turn keeps the workspace', async () => {
  const [withdrawal, plugin, describe] = [new AbortController(), holding('pause'), writes(tempFolder())];
  const agents = {
    agent: { backend: withdrawing(withdrawal, { describe }) },
    other: { backend: echoBackend({ describe }) },
  };
  const { router, submit } = await startRouter(undefined, { agents, plugins: [plugin] });
  const task = await submit('ask');
  await plugin.entered;
  await router.submit({ message: message('hold') }, { agent: 'other' });
  withdrawal.abort();
  plugin.release();
  expect((await router.waitForTask(task)).status.state).toBe('TASK_STATE_COMPLETED');
});

test('such a question does not renew the deadline', async () => {
  fakeClock();
  async function* run(turn) {
    for (let round = 0; round < 3; round++) {
      vi.advanceTimersByTime(600);
      turn.signal.throwIfAborted();
      const withdrawal = new AbortController();
      withdraw = () => withdrawal.abort();
      await turn.ask('Which?', { signal: withdrawal.signal }).catch(() => {});
    }
  }
  let withdraw;
  const plugin = {
    name: 'withdrawing',
    setup: (router) => router.hooks.task.pause.tap('withdrawing', () => withdraw()),
  };
  const { send } = await startRouter(
    { backend: { name: 'fickle', run }, deadlineSeconds: 1 },
    { plugins: [plugin] },
  );
  expect((await send('go')).metadata.errorCode).toBe('turn_deadline');
});

test('a task does not say that it waits for another when it holds the workspace itself', async () => {
  const plugin = holding('pause');
  async function* run(turn) {
    await turn.ask('Which?', { idle: Promise.resolve() });
  }
  const at = await startRouter(
    { backend: { name: 'busy', describe: writes(tempFolder()), run } },
    { plugins: [plugin] },
  );
  const { id } = await at.send('go');
  await plugin.entered;
  await at.submit('blue', { taskId: id });
  await setImmediate().then(plugin.release);
  await at.reach(id, 'COMPLETED');
  expect((await at.router.timeline({ id })).map((status) => statusTextOf({ status })).join()).not.toContain(
    'another task',
  );
});

test('a stream that merges metadata ends with a known outcome', async () => {
  const backend = {
    name: 'b',
    run() {
      throw new RouterError('LOST', 'Lost.', { outcome: 'unknown' });
    },
    *recover() {
      yield { status: { state: 'TASK_STATE_COMPLETED' } };
    },
  };
  const at = await startRouter({ backend });
  const events = await collect(at.stream('go'));
  const merged = Object.assign({}, ...events.map((one) => (one.task ?? one.statusUpdate)?.metadata));
  expect(events.at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  expect([merged.bridgeState ?? null, merged.unknownCause ?? null]).toEqual([null, null]);
});
