import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { COUNT, escalating, runsIn } from '../../../adapters/codex/app-server/asking/asking.fixture.js';
import { repository } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { AGENTS_BIN, NODE } from '../../../conformance/agents/agents.fixture.js';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { commandIn, launch, MAIN } from '../../cli.fixture.js';
import { backgroundRouter } from '../../relay.fixture.js';

/**
 * Ends the process in which acpx keeps a session's relay between prompts, and gives how many there were. Left to expire,
 * it would refuse an acpx that connects just then.
 */
async function endQueueOwners(home) {
  const folder = join(home, '.acpx/queues');
  const leases = () =>
    (existsSync(folder) ? readdirSync(folder) : []).filter((name) => name.endsWith('.lock'));
  const pids = leases().map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).pid);
  for (const pid of pids) process.kill(pid);
  // It gives up its lease last, when its relay has gone.
  await vi.waitUntil(() => leases().length === 0, { timeout: 30_000 });
  return pids.length;
}

/** acpx in front of the real Codex, with no router running yet. */
async function setUp(script = escalating) {
  const rig = await offlineCodex({ script });
  repository('', rig.workspace);
  const config = join(rig.root, 'router.json');
  const backend = {
    use: 'codex-app-server',
    workspace: 'workspace',
    sandbox: 'workspace-write',
    approvalPolicy: 'on-request',
  };
  writeFileSync(config, JSON.stringify({ agents: { codex: { backend } } }));
  backgroundRouter(rig.root, join(rig.root, '.state'));
  onTestFinished(() => endQueueOwners(rig.env.HOME));
  const agent = `${process.execPath} ${MAIN} acp --agent codex --config ${config}`;
  const begin = (...args) =>
    launch(NODE, [join(AGENTS_BIN, 'acpx'), '--agent', agent, '--ttl', '0', ...args], {
      env: rig.env,
      cwd: rig.workspace,
    });
  const states = async () => {
    const { stdout } = await commandIn(rig.root, rig.env).run(['tasks', '--config', config]);
    return [...stdout.matchAll(/^[\da-f-]{36} +(\w+)/gm)].map(([, state]) => state);
  };
  return { rig, begin, states, acpx: (...args) => begin(...args).exited };
}

test('acpx refuses and grants a command, and shows the patch', async () => {
  const { rig, acpx } = await setUp();
  expect((await acpx('--deny-all', 'exec', COUNT)).stdout).toContain('Denied: ');
  expect(runsIn(rig.workspace)).toBe(0);
  expect(await acpx('--approve-all', 'exec', COUNT)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Allowed: .*over.*Changes.*\+ran.*end_turn/s),
  });
  expect(runsIn(rig.workspace)).toBe(1);
});

test('a session goes on from one acpx to the next, is listed, and can be canceled', async () => {
  const { rig, acpx, begin, states } = await setUp();
  const sessionId = (await acpx('sessions', 'new')).stdout.trim();
  await acpx('one');
  expect(await endQueueOwners(rig.env.HOME)).toBe(1);
  expect((await acpx('--format', 'quiet', 'two')).stdout.trim()).toBe('one | two');
  expect(await endQueueOwners(rig.env.HOME)).toBe(1);
  expect((await acpx('sessions', 'list')).stdout).toContain(`${sessionId}\ttwo`);

  const holding = begin('hold');
  await expect.poll(() => holding.stdout).toContain('before');
  await acpx('cancel');
  expect((await holding.exited).stdout).toContain('[done] cancelled');
  expect(await states()).toEqual(['canceled', 'completed', 'completed']);
  await acpx('sessions', 'close');
});

test('the task and the router that acpx has started outlive it', async () => {
  const { rig, acpx, states } = await setUp();
  expect((await acpx('--timeout', '15', 'exec', 'hold')).status).toBe(3);
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  rig.release('hold');
  await expect.poll(states).toEqual(['completed']);
});

test('a task that fails is an error, which acpx does not retry', async () => {
  const { acpx, states } = await setUp((_request, reply) => reply.fail('invalid_prompt'));
  const { status, stdout } = await acpx('--prompt-retries', '2', 'exec', 'hello');
  expect([status, stdout.includes('The task failed.'), await states()]).toEqual([1, true, ['failed']]);
});
