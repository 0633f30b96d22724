import { expect, test } from 'vitest';
import { defaultStorage } from '../control/default-storage.js';
import { ControlClient, outcomeOf, usageOf } from '../index.js';
import { answerOf, chunk, collect, message, startRouter, statusTextOf } from '../router.fixture.js';

const command = { kind: 'command', id: '1', command: 'npm test', state: 'running' };
const worker = {
  name: 'worker',
  async *run(turn) {
    yield { activity: command, status: { message: 'Running: npm test' } };
    await turn.report({ ...command, state: 'failed', exitCode: 1, output: `${'x'.repeat(9000)}the end` });
    yield { usage: { totalTokens: 7 } };
  },
};

test('activities and usage are stored, and only a reader that asks for activities is shown them', async () => {
  const { router, stateDir, stream } = await startRouter({ backend: worker });
  const plain = await collect(stream('go'));
  const task = await router.getTask({ id: plain[0].task.id });
  expect(JSON.stringify([plain, task, await collect(router.eventsAfter(task, 0))])).not.toContain('exitCode');
  expect(JSON.stringify(plain)).toContain('Running: npm test');
  expect([usageOf(task), task.metadata.usage]).toEqual([{ totalTokens: 7 }, { totalTokens: 7 }]);

  const expected = [
    command,
    { ...command, state: 'failed', exitCode: 1, output: `${'x'.repeat(3993)}the end` },
  ];
  expect((await router.activities(task)).map(({ activity }) => activity)).toEqual(expected);
  await expect(router.activities(task, { caller: 'another' })).rejects.toMatchObject({
    code: 'TASK_NOT_FOUND',
  });
  const events = await collect(
    new ControlClient(stateDir).stream({ message: message('go') }, 'agent', { activities: true }),
  );
  expect(events.flatMap(({ activityUpdate }) => activityUpdate?.activity ?? [])).toEqual(expected);
});

test('the event hook sees each of them as a status event', async () => {
  const seen = [];
  const setup = (router) =>
    router.hooks.task.event.tap('spy', (event) => void seen.push(Object.keys(event).sort()));
  await (await startRouter({ backend: worker }, { plugins: [{ name: 'spy', setup }] })).send('go');
  expect(seen).toEqual([
    ['activity', 'status'],
    ['activity', 'status'],
    ['status', 'usage'],
  ]);
});

test.each([
  [{ activity: { ...command, state: 'done' } }, 'activity.state must be one of'],
  [{ activity: {} }, 'activity.kind is required'],
  [{ usage: { totalTokens: '7' } }, 'usage.totalTokens must be of type number'],
])('%j fails the task, and names the field', async (event, text) => {
  const { send } = await startRouter({ backend: { name: 'odd', run: () => [event] } });
  expect(statusTextOf(await send('go'))).toContain(text);
});

test("what a backend does not know is in the task's outcome, and in the gateway's keys", async () => {
  const status = { state: 'TASK_STATE_FAILED', unknownCause: 'PEER_GAVE_UP', mayStillRun: true };
  const task = await (await startRouter({ backend: { name: 'unsure', run: () => [{ status }] } })).send('go');
  expect(outcomeOf(task)).toMatchObject({ isUnknown: true, mayStillRun: true, unknownCause: 'peer_gave_up' });
  expect(task.metadata).toMatchObject({
    bridgeState: 'outcome_unknown',
    computationStopped: 'unknown',
    resultDelivery: 'pull',
  });
});

test('the hundredth reply within a task reads no more of its log than the second', async () => {
  let read = 0;
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    const entries = (...asked) => store.entries(...asked).then((page) => ((read += page.length), page));
    return { queue, store: { ...store, entries } };
  }
  async function* run(turn) {
    yield chunk('first', { lastChunk: true });
    for (;;) await turn.ask('More?');
  }
  const { router, send } = await startRouter(
    { backend: { name: 'asker', run } },
    { plugins: [{ name: 'counter', storage }] },
  );
  const { id: taskId } = await send('go');
  const reads = [];
  for (let count = 0; count < 100; count++) {
    read = 0;
    const params = { message: message('yes', { taskId }), configuration: { historyLength: 0 } };
    expect(answerOf((await router.send(params, { agent: 'agent' })).task)).toBe('first');
    reads.push(read);
  }
  expect(reads.at(-1)).toBe(reads[1]);
});
