import { expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { definePlugin, RouterError } from '../index.js';
import {
  aborted,
  answerOf,
  chunk,
  echoBackend,
  fakeClock,
  message,
  startRouter,
  statusTextOf,
} from '../router.fixture.js';

const tapping = (tap) => ({
  plugins: [definePlugin({ name: 'probe', setup: (router) => tap(router.hooks) })],
});
const hookNamed = (hooks, name) => hooks.task[name] ?? hooks.context[name];

test('hooks run in their documented order, and open only for the first turn of a context', async () => {
  const calls = [];
  const { router, send } = await startRouter(
    { backend: echoBackend() },
    tapping((hooks) => {
      for (const [name, hook] of Object.entries({ ...hooks.context, ...hooks.task })) {
        hook.tap('probe', () => void calls.push(name));
      }
    }),
  );
  const { contextId } = await send('a');
  await send('b', { contextId });
  await router.contexts.close(contextId, { agent: 'agent' });

  const turn = ['prepare', 'event', 'review', 'finish', 'settled'];
  expect(calls).toEqual([
    'resolve',
    'route',
    'admit',
    'reply',
    'open',
    ...turn,
    'admit',
    'reply',
    ...turn,
    'close',
  ]);
});

test('plugins choose the context, the agent, settings and metadata, rewrite events and add artifacts', async () => {
  const settingsBackend = { name: 'settings', run: (turn) => [chunk(turn.settings.model)] };
  const { send } = await startRouter(null, {
    agents: { agent: { backend: echoBackend() }, other: { backend: settingsBackend } },
    ...tapping(({ context, task }) => {
      context.resolve.tap('probe', () => 'chosen');
      task.route.tapPromise('probe', () => Promise.resolve('other'));
      task.admit.tap('probe', ({ metadata }) => void (metadata.admitted = true));
      task.prepare.tapAsync('probe', ({ settings }, done) => {
        settings.model = 'small';
        done();
      });
      task.event.tap('probe', ({ artifact }) => chunk(artifact.parts[0].text.toUpperCase()));
      task.finish.tap(
        'probe',
        ({ artifacts }) => void artifacts.push({ artifactId: 'extra', parts: [{ data: 1 }] }),
      );
    }),
  });
  const task = await send('a');
  expect(task).toMatchObject({ contextId: 'chosen', metadata: { admitted: true } });
  expect(task.artifacts.map(({ parts }) => parts)).toEqual([[{ text: 'SMALL' }], [{ data: 1 }]]);
});

test('reply answers with a message and makes no task', async () => {
  const { router } = await startRouter(
    { backend: echoBackend() },
    tapping(({ task }) => task.reply.tap('probe', () => 'pong')),
  );
  const response = await router.send({ message: message('ping') }, { agent: 'agent' });
  expect(response.message).toMatchObject({ role: 'ROLE_AGENT', parts: [{ text: 'pong' }] });
  expect((await router.listTasks()).totalSize).toBe(0);
});

function throwingOnce(name, error = new Error('internal detail')) {
  let thrown = false;
  return tapping((hooks) =>
    hookNamed(hooks, name).tap('probe', () => {
      if (thrown) return;
      thrown = true;
      throw error;
    }),
  );
}

test.each(['resolve', 'route', 'admit', 'reply'])(
  'a throw in %s refuses one message and names the plugin',
  async (name) => {
    const { router, send } = await startRouter({ backend: echoBackend() }, throwingOnce(name));
    await expect(send('a')).rejects.toThrow(`Plugin "probe" failed in its ${name} hook.`);
    expect((await router.listTasks()).totalSize).toBe(0);
    expect(answerOf(await send('b'))).toBe('b');
  },
);

test.each(['open', 'prepare', 'event', 'review', 'finish'])(
  'a throw in %s fails one task and names the plugin',
  async (name) => {
    const { send, logLines } = await startRouter({ backend: echoBackend() }, throwingOnce(name));
    const task = await send('a', { contextId: 'c' });
    expect(statusTextOf(task)).toBe(
      `PLUGIN_FAILED: Plugin "probe" failed in its ${name} hook. The router's log has the cause.`,
    );
    expect(logLines.join()).toContain('internal detail');
    expect(answerOf(await send('b', { contextId: 'c' }))).toBe('b');
  },
);

test('a throw in settled is logged and changes nothing', async () => {
  const { send, logLines } = await startRouter({ backend: echoBackend() }, throwingOnce('settled'));
  expect((await send('a')).status.state).toBe('TASK_STATE_COMPLETED');
  await expect.poll(() => logLines.join()).toContain('settled hook failed');
});

test("a plugin's RouterError reaches the caller as it is", async () => {
  const refusal = new RouterError('NOT_TODAY', 'Come back tomorrow.');
  const { send } = await startRouter({ backend: echoBackend() }, throwingOnce('admit', refusal));
  await expect(send('a')).rejects.toBe(refusal);
});

test('a finish hook that hangs fails its task once the deadline and the grace have passed', async () => {
  const reached = deferred();
  const hang = ({ turn }) => {
    reached.resolve(turn.signal);
    return new Promise(() => {});
  };
  const { send } = await startRouter(
    { backend: echoBackend(), deadlineSeconds: 0.5 },
    tapping(({ task }) => task.finish.tapPromise('probe', hang)),
  );
  fakeClock();
  const sending = send('a');
  const signal = await reached.promise;
  vi.advanceTimersByTime(500);
  await aborted(signal);
  vi.advanceTimersByTime(10_000);
  expect(statusTextOf(await sending)).toMatch(/^PLUGIN_FAILED: .*finish hook/);
});
