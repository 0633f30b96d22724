import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { answerOf, statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { routerOn, scriptedAgent, scriptedRouter } from './acp.fixture.js';

const KILLABLE_ROUTER = fileURLToPath(new URL('killable-router.fixture.mjs', import.meta.url));
const onLinux = process.platform === 'linux';

test('a cancel stops the turn, and the context goes on in the same process', async () => {
  const { submit, send, cancel, reach, prompted, heard } = await scriptedRouter();
  const { id, contextId } = await submit('hold');
  await prompted(1);
  await cancel(id);
  expect(statusTextOf(await reach(id, 'CANCELED'))).toBe('The task was canceled.');
  expect(answerOf(await send('next', { contextId }))).toBe('hold | next');
  expect(heard('start')).toHaveLength(1);
});

test('a turn that finishes in spite of a cancel completes', async () => {
  const { submit, cancel, reach, prompted } = await scriptedRouter();
  const { id } = await submit('say Done.\nfinish-on-cancel');
  await prompted(1);
  await cancel(id).catch(() => {});
  expect(answerOf(await reach(id, 'COMPLETED'))).toBe('Done.');
});

test('a cancel does not wait for a session that is slow to open', async () => {
  const { submit, cancel, reach, heard } = await scriptedRouter(['slow-session']);
  const { id } = await submit('one');
  await expect.poll(() => heard('session/new')).toHaveLength(2);
  await cancel(id);
  expect(statusTextOf(await reach(id, 'CANCELED'))).toBe('The task was canceled.');
});

test('an agent that ignores a cancel is ended', async () => {
  const { submit, cancel, reach, prompted, processes } = await scriptedRouter();
  const { id } = await submit('deaf');
  await prompted(1);
  await cancel(id);
  expect(statusTextOf(await reach(id, 'CANCELED'))).toBe('The task was canceled.');
  expect(processes()).toEqual([]);
});

test('while it has other turns it is spared, and the task says that its work may go on', async () => {
  const { submit, send, cancel, reach, prompted } = await scriptedRouter([], {}, { concurrency: 2 });
  const [deaf, other] = [await submit('deaf'), await submit('hold')];
  const { contextId } = deaf;
  await prompted(2);
  await cancel(deaf.id);
  expect((await reach(deaf.id, 'CANCELED')).metadata.computationStopped).toBe('unknown');
  expect(statusTextOf(await send('early', { contextId }))).toMatch(/^ACP_SESSION_BUSY/);
  await cancel(other.id);
  await reach(other.id, 'CANCELED');
  expect(answerOf(await send('later', { contextId }))).toBe('deaf | later');
});

test('an agent that dies leaves the outcome unknown, and is started again for the next message only', async () => {
  const { send, heard } = await scriptedRouter();
  const task = await send('die');
  expect(statusTextOf(task)).toMatch(/^OUTCOME_UNKNOWN: The agent ended \(exit status 3\)/);
  expect(heard('start')).toHaveLength(1);
  expect(answerOf(await send('next', { contextId: task.contextId }))).toBe('die | next');
});

test('an agent that dies while it asks takes its request with it', async () => {
  const { send, processes, reach } = await scriptedRouter();
  const { id } = await send('ask rm a');
  process.kill(processes()[0].pid, 'SIGKILL');
  expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(/^OUTCOME_UNKNOWN: The agent ended/);
});

test('a stop interrupts a turn, which is not run again', async () => {
  const first = await scriptedRouter();
  const { id } = await first.submit('hold');
  await first.prompted(1);
  const { reach } = await first.restart();
  expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(/^TURN_INTERRUPTED/);
  expect(first.heard('session/prompt')).toHaveLength(1);
});

test('a task that had not reached the agent at a stop runs after the restart, once', async () => {
  const first = await scriptedRouter(['slow-session']);
  const { id } = await first.submit('one');
  await expect.poll(() => first.heard('session/new')).toHaveLength(2);
  const { reach } = await first.restart({ args: first.options.args.slice(0, 1) });
  expect(answerOf(await reach(id, 'COMPLETED'))).toBe('one');
  expect(first.heard('session/prompt')).toHaveLength(1);
});

test('a stop leaves no process, even of an agent that will not leave', async () => {
  const { submit, router, processes } = await scriptedRouter(['stubborn']);
  await submit(onLinux ? 'daemon\nhold' : 'hold');
  await expect.poll(processes).toHaveLength(onLinux ? 2 : 1);
  await router.stop();
  expect(processes()).toEqual([]);
});

test.each(['workspace-write', 'danger-full-access'])(
  'under %s, after the router is killed the outcome is unknown, its agent is ended, and nothing runs again',
  async (sandbox) => {
    const { options, prompted, heard, processes } = scriptedAgent(onLinux ? ['stubborn'] : [], { sandbox });
    const stateDir = tempFolder();
    const child = spawn(process.execPath, [KILLABLE_ROUTER, stateDir, JSON.stringify(options), 'hold'], {
      stdio: 'inherit',
    });
    onTestFinished(() => child.kill('SIGKILL'));
    await prompted(1);
    const [first] = processes();
    child.kill('SIGKILL');
    await once(child, 'exit');

    const { router, reach } = await routerOn(options, { stateDir });
    const [{ id }] = (await router.listTasks({})).tasks;
    expect(statusTextOf(await reach(id, 'FAILED'))).toMatch(/^OUTCOME_UNKNOWN/);
    expect(processes().map(({ pid }) => pid === first.pid)).toEqual([false]);
    expect(heard('session/prompt')).toHaveLength(1);
  },
);
