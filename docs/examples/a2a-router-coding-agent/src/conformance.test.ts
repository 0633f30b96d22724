import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createRouter } from 'a2a-router';
import { approvalIn } from 'a2a-router/agent-kit';
import { assertConforms } from 'a2a-router/conformance';
import { expect, onTestFinished, test, vi } from 'vitest';
import codingAgent from './backend.js';

const TOY_AGENT = fileURLToPath(new URL('../toy-agent.mjs', import.meta.url));
vi.setConfig({ testTimeout: 180_000 });

function setUp() {
  const root = mkdtempSync(join(tmpdir(), 'coding-agent-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  // A router notes the folders that its agents may write in here.
  vi.stubEnv('XDG_STATE_HOME', root);
  const workspace = join(root, 'workspace');
  execFileSync('git', ['init', '-q', workspace]);
  const backend = () => codingAgent({ command: process.execPath, args: [TOY_AGENT], workspace });
  return { workspace, backend, stateDir: join(root, 'state') };
}

/** Asks the agent to run a command, and has the operator decide that. */
async function decide(decision, command) {
  const { workspace, backend, stateDir } = setUp();
  const router = await createRouter({
    stateDir,
    agents: { coder: { backend: backend() } },
    logLevel: 'error',
  });
  onTestFinished(() => router.stop());
  const message = { messageId: 'first', role: 'ROLE_USER', parts: [{ text: `$ ${command}` }] };
  const { id, status } = (await router.send({ message }, { agent: 'coder' })).task;
  const approval = approvalIn(status.message);
  expect(approval).toMatchObject({ command, approver: 'operator' });
  const parts = [{ data: { decision, code: approval.code } }];
  await router.answerAsOperator({ id, inReplyTo: status.message.messageId, parts });
  const activities = async () => (await router.activities({ id })).map(({ activity }) => activity);
  return { router, id, workspace, activities };
}

test('the backend conforms', async () => {
  await assertConforms(setUp().backend, { prompts: { long: 'wait', ask: '$ true', answer: 'deny' } });
});

test('an approved command runs, and the task returns its diff', async () => {
  const { router, id, activities } = await decide('approve', 'echo hello | tee new.txt');
  const { artifacts } = await router.waitForTask({ id });
  expect(artifacts.map(({ parts }) => parts[0].text)).toEqual([
    'Commands run: 1',
    expect.stringMatching(/\+\+\+ b\/new\.txt\n.*\n\+hello\n/),
  ]);
  expect(await activities()).toMatchObject([
    { kind: 'approval', state: 'pending' },
    { kind: 'approval', state: 'granted', by: 'operator' },
    { kind: 'command', state: 'running' },
    { kind: 'command', state: 'completed', exitCode: 0, output: 'hello\n' },
  ]);
});

test('a refused command does not run', async () => {
  const { router, id, workspace, activities } = await decide('deny', 'touch new.txt');
  await router.waitForTask({ id });
  expect((await activities()).at(-1)).toMatchObject({ kind: 'command', state: 'declined' });
  expect(existsSync(join(workspace, 'new.txt'))).toBe(false);
});

const commandLines = () =>
  readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? `/proc/${name}/cmdline` : []));

// Only Linux lets the router find a process that has left the agent's group.
test.runIf(process.platform === 'linux')(
  'a cancel ends even a command that has detached itself',
  async () => {
    // A sandbox has process ids of its own, so the command is known by its words.
    const seconds = `600.${process.pid}`;
    const isRunning = () =>
      spawnSync('grep', ['-qsxz', seconds.replace('.', '[.]'), ...commandLines()]).status === 0;
    const { router, id } = await decide('approve', `setsid sleep ${seconds}`);
    await expect.poll(isRunning, { timeout: 30_000 }).toBe(true);
    expect((await router.cancelTask({ id })).status.state).toBe('TASK_STATE_CANCELED');
    expect(isRunning()).toBe(false);
  },
);
