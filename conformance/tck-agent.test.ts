import { expect, onTestFinished, test } from 'vitest';
import { answerOf, message, tempFolder } from '../core/router.fixture.js';
import { serveTckAgent } from './tck-agent.js';

test('the agent acts on the start of a text, as ACTS expects', async () => {
  const router = await serveTckAgent(0, tempFolder());
  onTestFinished(() => router.stop());
  const send = (text, fields, configuration) =>
    router.send({ message: message(text, fields), configuration }, { agent: 'tck' });
  const stateAfter = async (text, fields) => (await send(text, fields)).task.status.state;

  expect(answerOf((await send('tck-stream-chunked please')).task)).toBe('chunk-1 chunk-2');
  expect(await send('tck-message-response please')).toHaveProperty('message');
  expect(await stateAfter('tck-task-failure')).toBe('TASK_STATE_FAILED');
  expect(await stateAfter('tck-auth-required')).toBe('TASK_STATE_AUTH_REQUIRED');

  const taskId = (await send('tck-multi-turn')).task.id;
  expect(await stateAfter('more', { taskId })).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(await stateAfter('done', { taskId })).toBe('TASK_STATE_COMPLETED');

  const { id } = (await send('tck-cancel', {}, { returnImmediately: true })).task;
  await expect.poll(async () => (await router.getTask({ id })).status.state).toBe('TASK_STATE_WORKING');
  expect((await router.cancelTask({ id })).status.state).toBe('TASK_STATE_CANCELED');
});
