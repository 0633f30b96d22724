import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { DEADLINE, holdDeadline, lookAtEachEnd } from '../kits/agent/ending.fixture.js';
import { ending, scriptedAgent, scriptedRouter } from './acp.fixture.js';
import { acp } from './index.js';

const mine = { contextId: 'c' };
const sleepersOf = (agent) =>
  agent.processes().flatMap(({ command }) => /^sleep (\d+)/.exec(command)?.[1] ?? []);

/** `atEnd` has the commands that ran in the moment when the backend's generator had ended, for each task. */
async function watched(traits, settings) {
  const agent = scriptedAgent(traits, { approver: 'caller' });
  const backend = acp(agent.options);
  const atEnd = lookAtEachEnd(backend, () => sleepersOf(agent));
  return { ...agent, ...(await startRouter({ backend, ...settings })), atEnd };
}

/** No signal reaches a `sleep`. To the router that looks like a helper which its agent starts again and again. */
function spareSleepers(processes) {
  const kill = process.kill.bind(process);
  const isSleeper = (pid) => processes().some((one) => one.pid === pid && one.command.startsWith('sleep '));
  const spy = vi
    .spyOn(process, 'kill')
    .mockImplementation((pid, signal) => isSleeper(pid) || kill(pid, signal));
  onTestFinished(() => spy.mockRestore());
}

describe.runIf(process.platform === 'linux').each([[[]], [['forgetful']]])('an agent with %j', (traits) => {
  test.each([
    ['completed', 'say over', /^$/],
    ['failed', 'throw oops', /^ACP_TURN_FAILED/],
    ['canceled', 'hold', /^The task was canceled\.$/],
    ['past its deadline', 'hold', /^TURN_DEADLINE/, DEADLINE],
    ['too large', `say ${'x'.repeat(4000)}\nhold`, /^OUTPUT_TOO_LARGE/, { maxOutputBytes: 3000 }],
  ])('leaves no command of a task that is %s, and keeps the context', async (name, step, says, settings) => {
    const passDeadline = holdDeadline();
    const { submit, send, cancel, get, prompted, atEnd } = await watched(traits, settings);
    const { id } = await submit(`child 41\ndetach 42\n${step}`, mine);
    await prompted(1);
    if (name === 'canceled') await cancel(id);
    if (settings === DEADLINE) passDeadline();
    await expect.poll(async () => (await get(id)).status.state).not.toBe('TASK_STATE_WORKING');
    expect([statusTextOf(await get(id)), atEnd]).toEqual([expect.stringMatching(says), [[]]]);
    expect((await send('say next', mine)).metadata.historyLost).toBeUndefined();
  });

  test("ends a task's commands while another task waits, whose own commands stay until it ends", async () => {
    const { send, atEnd } = await watched(traits);
    // Once the agent is warm, the second task may begin in the clock tick in which the first began to wait.
    for (let round = 0; round < (traits.length > 0 ? 25 : 1); round++) {
      const waiting = await send('detach 41\nask rm a');
      await send('child 42\ndetach 43');
      await send('deny', { taskId: waiting.id });
      expect(atEnd.splice(0)).toEqual([['41'], []]);
    }
  });

  test('does not say that a task has ended while its command will not', async () => {
    const { send, processes } = await watched(traits);
    await send('ask rm a');
    spareSleepers(processes);
    const task = await send('detach 41\nsay over');
    expect([task.status.state, statusTextOf(task)]).toEqual([
      'TASK_STATE_FAILED',
      expect.stringMatching(/^OUTCOME_UNKNOWN: .* not confirm that it has stopped/),
    ]);
  });

  test("ends a command that could be either running task's once both have ended", async () => {
    const { submit, send, cancel, prompted, atEnd } = await watched(traits, { concurrency: 2 });
    const { id } = await submit('hold');
    await prompted(1);
    await send('detach 41');
    await cancel(id);
    expect(atEnd).toEqual([['41'], []]);
  });
});

test.runIf(process.platform === 'linux')(
  'a task completes if what it left has gone with its agent',
  async () => {
    const { send, processes, atEnd } = await watched([]);
    spareSleepers(processes);
    const task = await send('detach 41\nsay over');
    expect([task.status.state, atEnd]).toEqual(['TASK_STATE_COMPLETED', [[]]]);
  },
);

test('an agent that has used a tool is replaced, with whatever ran within it, and resumes the context', async () => {
  const { send, heard, processes } = await scriptedRouter();
  const [{ pid }] = processes();
  await send('tool', mine);
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  expect(answerOf(await send('next', mine))).toBe('tool | next');
  expect([heard('session/close').length, heard('start').length]).toEqual([1, 2]);
});

test('an agent that cannot resume keeps its process, and the helpers of its session', async () => {
  const agent = await scriptedRouter(['forgetful', 'helper']);
  await agent.send('tool\nchild 41', mine);
  expect(answerOf(await agent.send('next', mine))).toBe('tool\nchild 41 | next');
  expect(sleepersOf(agent)).toContain('99');
});

test('a task that waits for an approval keeps the workspace until its approved tool has ended', async () => {
  const { send, get, heard } = await scriptedRouter(['slow-tools'], { approver: 'caller' });
  const { id } = await send('ask-both');
  expect(answerOf(await send('meanwhile'))).toBe('meanwhile');
  await send('approve', { taskId: id });
  await send('next');
  expect([heard('ran').length, (await get(id)).status.state]).toEqual([1, 'TASK_STATE_INPUT_REQUIRED']);
});

describe('usage', () => {
  const usage = { inputTokens: 10, outputTokens: 5, totalTokens: 15 };

  test.each([
    ['end_turn', { ...usage, totalTokens: 258_355 }, usage],
    ['end_turn', { inputTokens: 0, outputTokens: 0, totalTokens: 258_400 }, undefined],
    [
      'end_turn',
      { ...usage, thoughtTokens: 2, totalTokens: 17 },
      { ...usage, thoughtTokens: 2, totalTokens: 17 },
    ],
    ['max_tokens', usage, usage],
    ['cancelled', usage, usage],
  ])('at %s, %j is reported as %j', async (stopReason, told, reported) => {
    const { send } = await scriptedRouter();
    expect((await send(ending({ stopReason, usage: told }))).metadata.usage).toEqual(reported);
  });

  test("is the sum of the task's prompts", async () => {
    const { send } = await scriptedRouter(['counting']);
    const { id } = await send('ask rm a');
    const task = await send('Do not.', { taskId: id });
    expect(task.metadata.usage).toEqual({ inputTokens: 20, outputTokens: 10, totalTokens: 30 });
  });
});
