import { expect, onTestFinished, test, vi } from 'vitest';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { serve } from '../a2a-inbound/inbound.fixture.js';
import { rawPeer, tapTo } from '../a2a-peer/peers.fixture.js';
import { hermesPeer } from './index.js';

const mine = { contextId: 'mine' };

async function routerToHermes(options, agent) {
  const hermes = await scriptedHermes(options);
  const tap = await tapTo(hermes.url);
  const start = (stateDir) => startRouter({ backend: hermesPeer({ url: tap.url }), ...agent }, { stateDir });
  const started = await start();
  const hold = async (text = 'hold') => {
    const { id } = await started.submit(text, mine);
    await expect.poll(async () => (await started.get(id)).metadata.peerTaskId).toBeDefined();
    return id;
  };
  return { ...started, hermes, tap, start, hold };
}

test.each([true, false])(
  'with streaming %s, the answer comes once, in the context that the caller chose',
  async (streaming) => {
    vi.stubEnv('HERMES_A2A_TOKEN', 'the-token-of-this-test');
    const { send, hermes } = await routerToHermes({ streaming, token: 'the-token-of-this-test' });
    const task = await send('Grüße', mine);
    expect([answerOf(task), statusTextOf(task), task.artifacts.length]).toEqual(['Re: Grüße', '', 1]);
    await send('odd', { contextId: '../not a file name' });
    expect(hermes.sends().map(({ contextId }) => contextId)).toEqual([
      'mine',
      expect.stringMatching(/^ctx-\w+$/),
    ]);
  },
);

test('an A2A client gets a working returnImmediately and deduplication', async () => {
  const hermes = await scriptedHermes();
  const { client } = await serve({}, { backend: hermesPeer({ url: hermes.url }) });
  const { id, status } = await client.submit('hold', { messageId: 'm' });
  expect(status.state).toBe('TASK_STATE_SUBMITTED');
  hermes.release('hold');
  expect(await client.send('hold', { messageId: 'm' })).toMatchObject({
    id,
    artifacts: [{ parts: [{ text: 'Re: hold' }] }],
  });
  expect(hermes.heard).toEqual(['hold']);
});

test('a question outlasts the sweep and a restart, and its answer binds the new task', async () => {
  const first = await routerToHermes();
  const asking = await first.send('ask', mine);
  first.hermes.tasks.sweep(0);
  await first.router.stop();

  const { send, get } = await first.start(first.stateDir);
  expect(statusTextOf(await get(asking.id))).toBe('Which colour?');
  const done = await send('blue', { taskId: asking.id });
  expect([answerOf(done), done.metadata.historyLost]).toEqual(['Re: blue', undefined]);
  expect(done.metadata.peerTaskId).not.toBe(asking.metadata.peerTaskId);
  expect(first.hermes.sends()[1]).toMatchObject(mine);
  expect(first.hermes.sends()[1].taskId).toBeUndefined();
});

test('canceling a question tells Hermes, and keeps the conversation', async () => {
  const { send, cancel, hermes } = await routerToHermes();
  const { id, metadata } = await send('ask', mine);
  expect((await cancel(id)).metadata.computationStopped).toBeUndefined();
  expect(hermes.tasks.all.get(metadata.peerTaskId).state).toBe('TASK_STATE_CANCELED');
  expect((await send('next', mine)).metadata.historyLost).toBeUndefined();
});

test.each([
  [
    'a timeout',
    { replyTimeoutMs: 1000 },
    // Only the first message is to run out of time.
    ({ hermes }) => (hermes.tasks.settings.replyTimeoutMs = 300_000),
    /^HERMES_GAVE_UP: .*A2A_REPLY_TIMEOUT.*may still have run/,
  ],
  ['a disconnect', {}, ({ tap }) => tap.cut(), /^HERMES_GAVE_UP: .*connection.*may still have run/],
  ['a cancel', {}, ({ cancel }, id) => cancel(id), /does not stop its agent.*may still be running/],
])(
  'after %s the work may have run, and its late reply cannot pass for the next answer',
  async (_, options, disturb, text) => {
    const rig = await routerToHermes(options);
    const id = await rig.hold('hold one');
    await disturb(rig, id);
    const ended = await rig.router.waitForTask({ id });
    expect([statusTextOf(ended), ended.metadata.computationStopped]).toEqual([
      expect.stringMatching(text),
      'unknown',
    ]);

    const next = await rig.hold('hold two');
    rig.hermes.release('hold one');
    await new Promise(setImmediate);
    rig.hermes.release('hold two');
    const task = await rig.reach(next, 'COMPLETED');
    expect([answerOf(task), task.metadata.historyLost]).toEqual(['Re: hold two', true]);
    expect(statusTextOf(task)).toContain('without its history');

    expect((await rig.send('three', mine)).metadata.historyLost).toBeUndefined();
    const [one, two, three] = rig.hermes.sends().map(({ contextId }) => contextId);
    expect([two === one, three === two]).toEqual([false, true]);
  },
);

