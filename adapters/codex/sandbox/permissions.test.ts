import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CODEX_BIN, offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, tempFolder } from '../../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../../index.js';
import { AppServer } from '../app-server/app-server.js';
import { serveCodex, serveOn } from '../app-server/codex.fixture.js';

const OWN_PROFILE = ['default_permissions = "mine"', 'permissions.mine.extends = ":workspace"'];

describe.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s', (_, factory) => {
  async function serve(settings, sandbox) {
    const rig = await offlineCodex({ settings });
    const backend = factory({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, sandbox });
    return { ...rig, ...(await startRouter({ backend }, { stateDir: join(rig.root, 'state') })) };
  }

  test.each([
    [[], undefined, false],
    [['sandbox_mode = "workspace-write"'], undefined, true],
    [['sandbox_mode = "danger-full-access"'], 'workspace-write', true],
    [OWN_PROFILE, undefined, true],
    [OWN_PROFILE, 'read-only', false],
  ])('with %j and the sandbox %s cannot read the stored tasks', async (settings, sandbox, writes) => {
    const { send, stateDir, workspace } = await serve(settings, sandbox);
    const { contextId } = await send('the password is swordfish');
    const search = await send(`$ grep -rl "sword[f]ish" ${stateDir}; touch written`, { contextId });
    expect(answerOf(search)).toContain(`${stateDir}: Permission denied`);
    expect(answerOf(search)).not.toMatch(new RegExp(`^${stateDir}`, 'm'));
    expect(existsSync(join(workspace, 'written'))).toBe(writes);
  });

  test("keeps the user's further roots and exclusions", async () => {
    const [root, other] = [tempFolder(), tempFolder()];
    const table = `writable_roots = ["${root}"], exclude_slash_tmp = true, exclude_tmpdir_env_var = true`;
    const { send } = await serve([`sandbox_workspace_write = { ${table} }`], 'workspace-write');
    await send(`$ touch ${root}/x ${other}/x`);
    expect([root, other].map((folder) => existsSync(join(folder, 'x')))).toEqual([true, false]);
  });

  test('with network access cannot reach the private socket', async () => {
    const { send, stateDir } = await serve(
      ['sandbox_workspace_write.network_access = true'],
      'workspace-write',
    );
    const probe = `net.connect('${stateDir}/router.sock', () => process.exit()).on('error', () => console.log('shut' + 'out'))`;
    expect(answerOf(await send(`$ ${process.execPath} -e "${probe}"`))).toContain('shutout');
  });
});

test.each(['is released', 'was held by a router that has stopped'])(
  'the owner can open a thread that %s, and the router can take it back',
  async (what) => {
    const first = await serveCodex({ idleSeconds: what === 'is released' ? 0 : 300 });
    const { contextId, metadata } = await first.send('mine');
    if (what !== 'is released') await first.router.stop();

    const host = { stateDir: tempFolder(), childEnvironment: (env) => ({ ...process.env, ...env }) };
    const owner = await AppServer.start({ bin: CODEX_BIN, workspace: first.workspace, env: first.env }, host);
    onTestFinished(() => owner.process.stop());
    await expect
      .poll(() => owner.connection.request('thread/resume', { threadId: metadata.codexThreadId }))
      .toHaveProperty('thread');
    await Promise.all([owner.process.stop(), first.router.stop()]);

    const { send, stateDir } = await serveOn(first.rig);
    expect(answerOf(await send(`$ cat ${stateDir}/tasks.sqlite3`, { contextId }))).toContain(
      'Permission denied',
    );
  },
);

test('with hideStore off, Codex reads the store', async () => {
  const { send, stateDir } = await serveCodex({ hideStore: false });
  expect(answerOf(await send(`$ head -c 6 ${stateDir}/tasks.sqlite3`))).toContain('SQLite');
});
