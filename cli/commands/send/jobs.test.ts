import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { a2aInbound } from '../../../adapters/index.js';
import { repository, sh, shellBackend } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { chunk, echoBackend, promptOf, startRouter, tempFolder } from '../../../core/router.fixture.js';
import { gitWorktrees } from '../../../plugins/index.js';
import { commandIn, freePortPair } from '../../cli.fixture.js';
import { commandOf, NO_GIT_CONFIG, shop } from '../tasks/apply/apply.fixture.js';

const TOKEN = 'a-made-up-token-for-this-test-only';
const lastWordsOf = (stderr, label) =>
  new RegExp(`^${label} +a2a-router (.*)`, 'm').exec(stderr)[1].split(' ');

/** A router at a URL that wants a token, and a machine that has nothing but the command. */
async function remote(backend, { port = 0, plugins = [], stateDir } = {}) {
  vi.stubEnv('JOB_TOKEN', TOKEN);
  const entry = a2aInbound({ port, agents: ['agent'], tokenEnv: 'JOB_TOKEN' });
  const started = await startRouter({ backend }, { plugins: [entry, ...plugins], stateDir });
  return {
    ...started,
    url: entry.url,
    far: {
      ...commandIn(tempFolder(), { ...NO_GIT_CONFIG, JOB_TOKEN: TOKEN }),
      to: [entry.url, '--token-env', 'JOB_TOKEN'],
    },
    near: { ...commandOf(started), to: ['agent'] },
  };
}

test('a CI job picks a repository at a URL, goes on from a task, and applies both with the printed command', async () => {
  const api = repository('git branch release; echo later > later.txt; git add .; git commit -qm later');
  const plugins = [gitWorktrees({ repositories: { api: { path: api } } })];
  const { far } = await remote(shellBackend(repository()), { plugins });
  const send = (...words) => far.run(['send', ...far.to, ...words]);
  const first = await send(
    'test ! -e later.txt; echo 1 > one.txt',
    '--repository',
    'api',
    '--base',
    'release',
  );
  const [, id] = /^Task (\S+)\n/.exec(first.stderr);
  const second = await send('echo 2 >> one.txt; rm b.txt', '--from', id.slice(0, 18));
  expect(second).toMatchObject({ status: 0, stdout: 'done\n' });
  expect(second.stderr).toContain('Files   2 files changed, +1 -1 (b.txt, one.txt)\n');

  const stat = await far.run([...lastWordsOf(second.stderr, 'Review'), '--stat']);
  expect(stat.stdout).toBe('b.txt    | +0 -1\none.txt  | +1 -0\n2 files changed, +1 -1\n');
  const cwd = tempFolder();
  sh(cwd, `git clone -q --single-branch file://${api} .`);
  const apply = lastWordsOf(second.stderr, 'Apply');
  expect((await far.run(apply.slice(0, -2), { cwd })).stderr).toMatch(/^A2A_AUTH.*--token-env/);
  expect(await far.run([...apply, '--branch', 'job'], { cwd })).toMatchObject({ status: 0 });
  expect(sh(cwd, 'git log -1 --format=%s job; git show job:one.txt')).toBe(
    'echo 2 >> one.txt; rm b.txt\n1\n2\n',
  );
});

test('`--task` steers a job, and the patches of its turns are one', async () => {
  const diffOf = (name) =>
    `diff --git a/${name} b/${name}\nnew file mode 100644\n--- /dev/null\n+++ b/${name}\n@@ -0,0 +1 @@\n+x\n`;
  const echo = echoBackend();
  async function* run(turn) {
    yield* echo.run(turn);
    yield { artifact: { artifactId: 'diff', parts: [{ text: diffOf(promptOf(turn)) }] }, lastChunk: true };
  }
  const { near, submit, get } = await remote({ name: 'patching', run });
  const { id } = await submit('hold');
  await expect.poll(() => echo.runs).toEqual(['hold']);
  const steered = near.run(['send', 'agent', 'more', '--task', id]);
  await expect.poll(async () => (await get(id)).history).toHaveLength(2);
  echo.release('hold');
  expect(await steered).toMatchObject({
    status: 0,
    stdout: 'more\n',
    stderr: expect.stringContaining('2 files changed'),
  });
  expect((await near.run(['tasks', 'diff', id])).stdout).toBe(diffOf('hold') + diffOf('more'));
});

test('`--task` of a job that has ended runs nothing, and names the context to go on in', async () => {
  const echo = echoBackend();
  const { near, send } = await remote(echo);
  const { id } = await send('first', { contextId: 'the cart' });
  expect(await near.run(['send', 'agent', 'more', '--task', id])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/give --context 'the cart' in place of --task.*TASK_NOT_ASKING/s),
  });
  expect(echo.runs).toEqual(['first']);
});

