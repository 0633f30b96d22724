import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { scriptedAgent } from '../../adapters/acp/acp.fixture.js';
import { acp, codexAppServer, codexCli } from '../../adapters/index.js';
import {
  applied,
  artifactOf,
  contentsOf,
  copyOf,
  filesInPatch,
  repository,
  snapshotsIn,
} from '../../adapters/kits/agent/diffs/git.fixture.js';
import { loadFile } from '../../config-schema/index.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { message, startRouter, tempFolder } from '../../core/router.fixture.js';

const KILLABLE = fileURLToPath(new URL('../../adapters/acp/killable-router.fixture.mjs', import.meta.url));
const written = (workspace, name) => expect.poll(() => existsSync(join(workspace, name))).toBe(true);

test.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])(
  "%s returns what Codex's commands changed, when it completes and when it is canceled",
  async (_, factory) => {
    const { workspace, env, root } = await offlineCodex();
    repository('echo mine >> a.txt', workspace);
    const backend = factory({ bin: CODEX_BIN, workspace, env, sandbox: 'workspace-write' });
    const { send, submit, cancel } = await startRouter({ backend }, { stateDir: join(root, 'state') });
    const start = copyOf(workspace);
    const completed = await send('$ rm b.txt; echo new > new.txt');
    expect([filesInPatch(completed), applied(completed, start)]).toEqual([
      ['b.txt', 'new.txt'],
      contentsOf(workspace),
    ]);

    const { id } = await submit('$ echo half > half.txt; sleep 40');
    await written(workspace, 'half.txt');
    expect(filesInPatch(await cancel(id))).toEqual(['half.txt']);
  },
);

test('an ACP agent returns what it changed without saying so, also after kill -9 of its router', async () => {
  const { workspace, options } = scriptedAgent();
  repository('echo mine >> a.txt', workspace);
  const stateDir = tempFolder();
  const killed = spawn(process.execPath, [
    KILLABLE,
    stateDir,
    JSON.stringify(options),
    'write half.txt\nhold',
  ]);
  onTestFinished(() => void killed.kill('SIGKILL'));
  await written(workspace, 'half.txt');
  killed.kill('SIGKILL');
  await once(killed, 'exit');

  const { router, reach, send } = await startRouter({ backend: acp(options) }, { stateDir });
  const task = await reach((await router.listTasks()).tasks[0].id, 'FAILED');
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([
    ['half.txt'],
    { mayHoldOthersChanges: true },
  ]);
  expect(filesInPatch(await send('write next.txt'))).toEqual(['next.txt']);
  expect(snapshotsIn(stateDir)).toEqual([]);
});

test.each([
  ["gives a third party's backend the plugin", [], true],
  ['can turn it off, though a backend brings it', [{ use: 'git-diff', enabled: false }], false],
])('a config file %s', async (_, plugins, hasPatch) => {
  const { workspace, options } = scriptedAgent();
  repository('', workspace);
  const file = join(tempFolder(), 'a2a-router.config.mjs');
  writeFileSync(
    file,
    `import { acp } from 'a2a-router/adapters';
    const backend = acp(${JSON.stringify(options)});
    ${hasPatch ? 'delete backend.plugins;' : ''}
    export default { stateDir: 'state', logLevel: 'error', agents: { agent: { backend } }, plugins: ${JSON.stringify(plugins)} };`,
  );
  const router = await (await loadFile(file)).start();
  onTestFinished(() => router.stop());
  const { task } = await router.send({ message: message('write new.txt') }, { agent: 'agent' });
  expect([task.status.state, artifactOf(task, 'diff') !== undefined]).toEqual([
    'TASK_STATE_COMPLETED',
    hasPatch,
  ]);
});
