import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { envelope } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { appServersOf, offlineCodex, processesOf, patient } from '../../conformance/codex/codex.fixture.js';
import { answerOf, message, statusTextOf } from '../../core/router.fixture.js';
import { commandFor, commandIn, launch } from '../cli.fixture.js';

test('with CODEX_WORKSPACE_ROOT, start says what it serves, and curl gets an answer from Codex', async () => {
  const rig = await offlineCodex();
  const router = await commandFor(rig).start();
  expect(router.stdout).toContain(`${router.url}/.well-known/agent-card.json`);
  expect(router.stdout).toMatch(new RegExp(`Workspace +${rig.workspace}\n +Sandbox +read-only`));

  const body = envelope('SendMessage', { message: message('a confidential prompt') });
  const curl = launch(
    'curl',
    ['-sS', `${router.url}/`, '-H', 'Content-Type: application/json', '-d', body],
    {},
  );
  const { task } = JSON.parse((await curl.exited).stdout).result;
  expect([task.status.state, answerOf(task)]).toEqual(['TASK_STATE_COMPLETED', 'a confidential prompt']);

  await expect.poll(() => router.stderr).toContain('task settled');
  expect(
    router.stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).level),
  ).toContain('info');
  expect(router.stderr).not.toContain('confidential');
});

test('with no setting at all, the working directory is served read-only, whatever Codex is set to', async () => {
  const rig = await offlineCodex({ settings: ['sandbox_mode = "danger-full-access"'] });
  const { client, stdout } = await commandIn(rig.root, { ...rig.env, CODEX_A2A_PORT: '0' }).start([], {
    cwd: rig.workspace,
  });
  expect(stdout).toContain('the working directory is served read-only');
  expect(answerOf(await client.send('$ pwd; touch written'))).toContain(rig.workspace);
  expect(existsSync(join(rig.workspace, 'written'))).toBe(false);
});

test.each(['SIGINT', 'SIGTERM', 'stop'])(
  '%s in mid-turn ends the router cleanly and leaves no process',
  async (how) => {
    const rig = await offlineCodex({ script: patient });
    const cli = commandFor(rig, { A2A_ROUTER_SANDBOX: 'workspace-write' });
    const router = await cli.start();
    const waiting = router.client.send('$ touch began; sleep 40');
    await expect.poll(() => existsSync(join(rig.workspace, 'began'))).toBe(true);

    if (how === 'stop') expect((await cli.run(['stop'])).stdout).toContain(`(process ${router.child.pid})`);
    else router.child.kill(how);
    expect((await router.exited).status).toBe(0);
    expect(statusTextOf(await waiting)).toMatch(/^TURN_INTERRUPTED/);
    expect(processesOf(rig)).toEqual([]);
    expect(await cli.run(['stop'])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^No router runs/),
    });
  },
);

test.each([
  ['the router', (router) => [router.child.pid]],
  ['the router and Codex', (router, rig) => [appServersOf(rig)[0].pid, router.child.pid]],
])(
  'after kill -9 of %s, every task settles, no command ran twice, and nothing is left',
  async (_, victims) => {
    const rig = await offlineCodex({ script: patient });
    const cli = commandFor(rig, { A2A_ROUTER_SANDBOX: 'danger-full-access' });
    const first = await cli.start();
    const prompt = '$ echo ran >> count; (sleep 40; touch late) & sleep 40';
    const running = await first.client.submit(prompt, { contextId: 'c', messageId: 'm' });
    const queued = await first.client.submit('queued', { contextId: 'c' });
    await expect.poll(() => existsSync(join(rig.workspace, 'count'))).toBe(true);
    const before = processesOf(rig).map(({ pid }) => pid);
    for (const pid of victims(first, rig)) process.kill(pid, 'SIGKILL');
    await first.exited;

    const { client } = await cli.start();
    const repeated = await client.send(prompt, { contextId: 'c', messageId: 'm' });
    expect(repeated).toMatchObject({ id: running.id, metadata: { errorCode: 'turn_interrupted' } });
    await expect.poll(async () => answerOf(await client.get(queued.id))).toBe(`${prompt} | queued`);
    expect([readFileSync(join(rig.workspace, 'count'), 'utf8'), rig.turnsOf(prompt)]).toEqual(['ran\n', 1]);
    expect(
      processesOf(rig).filter(({ pid, command }) => before.includes(pid) || command.includes('sleep')),
    ).toEqual([]);
  },
);

test('a Codex whose router is killed leaves by itself', async () => {
  const rig = await offlineCodex({ script: patient });
  const router = await commandFor(rig, { A2A_ROUTER_SANDBOX: 'workspace-write' }).start();
  await router.client.submit('$ touch began; sleep 50');
  await expect.poll(() => existsSync(join(rig.workspace, 'began'))).toBe(true);
  router.child.kill('SIGKILL');
  await expect.poll(() => processesOf(rig)).toEqual([]);
});