test('a job that is sent back to fix its check has its last answer printed, and one that stays red says so', async () => {
  const { run, workspace } = await shop(
    '',
    { check: 'cat verdict; grep -q good verdict', fixRounds: 1 },
    { fixes: ['echo good > verdict'] },
  );
  const fixed = await run(['send', 'agent', 'echo bad > verdict']);
  expect(fixed).toMatchObject({
    status: 0,
    stdout: 'fixed\n',
    stderr: expect.stringContaining('Check   passed after 2 rounds: cat'),
  });
  expect(fixed.stderr).not.toContain('Further');
  const red = await run(['send', 'agent', 'echo bad > verdict']);
  expect(red).toMatchObject({ status: 1, stderr: expect.stringMatching(/│ bad\n.*Check +FAILED/s) });
  expect((await run(['tasks', 'show', lastWordsOf(red.stderr, 'Review')[2]])).stdout).toContain(
    '── Check\nFAILED after 2 rounds: cat verdict; grep -q good verdict\n│ bad\n',
  );
  const applied = await run([...lastWordsOf(red.stderr, 'Apply'), '-c', 'any'], { cwd: workspace });
  expect(applied).toMatchObject({ status: 0, stderr: expect.stringContaining('failed its check') });
});

describe.each(['near', 'far'])('at a router that is %s', (where) => {
  test('--timeout cancels, and --no-wait leaves the task to `tasks watch`', async () => {
    const backend = echoBackend();
    const { [where]: cli, get } = await remote(backend);
    const late = await cli.run(['send', ...cli.to, 'hold', '--timeout', '0.2', '--json']);
    expect([late.status, (await get(JSON.parse(late.stdout).task.id)).status.state]).toEqual([
      4,
      'TASK_STATE_CANCELED',
    ]);

    const left = await cli.run(['send', ...cli.to, 'hold on', '--no-wait']);
    expect([left.status, (await get(left.stdout.trim())).status.state]).toEqual([
      0,
      expect.stringMatching(/WORKING|SUBMITTED/),
    ]);
    backend.release('hold on');
    expect(await cli.run(/`a2a-router (.*)`/.exec(left.stderr)[1].split(' '))).toMatchObject({
      status: 0,
      stdout: 'hold on\n',
    });
  });

  test('send finds its task after a restart, and else gives up when it has said', async () => {
    const [backend, port] = [echoBackend(), await freePortPair()];
    const { [where]: cli, router, stateDir, submit } = await remote(backend, { port });
    await submit('hold', { contextId: 'c' });
    const [patient, hasty] = [['job'], ['other', '--reconnect', '0.3', '--json']].map((words) =>
      cli.begin(['send', ...cli.to, '--context', 'c', ...words]),
    );
    for (const run of [patient, hasty]) await expect.poll(() => run.stderr).toMatch(/^Task /);
    await router.stop();
    const { status, stdout, stderr } = await hasty.exited;
    expect([status, JSON.parse(stdout).error]).toMatchObject([
      2,
      { code: 'OUTCOME_UNKNOWN', taskId: /^Task (\S+)/.exec(stderr)[1] },
    ]);

    await remote(backend, { port, stateDir });
    expect(await patient.exited).toMatchObject({ status: 0, stdout: 'job\n' });
    expect(backend.runs.filter((prompt) => prompt === 'job')).toEqual(['job']);
  });
});

test('files go as they are, and a schema as an editor saves it', async () => {
  const messages = [];
  const run = (turn) => (messages.push(turn.message), [chunk('{}')]);
  const cli = commandOf(await startRouter({ backend: { name: 'recorder', run } }));
  const cwd = tempFolder();
  const send = (...flags) => cli.run(['send', 'agent', 'go', '-c', 'any', ...flags], { cwd });
  writeFileSync(join(cwd, 'cart.ts'), 'ü\r\n');
  writeFileSync(join(cwd, 'shot.png'), Buffer.from([0x89, 0]));
  writeFileSync(join(cwd, 'schema.json'), '\ufeff// mine\r\n{ "type": "object", }', 'utf16le');
  writeFileSync(join(cwd, 'broken.json'), '{\n"type" "object"}');

  expect((await send('--file', 'none.txt')).stderr).toMatch(
    /^FILE_UNREADABLE: --file none.txt does not exist/,
  );
  expect((await send('--schema', 'broken.json')).stderr).toMatch(/^INVALID_SCHEMA.*line 2/);
  expect(await send('--file', 'cart.ts', '--file', 'shot.png', '--schema', 'schema.json')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('does not take --schema'),
  });
  expect(messages).toMatchObject([
    {
      parts: [
        { text: 'go' },
        { filename: 'cart.ts', mediaType: 'text/plain', raw: Buffer.from('ü\r\n').toString('base64') },
        { filename: 'shot.png', mediaType: 'image/png', raw: 'iQA=' },
      ],
      metadata: { 'urn:a2a-router:output-schema:v1': { type: 'object' } },
    },
  ]);
});

test.each([
  [['send', '--json'], 'USAGE'],
  [['send', 'agent', 'go', '--timeout', 'soon', '--json'], 'USAGE'],
  [['send', 'agent', 'go', '--timeout', '5', '--no-wait', '--json'], 'USAGE'],
  [['tasks', 'show', 'abc', '--json'], 'TASK_NOT_FOUND'],
  [['start', '--json', '--config', 'none.yaml'], 'INVALID_CONFIG'],
])('the error of %j is JSON', async (args, code) => {
  const { status, stdout } = await commandIn(tempFolder()).run(args);
  expect([status, JSON.parse(stdout)]).toEqual([2, { error: { code, message: expect.any(String) } }]);
});
