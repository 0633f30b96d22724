import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { echoBackend, startRouter, tempFolder } from '../../../../core/router.fixture.js';
import { environmentFor, gitIn } from '../diffs/git.js';
import { AgentProcess, endLeftovers, fileRules, processes } from '../index.js';
import { pretendPlatform } from '../platform.fixture.js';
import { programFor } from './windows.js';

vi.mock('node:os', async (original) => ({ ...(await original()), devNull: '\\\\.\\nul' }));

async function newHost() {
  let host;
  const plugins = [{ name: 'host', setup: (_, given) => void (host = given) }];
  await startRouter({ backend: echoBackend() }, { plugins });
  return host;
}

function writeProgram(path, script = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return path;
}

test("git is given the one name for no config that it knows everywhere, and not Windows' own", async () => {
  const config = { 'alias.given': '!printenv GIT_CONFIG_GLOBAL' };
  expect(String(await gitIn(() => process.env)(['given'], { cwd: tempFolder(), config }))).toBe(
    '/dev/null\n',
  );
});

test('on Windows, git keeps a PATH that is spelled `Path`', async () => {
  const host = await newHost();
  vi.stubEnv('PATH', undefined);
  vi.stubEnv('Path', '/tools');
  pretendPlatform('win32');
  const env = environmentFor(host.childEnvironment(), []);
  expect([env.PATH, env.Path, env.NoDefaultCurrentDirectoryInExePath]).toEqual(['/tools', undefined, '1']);
});

test('on Windows, a program is never left to be looked for in the working directory', () => {
  const tools = tempFolder();
  const [, shim] = ['codex', 'codex.cmd'].map((name) => writeProgram(join(tools, name)));
  const env = { PATH: `.:"${tools}"` };
  expect(programFor('codex', env)).toBe('codex');
  vi.stubEnv('SystemRoot', '/windows');
  pretendPlatform('win32');
  expect(['codex', 'codex.cmd', 'git', 'bin/own'].map((name) => programFor(name, env))).toEqual([
    shim,
    shim,
    '/windows/System32/git',
    'bin/own',
  ]);
});

test.each([
  ['is asked to end the whole tree', 'kill -9 $2', 'SIGKILL'],
  ['fails, and the shim alone is ended', 'exit 1', 'SIGTERM'],
])('on Windows, taskkill %s, and no stop is claimed', async (_, script, end) => {
  const [host, root] = [await newHost(), tempFolder()];
  writeProgram(join(root, 'System32/taskkill.exe'), `echo "$@" > ${root}/asked; ${script}`);
  writeProgram(join(root, 'agent.cmd'), 'exec /bin/sleep 40');
  vi.stubEnv('SystemRoot', root);
  pretendPlatform('win32');
  const agent = await AgentProcess.start(host, {
    command: 'agent',
    cwd: root,
    env: { PATH: root },
    killMs: 60_000,
  });
  expect([await agent.interrupt(), agent.isAllGone]).toEqual([end, false]);
  expect(readFileSync(join(root, 'asked'), 'utf8')).toBe(`/pid ${agent.pid} /t /f\n`);
});

test.each(['darwin', 'win32'])('on %s, leftovers are not said to have been ended', async (platform) => {
  const agent = await AgentProcess.start(await newHost(), {
    command: 'sleep',
    args: ['40'],
    cwd: tempFolder(),
  });
  const restore = pretendPlatform(platform);
  expect(await processes.endTagged(agent.tag)).toBe(false);
  await expect(endLeftovers(agent.tag)).rejects.toMatchObject({
    code: 'STOP_UNCONFIRMED',
    outcome: 'unknown',
  });
  restore();
  await endLeftovers(agent.tag);
  expect([await agent.gone, agent.isAllGone]).toEqual(['SIGTERM', true]);
});

test("the secrets of each Hermes profile are credential stores, in Hermes' folder of any system", () => {
  const env = { HOME: tempFolder(), LOCALAPPDATA: tempFolder() };
  const homes = [join(env.HOME, '.hermes'), join(env.LOCALAPPDATA, 'hermes')];
  const profiles = homes.flatMap((home) => [home, join(home, 'profiles/work')]);
  for (const profile of profiles) mkdirSync(profile, { recursive: true });
  const secrets = profiles.flatMap((profile) => [join(profile, '.env'), join(profile, 'auth.json')]);
  expect(fileRules.credentialStores(env)).toEqual(expect.arrayContaining(secrets));
  expect(fileRules.agentFolders(env)).toEqual(expect.arrayContaining(homes));
});
