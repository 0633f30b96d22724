import { once } from 'node:events';
import { chownSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { artifactOf, patchOf } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { DEADLINE, holdDeadline } from '../../adapters/kits/agent/ending.fixture.js';
import { Timeline } from '../../adapters/kits/agent/index.js';
import { statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { topsOf, withWorktrees } from './worktrees.fixture.js';

const CHECK = 'cat b.txt; grep -q good b.txt';
const mine = { contextId: 'c' };
const outputOf = (task) => artifactOf(task, 'check').parts[0].data.output;
const filesOf = (task) =>
  [...String(patchOf(task)).matchAll(/^diff --git a\/(\S+)/gm)].map(([, name]) => name);
const showing = ({ get }, id, text) => expect.poll(async () => statusTextOf(await get(id))).toContain(text);
const written = ({ stateDir }, name) =>
  expect.poll(() => topsOf(stateDir).some((top) => existsSync(join(top, name)))).toBe(true);

test('a check that passes is on the task, and what it writes is not in the patch', async () => {
  const { send, router } = await withWorktrees({
    check: `${CHECK} && echo x > report && rm a.txt && echo y >> b.txt`,
  });
  const task = await send('echo good > b.txt');
  expect(task.status.state).toBe('TASK_STATE_COMPLETED');
  expect(task.metadata.check).toMatchObject({ passed: true, rounds: 1, exitCode: 0 });
  expect([outputOf(task), filesOf(task)]).toEqual(['good', ['b.txt']]);
  expect(patchOf(task)).toMatch(/\+good\n$/);
  expect((await router.activities({ id: task.id })).map(({ activity }) => activity.state)).toEqual([
    'running',
    'completed',
  ]);
});

test("the timeline has the setup and each round's check once, apart from the agent's own commands", async () => {
  const { send, router } = await withWorktrees(
    { setup: 'echo ready', check: CHECK },
    { fixes: ['echo good > b.txt'] },
  );
  const { steps } = new Timeline(await router.logOf(await send('echo bad > b.txt')));
  expect(steps.filter(({ purpose }) => purpose)).toMatchObject([
    { purpose: 'setup', command: 'echo ready', state: 'completed', exitCode: 0, output: 'ready' },
    { purpose: 'check', round: 1, command: CHECK, state: 'failed', exitCode: 1, output: 'bad' },
    { purpose: 'check', round: 2, command: CHECK, state: 'completed', exitCode: 0, output: 'good' },
  ]);
  expect(steps.filter(({ text }) => /^Running the|^The setup/.test(text))).toEqual([]);
});

test('a task that is steered past its check is checked again, and claims no check if it is canceled first', async () => {
  const started = await withWorktrees({
    check: 'grep -q good b.txt && until [ -e go ]; do sleep 0.05; done',
    fixRounds: 0,
  });
  const steeredWith = async (text) => {
    const { id } = await started.submit('echo good > b.txt');
    await expect.poll(() => started.router.activities({ id })).toHaveLength(1);
    const steered = await started.submit(text, { taskId: id });
    for (const top of topsOf(started.stateDir)) writeFileSync(join(top, 'go'), '');
    return steered;
  };
  const spoiled = await started.router.waitForTask(await steeredWith('echo bad > b.txt'));
  expect(spoiled.metadata).toMatchObject({ errorCode: 'check_failed', check: { passed: false } });
  const { id } = await steeredWith('echo bad > b.txt\nhold');
  await expect.poll(() => started.backend.prompts.at(-1)).toMatch(/hold$/);
  expect((await started.cancel(id)).metadata.check).toBeUndefined();
});

test('what a check writes beside an ignore file of its own is not in the patch', async () => {
  const { send } = await withWorktrees({
    check: 'mkdir out; printf "*\\n!.gitignore\\n" > out/.gitignore; echo x > out/report',
  });
  expect(filesOf(await send('echo good > b.txt'))).toEqual(['b.txt']);
});

test("a failing check's output goes back to the agent, and the patch is that of both rounds", async () => {
  const { send, backend } = await withWorktrees({ check: CHECK }, { fixes: ['echo good > b.txt'] });
  const task = await send('echo bad > b.txt; echo new > new.txt');
  expect(backend.prompts[1]).toMatch(/ended with exit status 1.*\n\nbad$/s);
  expect([task.metadata.check, filesOf(task)]).toEqual([
    expect.objectContaining({ passed: true, rounds: 2 }),
    ['b.txt', 'new.txt'],
  ]);
});

test.each([
  [undefined, 3],
  [0, 1],
])('with fixRounds %s, the task fails after %s rounds and keeps its patch', async (fixRounds, rounds) => {
  const { send, backend } = await withWorktrees({ check: CHECK, fixRounds });
  const task = await send('echo bad > b.txt');
  expect(statusTextOf(task)).toMatch(/^CHECK_FAILED: .*exit status 1/);
  expect(task.metadata).toMatchObject({ errorCode: 'check_failed', check: { passed: false, rounds } });
  expect([backend.prompts.length, filesOf(task), outputOf(task)]).toEqual([rounds, ['b.txt'], 'bad']);
});

test('a task that changed nothing, or failed, runs no check', async () => {
  const { send } = await withWorktrees({ check: 'false' });
  const [idle, failed] = [await send('true'), await send('echo x > b.txt\nfail')];
  expect([idle.status.state, idle.metadata.check, failed.metadata.check]).toEqual([
    'TASK_STATE_COMPLETED',
    undefined,
    undefined,
  ]);
});

test('a check that outlasts its time fails, and of a flood the end is kept', async () => {
  const endItsTime = holdDeadline();
  const rig = await withWorktrees({
    check: 'seq 2000000; touch flooded; sleep 600',
    checkSeconds: DEADLINE.deadlineSeconds,
    fixRounds: 0,
  });
  const submitted = await rig.submit('echo x > b.txt');
  await written(rig, 'flooded');
  endItsTime();
  const task = await rig.router.waitForTask(submitted);
  expect(task.metadata.check).toMatchObject({ passed: false, timedOut: true });
  expect(outputOf(task).length).toBeLessThanOrEqual(16_000);
  expect(outputOf(task)).toMatch(/^2000000$/m);
});

describe('during a check', () => {
  const slow = { check: 'echo x > litter; echo started; sleep 600' };
  const littered = async (rig) => {
    const { id } = await rig.submit('echo good > b.txt');
    await written(rig, 'litter');
    return id;
  };

  test('a cancel ends it, and the task keeps its own patch', async () => {
    const rig = await withWorktrees(slow);
    const task = await rig.cancel(await littered(rig));
    expect([statusTextOf(task), task.metadata.check, filesOf(task)]).toEqual([
      'The task was canceled.',
      undefined,
      ['b.txt'],
    ]);
  });

  test('the deadline ends it', async () => {
    const { send } = await withWorktrees(slow, { agent: { deadlineSeconds: 5 } });
    expect(statusTextOf(await send('echo good > b.txt'))).toMatch(/^TURN_DEADLINE/);
  });

  test('a restart runs the check again, and not the agent', async () => {
    const first = await withWorktrees(slow);
    const id = await littered(first);
    const task = await (await first.restart({ check: CHECK })).reach(id, 'COMPLETED');
    expect([task.metadata.check.passed, filesOf(task), first.backend.prompts.length]).toEqual([
      true,
      ['b.txt'],
      1,
    ]);
  });
});

describe('setup', () => {
  test('runs once for a context, before the agent', async () => {
    const { send } = await withWorktrees({ setup: 'echo ran >> .env' });
    await send('cp .env one', mine);
    expect(patchOf(await send('cp .env two', mine))).toMatch(/@@\n\+ran\n$/);
  });

  test('that fails says why, leaves nothing, and the agent is not asked', async () => {
    const { send, backend, worktrees, branches } = await withWorktrees({
      setup: 'echo x > half; echo no registry; exit 3',
    });
    expect(statusTextOf(await send('true'))).toMatch(
      /^SETUP_FAILED.*exit status 3.*setupNetwork.*no registry$/s,
    );
    await expect.poll(() => [worktrees(), branches(), backend.prompts]).toEqual([[], [], []]);
  });

  test('ends with a cancel, and after a restart begins again in a fresh worktree', async () => {
    const first = await withWorktrees({ setup: 'echo half > .env; sleep 600' });
    const canceled = await first.submit('true', mine);
    await showing(first, canceled.id, 'Running the setup');
    await first.cancel(canceled.id);
    const { id } = await first.submit('cp .env seen', mine);
    await showing(first, id, 'Running the setup');
    const { reach } = await first.restart({ setup: 'echo whole >> .env' });
    expect(patchOf(await reach(id, 'COMPLETED'))).toMatch(/@@\n\+whole\n$/);
  });
});

describe.each(['setup', 'check'])('the sandbox of a %s', (step) => {
  const run = async (command, options) => {
    const rig = await withWorktrees({ [step]: `${command}; false`, fixRounds: 0, ...options });
    const task = await rig.send('echo x > b.txt');
    return step === 'check' ? outputOf(task) : statusTextOf(task).split('\n').slice(1).join('\n');
  };

  test("keeps credentials and keys from it, and it from the owner's files", async () => {
    const home = tempFolder();
    mkdirSync(join(home, '.ssh'));
    writeFileSync(join(home, '.ssh/id'), 'SECRET');
    vi.stubEnv('HOME', home);
    vi.stubEnv('SOME_API_KEY', 'SECRET');
    const output = await run('cat ~/.ssh/id; echo $SOME_API_KEY; touch ~/planted');
    expect([
      output.includes('SECRET'),
      output.includes('Read-only'),
      existsSync(join(home, 'planted')),
    ]).toEqual([false, true, false]);
  });

  test.runIf(process.platform === 'linux')(
    "lets it make Unix sockets, and reach none of the machine's",
    async () => {
      const socket = join(tempFolder(), 'service.sock');
      const server = createServer().listen(socket);
      onTestFinished(() => server.close());
      await once(server, 'listening');
      vi.stubEnv('SERVICE', socket);
      // Root sees a socket in another user's closed folder, where its sandbox can mount nothing.
      const closed = tempFolder();
      const others = createServer().listen(join(closed, 'theirs.sock'));
      onTestFinished(() => others.close());
      await once(others, 'listening');
      if (process.geteuid() === 0) chownSync(closed, 1234, 1234);
      vi.stubEnv('OTHERS', closed);
      const connect = (path) =>
        `net.connect(${path}).on('error', () => console.log('no')).on('connect', () => process.exit(console.log('yes')))`;
      const node = (code) => `${process.execPath} -e "${code}"`;
      const own = node(`net.createServer().listen('/tmp/own', () => ${connect("'/tmp/own'")})`);
      expect(await run(`${node(connect('process.env.SERVICE'))}; ${own}`)).toBe('no\nyes');
    },
  );

  test('has the network only if that is allowed', async () => {
    const server = createServer((_, response) => response.end()).listen(0, '127.0.0.1');
    onTestFinished(() => server.close());
    await once(server, 'listening');
    const call = `${process.execPath} -e "fetch('http://127.0.0.1:${server.address().port}').then((r) => r.status, () => 'none').then(console.log)"`;
    expect([await run(call), await run(call, { [`${step}Network`]: true })]).toEqual(['none', '200']);
  });
});

test('a repository that is none, a missing base and a missing sandbox stop the start', async () => {
  await expect(withWorktrees({ repositories: { api: { path: tempFolder() } } })).rejects.toThrow(
    /repositories\.api.*not a git repository/,
  );
  await expect(withWorktrees({ base: 'mian' })).rejects.toThrow('no `base` "mian"');
  const bin = tempFolder();
  writeFileSync(join(bin, 'bwrap'), '#!/bin/sh\necho no namespaces >&2; exit 1\n', { mode: 0o755 });
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
  await expect(withWorktrees({ check: 'true' })).rejects.toThrow(/No sandbox can be made.*no namespaces/s);
});
