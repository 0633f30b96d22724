import { expect, test } from 'vitest';
import { limitedBackend } from '../../../core/router.fixture.js';
import { served, textIn } from './acp.fixture.js';

test('an editor is told why its task is parked and until when, and its prompt ends with the task', async () => {
  const resetsAt = new Date(Date.now() + 3_600_000);
  const backend = limitedBackend(resetsAt);
  const { open, router, submit } = await served(backend, { onLimit: 'wait' });
  const editor = await open();
  const prompt = editor.prompt('work');
  await expect.poll(() => textIn(editor.updates)).toContain(resetsAt.toISOString());
  await submit('Try now.', { taskId: (await router.listTasks({})).tasks[0].id });
  expect(await prompt).toMatchObject({
    stopReason: 'end_turn',
    text: expect.stringMatching(/^PROVIDER_USAGE_LIMIT: .*\n\nDone\.$/),
  });
});
