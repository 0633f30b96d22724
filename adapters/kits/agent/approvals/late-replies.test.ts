import { expect, test } from 'vitest';
import { echoBackend, startRouter } from '../../../../core/router.fixture.js';
import { lateReplies } from './late-replies.js';

const LATE = [
  { text: 'approve 1a2b3c' },
  { text: 'approve 1a2b3c, thanks' },
  { text: '"Approve".' },
  { text: 'yes' },
  { text: 'deny' },
  { text: 'deny 1a2b3c, use git instead' },
  { data: { decision: 'approve', code: '1a2b3c' } },
  { data: { decision: 'deny' } },
];
const STEERING = [
  { text: 'approve the pull request too' },
  { text: 'no, use tabs' },
  { data: { decision: 'ship' } },
];

test('a reply to an approval does not steer a working task, and other words do', async () => {
  const heard = [];
  const backend = echoBackend({ steer: (turn, { parts }) => heard.push(...parts) > 0 });
  const { submit, reach } = await startRouter({ backend }, { plugins: [lateReplies] });
  const { id: taskId } = await reach((await submit('hold')).id, 'WORKING');

  for (const part of LATE)
    await expect(submit('', { taskId, parts: [part] })).rejects.toMatchObject({ code: 'TASK_NOT_ASKING' });
  for (const part of STEERING) await submit('', { taskId, parts: [part] });
  await expect.poll(() => heard).toEqual(STEERING);
});
