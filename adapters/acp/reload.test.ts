import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reloadable } from '../../core/members/reload.fixture.js';
import { answerOf, statusTextOf } from '../../core/router.fixture.js';
import { scriptedAgent } from './acp.fixture.js';
import { acp } from './index.js';

async function reloadableAgent() {
  const agent = scriptedAgent([], { approver: 'caller' });
  const config = (LABEL) => () => ({
    agents: {
      agent: {
        backend: acp({ ...agent.options, env: { ...agent.options.env, LABEL } }),
        concurrency: 3,
        onLimit: 'wait',
      },
    },
  });
  const rig = await reloadable(config('old'));
  return {
    ...agent,
    ...rig,
    change: (label) => rig.reload(config(label)),
    release: (name) => writeFileSync(join(agent.workspace, name), ''),
  };
}

test('a turn and an approval finish on the old agent, which then ends, and their sessions go on', async () => {
  const { submit, send, settled, prompted, change, release, processes, heard } = await reloadableAgent();
  const working = await submit('until go\nenv LABEL');
  const asking = await send('ask ls\nenv LABEL');
  await prompted(2);
  for (const label of ['one', 'two', 'new']) await change(label);
  expect(processes()).toHaveLength(2);
  release('go');
  expect(answerOf(await settled(working.id))).toBe('old');
  const next = await send('env LABEL', { contextId: working.contextId });
  expect([answerOf(next), next.metadata.historyLost]).toEqual(['new', undefined]);
  expect(
    answerOf(await send(`approve ${/approve (\w+)/.exec(statusTextOf(asking))[1]}`, { taskId: asking.id })),
  ).toBe('old');
  await expect.poll(processes).toHaveLength(1);
  expect(heard('session/prompt')).toHaveLength(3);
});

test('the cancel of a parked task spares the turns that finish on its old agent', async () => {
  const { router, submit, get, settled, prompted, change, release } = await reloadableAgent();
  const resetsAt = new Date(Date.now() + 3_600_000).toISOString();
  const working = await submit('until go\nsay Done.');
  await prompted(1);
  const parked = await submit(`refuse ${JSON.stringify([-32003, 'Quota exceeded', { resetsAt }])}`);
  await expect.poll(async () => (await get(parked.id)).metadata.resumeAt).toBe(resetsAt);
  await change('new');
  expect((await router.cancelTask({ id: parked.id })).status.state).toBe('TASK_STATE_CANCELED');
  release('go');
  expect((await settled(working.id)).status.state).toBe('TASK_STATE_COMPLETED');
});
