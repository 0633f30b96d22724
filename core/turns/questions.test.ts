import { expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { textOf } from '../index.js';
import {
  answerOf,
  chunk,
  collect,
  fakeClock,
  promptOf,
  startRouter,
  statusTextOf,
  streamedAnswer,
} from '../router.fixture.js';

const asker = (members) => ({
  name: 'asker',
  async *run(turn) {
    if (turn.question) {
      yield chunk(`late ${promptOf(turn)} to ${textOf(turn.question.parts)} ${turn.question.saved}`);
    } else if (promptOf(turn) === 'ask') {
      yield chunk('draft ');
      const answer = await turn.ask('Colour?', { saved: 'note' });
      yield chunk(textOf(answer.parts), { append: true });
    }
  },
  ...members,
});

test.each(['taskId', 'contextId'])('an answer with the %s continues the same turn', async (key) => {
  const { send } = await startRouter({ backend: asker() });
  const asking = await send('ask');
  expect(asking).toMatchObject({ status: { state: 'TASK_STATE_INPUT_REQUIRED' }, artifacts: [] });
  expect(statusTextOf(asking)).toBe('Colour?');

  const done = await send('blue', {
    messageId: 'answer',
    [key]: key === 'taskId' ? asking.id : asking.contextId,
  });
  expect(done).toMatchObject({ id: asking.id, metadata: { requestMessageId: 'answer' } });
  expect(answerOf(done)).toBe('draft blue');
  expect(done.history.map(({ parts }) => textOf(parts))).toEqual(['ask', 'Colour?', 'blue']);
  expect(done.metadata.resultId).not.toBe(asking.metadata.resultId);
});

test('a subscriber that joins while the task asks gets the withheld text once the turn goes on', async () => {
  const { router, send } = await startRouter({ backend: asker() });
  const { id } = await send('ask');
  const stream = router.subscribe({ id });
  const { value: first } = await stream.next();
  await send('blue', { taskId: id });
  expect(streamedAnswer([first, ...(await collect(stream))])).toBe('draft blue');
});

test('a waiting task holds no slot and no deadline, and earlier messages of its context stay queued', async () => {
  const { send, submit, get, reach } = await startRouter({
    backend: asker(),
    concurrency: 1,
    deadlineSeconds: 1,
  });
  fakeClock();
  const [asking, behind] = await Promise.all([
    send('ask', { contextId: 'c' }),
    submit('next', { contextId: 'c' }),
  ]);
  await vi.advanceTimersByTimeAsync(1200);
  expect((await send('other')).status.state).toBe('TASK_STATE_COMPLETED');
  expect((await get(behind.id)).status.state).toBe('TASK_STATE_SUBMITTED');
  expect(answerOf(await send('blue', { taskId: asking.id }))).toBe('draft blue');
  await reach(behind.id, 'COMPLETED');
});

test('of two answers at once, one is taken and the other is refused', async () => {
  const { send } = await startRouter({ backend: asker() });
  const { id } = await send('ask');
  const [first, second] = await Promise.allSettled([
    send('red', { taskId: id }),
    send('blue', { taskId: id }),
  ]);
  expect(answerOf(first.value)).toBe('draft red');
  expect(second.reason.code).toBe('TASK_NOT_ASKING');
});

test('questions asked together are shown one at a time', async () => {
  const { send } = await startRouter({
    backend: {
      name: 'curious',
      async *run(turn) {
        const answers = await Promise.all([turn.ask('One?'), turn.ask('Two?')]);
        yield chunk(answers.map(({ parts }) => textOf(parts)).join());
      },
    },
  });
  const first = await send('go');
  const second = await send('1', { taskId: first.id });
  expect([first, second].map(statusTextOf)).toEqual(['One?', 'Two?']);
  expect(answerOf(await send('2', { taskId: first.id }))).toBe('1,2');
});

test('a withdrawn question takes no answer, and the turn goes on', async () => {
  const withdrawal = new AbortController();
  const finish = deferred();
  const { send, reach } = await startRouter({
    backend: {
      name: 'fickle',
      async *run(turn) {
        const outcome = await turn.ask('Sure?', { signal: withdrawal.signal }).catch((reason) => reason);
        await finish.promise;
        yield chunk(outcome);
      },
    },
  });
  const { id, status } = await send('go');
  withdrawal.abort('moot');
  await reach(id, 'WORKING');
  await expect(
    send('yes', { taskId: id, metadata: { inReplyTo: status.message.messageId } }),
  ).rejects.toMatchObject({ code: 'TASK_NOT_ASKING' });
  finish.resolve();
  expect(answerOf(await reach(id, 'COMPLETED'))).toBe('moot');
});

test('a waiting task can be canceled', async () => {
  const { send, cancel } = await startRouter({ backend: asker() });
  expect((await cancel((await send('ask')).id)).status.state).toBe('TASK_STATE_CANCELED');
});

test('after a restart a waiting task still waits, and its answer calls run with the question', async () => {
  const first = await startRouter({ backend: asker() });
  const asking = await first.send('ask');
  await first.router.stop();

  const { send, get } = await startRouter({ backend: asker() }, { stateDir: first.stateDir });
  expect(await get(asking.id)).toEqual(asking);
  expect(answerOf(await send('blue', { taskId: asking.id }))).toBe('late blue to Colour? note');
});

test("after a restart a waiting task is canceled through the backend's cancel, with what it saved", async () => {
  const canceled = [];
  const backend = asker({
    async *run(turn) {
      await turn.save({ task: { remoteId: 7 } });
      await turn.ask('Colour?');
    },
    cancel: (saved) => void canceled.push(saved.task),
  });
  const first = await startRouter({ backend });
  const { id } = await first.send('ask');
  await first.router.stop();

  const { cancel } = await startRouter({ backend }, { stateDir: first.stateDir });
  expect(statusTextOf(await cancel(id))).toBe('The task was canceled.');
  expect(canceled).toEqual([{ remoteId: 7 }]);
});
