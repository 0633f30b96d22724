import { expect, test } from 'vitest';
import { RouterError } from '../../../core/index.js';
import { chunk, promptOf } from '../../../core/router.fixture.js';
import { served, textIn } from './acp.fixture.js';

test('an editor is told why its task is parked and until when, and its prompt ends with the task', async () => {
  const resetsAt = new Date(Date.now() + 3_600_000);
  const backend = {
    name: 'limited',
    *run(turn) {
      if (promptOf(turn) === 'work')
        throw new RouterError('PROVIDER_USAGE_LIMIT', 'No.', { limit: { resetsAt } });
      yield chunk('Done.', { lastChunk: true });
    },
  };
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
