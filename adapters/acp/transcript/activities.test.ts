import { expect, test } from 'vitest';
import { activitiesOf, statesOf } from '../../kits/agent/activities.fixture.js';
import { approvalIn } from '../../kits/agent/index.js';
import { scriptedRouter, sending } from '../acp.fixture.js';

const call = (toolCallId, fields) => sending({ sessionUpdate: 'tool_call', toolCallId, ...fields });
const update = (toolCallId, fields) => sending({ sessionUpdate: 'tool_call_update', toolCallId, ...fields });
const printed = (text) => [{ type: 'content', content: { type: 'text', text } }];

test('tool calls are commands, edits or other calls, and each is stored once for each state', async () => {
  const { send, router } = await scriptedRouter();
  const steps = [
    call('a', { title: 'Test', kind: 'execute', status: 'in_progress', rawInput: { command: ['npm', 't'] } }),
    update('a', { content: printed('so far') }),
    update('a', { status: 'failed', content: printed('1 failed'), rawOutput: { exit_code: 1 } }),
    call('b', { title: 'Edit', kind: 'edit', status: 'completed', locations: [{ path: '/w/a.txt' }] }),
    call('c', { title: 'Search', kind: 'search' }),
    sending({
      sessionUpdate: 'plan',
      entries: [{ content: 'Fix', priority: 'high', status: 'in_progress' }],
    }),
  ];
  const { id } = await send(steps.join('\n'));
  expect((await router.activities({ id })).map(({ activity }) => activity)).toEqual([
    { kind: 'command', id: 'a', state: 'running', command: 'npm t' },
    { kind: 'command', id: 'a', state: 'failed', command: 'npm t', exitCode: 1, output: '1 failed' },
    { kind: 'fileChange', id: 'b', state: 'completed', paths: ['/w/a.txt'] },
    { kind: 'toolCall', id: 'c', state: 'running', name: 'Search' },
    { kind: 'plan', steps: [{ text: 'Fix', state: 'running' }] },
  ]);
});

test('a call is stored once its input is written, with the exit code that its output begins with', async () => {
  const { send, router } = await scriptedRouter();
  const steps = [
    call('a', { title: 'Terminal', kind: 'execute', status: 'pending', rawInput: {} }),
    update('a', { title: 'make', rawInput: { command: 'make' } }),
    update('a', { status: 'failed', rawOutput: 'Exit code 2\nno rule' }),
  ];
  expect(await activitiesOf(router, await send(steps.join('\n')), 'command')).toMatchObject([
    { state: 'running', command: 'make' },
    { state: 'failed', command: 'make', exitCode: 2 },
  ]);
});

test('a refused command ends as declined, and each approval says what became of it', async () => {
  const { send, cancel, reach, router } = await scriptedRouter([], { approver: 'caller' });
  const task = await send('ask one\nask two\nask three');
  for (const reply of ['deny', 'approve']) await send(reply, { taskId: task.id });
  await cancel(task.id);
  await reach(task.id, 'CANCELED');
  const commands = await statesOf(router, task, 'command');
  expect(commands.slice(0, 4)).toEqual(['running', 'declined', 'running', 'completed']);
  expect(await statesOf(router, task, 'approval')).toEqual([
    ...['pending', 'refused by caller'],
    ...['pending', 'granted by caller'],
    ...['pending', 'withdrawn'],
  ]);
  expect((await activitiesOf(router, task, 'approval'))[0]).toMatchObject({
    id: approvalIn(task.status.message).code,
    subject: 'command',
    summary: expect.stringContaining('one'),
  });
});

test('an approval that waits too long is expired', async () => {
  const { submit, reach, router } = await scriptedRouter([], { answerSeconds: 0.05 });
  const task = await reach((await submit('ask one')).id, 'COMPLETED');
  expect(await statesOf(router, task, 'approval')).toEqual(['pending', 'expired']);
  expect(await statesOf(router, task, 'command')).toEqual(['running', 'declined']);
});
