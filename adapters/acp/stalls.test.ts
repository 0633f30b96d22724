import { expect, test } from 'vitest';
import { answerOf, statusTextOf } from '../../core/router.fixture.js';
import { patchOf, repository } from '../kits/agent/diffs/git.fixture.js';
import { routerOn, scriptedAgent, scriptedRouter } from './acp.fixture.js';

const impatient = { agent: { stallSeconds: 2 } };

test('thoughts, a tool call, and a command that the model has talked past are no stall', async () => {
  const prompts = ['think 60', 'tool\nwait 4000', 'tool\nchild 60\nthink 1\nwait 4000'];
  const answers = prompts.map(async (prompt) => {
    const { send } = await scriptedRouter([], {}, impatient);
    return answerOf(await send(`${prompt}\nsay Done.`));
  });
  expect(await Promise.all(answers)).toEqual(['Done.', 'Done.', 'Done.']);
});

test('a call that never ends hides no stall: the agent is stopped, and the patch and the context stay', async () => {
  const agent = scriptedAgent();
  repository('', agent.workspace);
  const { send } = await routerOn(agent.options, impatient);
  const task = await send('write kept\ntool\nsay Next.\ndeaf');
  expect(statusTextOf(task)).toMatch(/^TURN_STALLED: /);
  expect([task.metadata.computationStopped, String(patchOf(task))]).toEqual([
    undefined,
    expect.stringContaining('kept'),
  ]);
  expect(answerOf(await send('again', { contextId: task.contextId }))).toMatch(/deaf \| again$/);
  expect(agent.heard('start').length).toBeGreaterThan(1);
});
