import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { appServersOf, CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../index.js';
import { pretendPlatform } from '../kits/agent/platform.fixture.js';

const BACKENDS = { codexAppServer, codexCli };

/** The platform changes once the router's own socket and store are there, which would otherwise be Windows' too. */
async function startOn(platform, rig, name, options) {
  const backend = BACKENDS[name]({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, ...options });
  const start = backend.start.bind(backend);
  backend.start = async (host) => {
    const restore = pretendPlatform(platform);
    await start(host).finally(() => platform === 'win32' && restore());
  };
  return {
    backend,
    ...(await startRouter({ backend, recheckSeconds: 0 }, { stateDir: join(rig.root, 'state') })),
  };
}

test.each([
  ['codexAppServer', ['windows.sandbox = "unelevated"'], { sandbox: 'workspace-write' }],
  ['codexAppServer', [], {}],
  ['codexCli', ['windows.sandbox = "unelevated"'], {}],
  ['codexCli', ['windows.sandbox = "elevated"'], { bin: '/bin/false' }],
])('on Windows, %s with %j and %j has no sandbox, and does not start', async (name, settings, options) => {
  await expect(startOn('win32', await offlineCodex({ settings }), name, options)).rejects.toThrow(
    'windows.sandbox = "elevated"',
  );
});

test.each([
  ['codexAppServer', ['windows.sandbox = "elevated"'], {}],
  ['codexCli', ['windows.sandbox = "elevated"'], {}],
  ['codexAppServer', [], { sandbox: 'danger-full-access' }],
])('on Windows, %s starts with %j and %j', async (name, settings, options) => {
  const { send } = await startOn('win32', await offlineCodex({ settings }), name, options);
  expect(answerOf(await send('hello'))).toBe('hello');
});

test.each([
  ['linux', 'turn_interrupted'],
  ['darwin', 'outcome_unknown'],
])('on %s, the turn of a Codex that was killed ends as %s', async (platform, errorCode) => {
  const rig = await offlineCodex();
  const { submit, reach } = await startOn('linux', rig, 'codexAppServer');
  const { id } = await submit('hold');
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  const [{ pid }] = appServersOf(rig);
  pretendPlatform(platform);
  process.kill(pid, 'SIGKILL');
  expect((await reach(id, 'FAILED')).metadata).toMatchObject({
    errorCode,
  });
});

test.each([
  ['codexAppServer', /^The task was canceled\.$/],
  ['codexCli', /may still be running/],
])('off Linux, a cancel of %s says only what Codex has confirmed', async (name, words) => {
  const rig = await offlineCodex();
  const { submit, cancel, reach } = await startOn('darwin', rig, name);
  const { id } = await submit('hold');
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  await cancel(id);
  expect(statusTextOf(await reach(id, 'CANCELED'))).toMatch(words);
});

test.each([
  ['codexAppServer', { process: 'lost', threadId: randomUUID(), clientId: 'c' }],
  ['codexCli', 'lost'],
])('only on Linux does %s confirm the cancel of work whose Codex is lost', async (name, task) => {
  const { backend } = await startOn('linux', await offlineCodex(), name);
  expect(await backend.cancel({ task })).toBeUndefined();
  pretendPlatform('darwin');
  await expect(backend.cancel({ task })).rejects.toMatchObject({ code: 'STOP_UNCONFIRMED' });
});