test('what a turn had detached is ended by the start after a kill -9', async () => {
  const rig = await offlineCodex({ script: patient });
  const cli = commandFor(rig, { A2A_ROUTER_SANDBOX: 'danger-full-access' });
  const first = await cli.start();
  const sleepers = () => processesOf(rig).filter(({ command }) => command.startsWith('sleep'));
  await first.client.submit('$ setsid sleep 50 >/dev/null 2>&1 & sleep 51');
  await expect.poll(sleepers).toHaveLength(2);
  first.child.kill('SIGKILL');
  await first.exited;
  await cli.start();
  expect(sleepers()).toEqual([]);
});

test('a turn that Codex finished just before the router was killed is recovered whole', async () => {
  const rig = await offlineCodex();
  const cli = commandFor(rig);
  const first = await cli.start();
  const { id } = await first.client.submit('hold');
  await expect.poll(async () => answerOf(await first.client.get(id))).toBe('before ');
  const { codexThreadId } = (await first.client.get(id)).metadata;
  first.child.kill('SIGSTOP');
  rig.release('hold');
  await expect.poll(() => rig.recordOf(codexThreadId)).toContain('task_complete');
  first.child.kill('SIGKILL');
  await first.exited;

  const { client } = await cli.start();
  await expect.poll(async () => (await client.get(id)).status.state).toBe('TASK_STATE_COMPLETED');
  expect([answerOf(await client.get(id)), rig.turnsOf('hold')]).toEqual(['before after', 1]);
});

test('a second router is refused over the state or the port, and the first goes on', async () => {
  const rig = await offlineCodex();
  const cli = commandFor(rig);
  const first = await cli.start();
  const { port } = new URL(first.url);

  expect(await cli.run(['start'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(
      new RegExp(`^STATE_LOCKED: .*process id ${first.child.pid}.*a2a-router stop`),
    ),
  });
  expect(
    await cli.run(['start'], {
      env: { A2A_ROUTER_STATE_DIR: join(rig.root, 'other'), CODEX_A2A_PORT: port },
    }),
  ).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(new RegExp(`^PORT_IN_USE: 127.0.0.1:${port} .*CODEX_A2A_PORT\\).\n$`)),
  });
  expect(appServersOf(rig)).toHaveLength(1);
  expect(answerOf(await first.client.send('still here'))).toBe('still here');
});

test.each([
  [{ CODEX_CLI_BIN: './no-codex' }, /^CODEX_NOT_FOUND: .*CODEX_CLI_BIN/],
  [{ CODEX_WORKSPACE_ROOT: '../shpo' }, /^environment: CODEX_WORKSPACE_ROOT: "..\/shpo" is not a folder/],
  [{ CODEX_A2A_PORT: 'http' }, /^environment: CODEX_A2A_PORT: must be of type integer/],
  [
    { CODEX_BRIDGE_APPROVAL_POLICY: 'always' },
    /^environment: CODEX_BRIDGE_APPROVAL_POLICY: must be one of: never/,
  ],
  [
    { CODEX_A2A_HOST: '0.0.0.0' },
    /^environment: CODEX_A2A_HOST: .*needs a token. Set CODEX_A2A_BEARER_TOKEN/,
  ],
  [
    { CODEX_WORKSPACE_ROOT: '', A2A_ROUTER_SANDBOX: 'workspace-write' },
    /A2A_ROUTER_SANDBOX: Name the folder/,
  ],
])('%o refuses the start in one line', async (env, complaint) => {
  const { status, stderr } = await commandFor(await offlineCodex(), env).run(['start']);
  expect([status, stderr.split('\n').length]).toEqual([2, 2]);
  expect(stderr).toMatch(complaint);
});

test("state goes beside the old gateway's database, which is left alone", async () => {
  const rig = await offlineCodex();
  const database = join(rig.root, 'state.sqlite3');
  writeFileSync(database, 'old');
  const { stdout } = await commandFor(rig, { CODEX_A2A_GATEWAY_STATE_PATH: database }).start(['--json']);
  expect(JSON.parse(stdout).facts.State).toBe(join(rig.root, 'a2a-router', 'inbound'));
  expect(readFileSync(database, 'utf8')).toBe('old');
});

test('the demo applies three checked jobs of Codex, and says that its model is scripted', async () => {
  const demo = fileURLToPath(new URL('../../dist/conformance/demo.js', import.meta.url));
  const { status, stdout } = await launch(process.execPath, [demo], {}).exited;
  expect(stdout).toMatch(/SCRIPTED.*asked to fix that.*README.md.*The tests pass\./s);
  expect(status).toBe(0);
});
