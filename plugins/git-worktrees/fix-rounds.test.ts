import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { scriptedAgent } from '../../adapters/acp/acp.fixture.js';
import { acp, codexAppServer, codexCli } from '../../adapters/index.js';
import { filesInPatch, repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { topsOf, withWorktrees } from './worktrees.fixture.js';

const KILLABLE = fileURLToPath(new URL('../../adapters/acp/killable-router.fixture.mjs', import.meta.url));
const CHECK = 'test -f fixed || ! echo write fixed';

test.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s fixes a check in the same thread, and both rounds count', async (_, factory) => {
  const script = ({ prompt, prompts, toolOutputs }, reply) => {
    if (!prompt.startsWith('Your changes')) return 'default';
    if (toolOutputs.length === 0) reply.command('touch fixed', { login: false });
    else reply.say(`Fixed after: ${prompts[0]}`);
  };
  const { workspace, env, root } = await offlineCodex({ script });
  const backend = factory({
    bin: CODEX_BIN,
    workspace: repository('', workspace),
    env,
    sandbox: 'workspace-write',
  });
  const { send } = await withWorktrees(
    { check: CHECK },
    { workspace, backend, stateDir: join(root, 'state') },
  );
  const task = await send('$ touch first');
  expect(task.metadata).toMatchObject({ check: { passed: true, rounds: 2 }, usage: { totalTokens: 4 * 15 } });
  expect([task.artifacts[1].parts[0].text, filesInPatch(task)]).toEqual([
    'Fixed after: $ touch first',
    ['first', 'fixed'],
  ]);
});

test('an ACP agent, which cannot recover a turn, is not asked again after kill -9 in a check, and then fixes it', async () => {
  const { workspace, options, heard, processes } = scriptedAgent(['counting']);
  repository('', workspace);
  const stateDir = tempFolder();
  const slow = JSON.stringify({ check: 'touch litter; sleep 600' });
  const env = { ...process.env, CODEX_HOME: options.env.CODEX_HOME };
  const child = spawn(process.execPath, [KILLABLE, stateDir, JSON.stringify(options), 'write first', slow], {
    stdio: 'inherit',
    env,
  });
  onTestFinished(() => child.kill('SIGKILL'));
  await expect.poll(() => topsOf(stateDir).some((top) => existsSync(join(top, 'litter')))).toBe(true);
  child.kill('SIGKILL');
  await once(child, 'exit');
  await expect.poll(processes).toEqual([]);

  const { router, reach } = await withWorktrees(
    { check: CHECK },
    { workspace, backend: acp(options), stateDir },
  );
  const task = await reach((await router.listTasks({})).tasks[0].id, 'COMPLETED');
  expect(task.metadata).toMatchObject({ check: { passed: true, rounds: 2 }, usage: { totalTokens: 2 * 15 } });
  const sessions = heard('session/prompt').map(({ sessionId }) => sessionId);
  expect([filesInPatch(task), sessions]).toEqual([
    ['first', 'fixed'],
    [sessions[0], sessions[0]],
  ]);
});
