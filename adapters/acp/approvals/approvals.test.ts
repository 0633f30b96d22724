import { expect, test } from 'vitest';
import { ControlClient } from '../../../core/index.js';
import { answerOf, statusTextOf } from '../../../core/router.fixture.js';
import { requestIn } from '../../codex/app-server/asking/asking.fixture.js';
import { errorsIn, input } from '../../kits/agent/approvals/forms/forms.fixture.js';
import { Timeline } from '../../kits/agent/index.js';
import { ending, scriptedRouter } from '../acp.fixture.js';

const BY_CALLER = { approver: 'caller' };
const to = (task) => ({ taskId: task.id });

test('a request is an approval, and a grant allows it once', async () => {
  const { send, choices } = await scriptedRouter([], BY_CALLER);
  const asked = await send('say Before.\nask rm a\nsay After.');
  const { code } = requestIn(asked);
  expect(asked.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(statusTextOf(asked)).toBe(
    'The agent asks to run a command:\nrm a\nInput: {"command":"rm a"}\n\n' +
      `Reply "approve ${code}" to allow it once. Reply "deny ${code}" to refuse.`,
  );
  const replies = ['approve', 'deny'].map((decision) => ({ decision, code }));
  expect(requestIn(asked)).toMatchObject({ type: 'approval', kind: 'command', replies });
  expect(choices()).toEqual([]);

  const { contextId } = asked;
  expect(requestIn(await send('yes', { contextId })).code).toBe(code);
  const done = await send(`approve ${code}`, { contextId });
  expect(done.artifacts[0].parts).toEqual([{ text: 'Before.\n\nAfter.' }]);
  expect(statusTextOf(await send(`approve ${code}`, { contextId }))).toMatch(/^ALREADY_DECIDED/);
  expect(choices()).toEqual(['allow_once']);
});

test("a form's answer allows it only if it fits", async () => {
  const { send, choices } = await scriptedRouter([], BY_CALLER);
  const asked = await send('ask rm a');
  const fill = (data) => send('', { ...to(asked), parts: [input(data, requestIn(asked).code)] });
  expect([errorsIn(await fill({ decision: 'always' })).length, choices()]).toEqual([1, []]);
  await fill({ decision: 'approve' });
  expect(choices()).toEqual(['allow_once']);
});

test('by default only the operator can grant', async () => {
  const { send, choices, stateDir, reach } = await scriptedRouter();
  const asked = await send('ask rm a');
  const { code } = requestIn(asked);
  const again = await send(`approve ${code}`, to(asked));
  expect(statusTextOf(again)).toMatch(/^Only the operator can allow this/);
  expect(choices()).toEqual([]);

  const parts = [{ data: { decision: 'approve', code } }];
  await new ControlClient(stateDir).answer({
    id: asked.id,
    parts,
    inReplyTo: again.status.message.messageId,
  });
  await reach(asked.id, 'COMPLETED');
  expect(choices()).toEqual(['allow_once']);
});

test('other words refuse, and reach the agent within the same task', async () => {
  const { send, choices, heard } = await scriptedRouter();
  const asked = await send(`ask rm a\n${ending({ stopReason: 'cancelled' })}`);
  const done = await send('say Moved it.', to(asked));
  expect(choices()).toEqual(['reject_once']);
  expect(heard('session/prompt')[1].prompt[0].text).toMatch(/^I refused this request:.*rm a/s);
  expect([done.status.state, answerOf(done)]).toEqual(['TASK_STATE_COMPLETED', 'Moved it.']);
});

test('an agent that breaks off after a refusal leaves the task canceled', async () => {
  const { send } = await scriptedRouter();
  const done = await send('deny', to(await send(`ask rm a\n${ending({ stopReason: 'cancelled' })}`)));
  expect(done.status.state).toBe('TASK_STATE_CANCELED');
  expect(statusTextOf(done)).toContain('when its request was refused');
});

test('two requests at once are shown one at a time, and the timeline says that both wait', async () => {
  const { send, heard, router } = await scriptedRouter([], BY_CALLER);
  const first = await send('ask-both');
  const commands = async () =>
    new Timeline(await router.logOf(first)).steps.filter(({ kind }) => kind === 'command');
  await expect.poll(commands).toMatchObject([{ state: 'waiting' }, { state: 'waiting' }]);
  const second = await send('approve', to(first));
  await send('deny', to(second));
  expect(heard('decided')).toMatchObject([
    { command: requestIn(first).title, choice: 'allow_once' },
    { command: requestIn(second).title, choice: 'reject_once' },
  ]);
});

test('a request that can only be allowed for good is refused unasked', async () => {
  const { send, choices } = await scriptedRouter([], BY_CALLER);
  expect((await send('ask-always rm a')).status.state).toBe('TASK_STATE_COMPLETED');
  expect(choices()).toEqual(['reject_always']);
});

test('a request that waits too long is refused', async () => {
  const { submit, reach, choices } = await scriptedRouter([], { answerSeconds: 0 });
  await reach((await submit('ask rm a')).id, 'COMPLETED');
  expect(choices()).toEqual(['reject_once']);
});

test('after a request is withdrawn, a bare yes does not grant the next', async () => {
  const { send, get, processes, choices } = await scriptedRouter([], BY_CALLER);
  const asked = await send('ask-until-signal one\nask two');
  process.kill(processes()[0].pid, 'SIGUSR2');
  await expect.poll(async () => (await get(asked.id)).status.message?.parts[1]?.data.title).toBe('two');
  expect(statusTextOf(await send('yes', to(asked)))).toMatch(/give its code/);
  expect(choices()).toEqual(['cancelled']);
});

test("an approval is tied to its tool call, so the timeline tells that one's fate", async () => {
  const { send, router } = await scriptedRouter([], BY_CALLER);
  const asked = await send('ask rm a');
  await send(`deny ${requestIn(asked).code}`, to(asked));
  const { steps } = new Timeline(await router.logOf(asked));
  expect(steps.filter(({ kind }) => kind !== 'state')).toMatchObject([
    { kind: 'approval', state: 'refused', by: 'caller', hasWork: true },
    { kind: 'command', command: 'rm a', state: 'denied' },
  ]);
});

test('a cancel closes the request without a grant', async () => {
  const { send, cancel, reach, choices } = await scriptedRouter();
  const asked = await send('ask rm a');
  await cancel(asked.id);
  await reach(asked.id, 'CANCELED');
  expect(choices()).toEqual(['cancelled']);
});

test('a request closes with its task if the agent dies, so that nobody can approve it', async () => {
  const { send, reach, processes } = await scriptedRouter();
  const asked = await send('ask rm a');
  process.kill(processes()[0].pid, 'SIGKILL');
  await reach(asked.id, 'FAILED');
  await expect(send('approve', to(asked))).rejects.toThrow(/failed/);
});

test('a request outlasts a restart, and its approval does not carry over', async () => {
  const first = await scriptedRouter([], BY_CALLER);
  const asked = await first.send('ask rm a');
  const { send, router } = await (await first.restart()).restart();
  const done = await send(`approve ${requestIn(asked).code}`, to(asked));
  const approvals = (await router.activities(asked)).filter(({ activity }) => activity.kind === 'approval');
  expect(approvals.map(({ activity }) => [activity.state, activity.isLapsed])).toEqual([
    ['pending', undefined],
    ['pending', true],
    ['granted', true],
  ]);
  expect(answerOf(done)).toMatch(/^ask rm a \| .*rm a.*nothing has been granted or done/s);
  expect(first.choices()).toEqual(['cancelled']);
});

test('a reply that cannot reach the agent does not say that nothing ran', async () => {
  const first = await scriptedRouter();
  const asked = await first.send('ask rm a');
  const { send } = await first.restart({ args: [...first.options.args, 'login'] });
  expect(statusTextOf(await send('deny', to(asked)))).toMatch(
    /^ACP_LOGIN_REQUIRED: The agent had begun the task/,
  );
});
