import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { textOf } from '../../../core/index.js';
import { answerOf } from '../../../core/router.fixture.js';
import { PIXEL, serveCodex } from './codex.fixture.js';

test("a message over A2A joins Codex's running turn", async () => {
  const { submit, send, rig } = await serveCodex();
  const { id } = await submit('hold');
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  const task = await send('use tabs', { taskId: id });
  expect([task.id, task.artifacts.length, answerOf(task)]).toEqual([id, 1, 'hold | use tabs']);
  expect(rig.recordOf(task.metadata.codexThreadId).match(/"type":"task_started"/g)).toHaveLength(1);
});

test('one with a file has a turn of its own, whose sandbox is opened for that', async () => {
  const { submit, reach, rig } = await serveCodex();
  const { id } = await submit('hold');
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  await submit('', { taskId: id, parts: [{ text: 'like this' }, { raw: PIXEL, mediaType: 'image/png' }] });
  rig.release('hold');
  expect((await reach(id, 'COMPLETED')).artifacts).toHaveLength(2);
  expect(JSON.stringify(rig.model.requests.at(-1).body)).toContain('input_image');
});

test.each(['completes', 'meets a limit'])(
  'as a turn %s, a message is answered once or refused',
  { timeout: 180_000 },
  async (end) => {
    let meanwhile;
    const script = async ({ prompt }, reply) => {
      if (!prompt.startsWith('first')) return 'default';
      await meanwhile();
      return end === 'completes' ? 'default' : reply.fail('rate_limit_exceeded', 'Try again in 20ms.');
    };
    const { submit, model, router } = await serveCodex({}, { script }, { onLimit: 'wait' });
    for (let ms = -6; ms < 14; ms += 2) {
      const text = `second ${ms}.`;
      let accepted;
      const submitted = submit(`first ${ms}`, { contextId: 'c' });
      meanwhile = () => {
        accepted = sleep(Math.max(ms, 0))
          .then(async () => submit(text, { taskId: (await submitted).id }))
          .then(
            () => 1,
            () => 0,
          );
        return sleep(Math.max(-ms, 0));
      };
      const task = await router.waitForTask({ id: (await submitted).id });
      const heard = model.requests.at(-1).prompts.filter((prompt) => prompt.includes(text));
      const isAnswered = textOf(task.artifacts.flatMap(({ parts }) => parts)).includes(text);
      expect([heard.length, Number(isAnswered)]).toEqual([await accepted, await accepted]);
    }
  },
);