test('a task that ends before Hermes notices the cut is read whole', async () => {
  const { hold, tap, hermes, reach } = await routerToHermes({ keepaliveMs: 60_000 });
  const id = await hold();
  tap.cut();
  await expect.poll(() => hermes.calls.map(({ method }) => method)).toContain('SubscribeToTask');
  hermes.release('hold');
  const task = await reach(id, 'COMPLETED');
  expect([answerOf(task), statusTextOf(task), task.artifacts.length]).toEqual(['Re: hold', '', 1]);
});

test('a cut before Hermes names its task stays unknown, though that task is the only one', async () => {
  const { submit, reach, send, tap, hermes } = await routerToHermes(
    { keepaliveMs: 60_000 },
    { recheckSeconds: 0.5 },
  );
  tap.mute = (request) => request.includes('SendStreamingMessage');
  const { id } = await submit('a', mine);
  await expect.poll(() => hermes.heard).toEqual(['a']);
  tap.mute = () => false;
  tap.cut();
  expect((await reach(id, 'FAILED')).metadata.errorCode).toBe('outcome_unknown');
  expect((await send('b', mine)).metadata.historyLost).toBe(true);
  expect(hermes.heard).toEqual(['a', 'b']);
});

test('the refusal of a sixth message is explained', async () => {
  const { send } = await routerToHermes();
  for (let n = 0; n < 5; n++) await send('a', mine);
  const task = await send('a', mine);
  expect(task.status.state).toBe('TASK_STATE_REJECTED');
  expect(statusTextOf(task)).toMatch(/five messages .* not run.*A2A_MAX_PINGPONG_TURNS/);
});

test.each([
  [() => '', 'TASK_STATE_COMPLETED', 'The peer completed the task with an empty answer.'],
  [() => Promise.reject(new Error()), 'TASK_STATE_FAILED', '[agent processing failed]'],
])('an agent that gives nothing is reported as such', async (agent, state, text) => {
  const task = await (await routerToHermes({ agent })).send('a');
  expect([task.status.state, statusTextOf(task)]).toEqual([state, text]);
});

test('70 jobs at once stay under the rate limit, and all complete', async () => {
  const { submit, router, hermes } = await routerToHermes();
  const count = async (state) => (await router.listTasks({ status: `TASK_STATE_${state}` })).totalSize;
  await Promise.all(Array.from({ length: 70 }, () => submit('a')));
  await expect.poll(() => count('COMPLETED')).toBe(52);
  expect(hermes.calls).toHaveLength(52);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 63_000 });
  onTestFinished(() => void vi.useRealTimers());
  await expect.poll(() => count('COMPLETED')).toBe(70);
});

test('a cancel is a cancel also if Hermes notices the cut stream first', async () => {
  const task = (state, text) => ({
    id: 't',
    contextId: 'mine',
    status: { state, message: { parts: [{ text }] } },
  });
  const { url } = await rawPeer(({ method, event, result, error }) => {
    if (method === 'CancelTask') error(-32002, 'It has ended.');
    else if (method === 'GetTask') result(task('TASK_STATE_FAILED', '[client disconnected]'));
    else event({ task: task('TASK_STATE_WORKING', 'At work.') });
  });
  const { submit, get, cancel } = await startRouter({ backend: hermesPeer({ url }) });
  const { id } = await submit('hold', mine);
  await expect.poll(async () => (await get(id)).metadata.peerTaskId).toBe('t');
  expect(await cancel(id)).toMatchObject({
    status: { state: 'TASK_STATE_CANCELED' },
    metadata: { computationStopped: 'unknown' },
  });
});
