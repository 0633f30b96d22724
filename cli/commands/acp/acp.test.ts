import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scriptedHermes } from '../../../conformance/hermes/hermes.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn } from '../../cli.fixture.js';
import { backgroundRouter } from '../../relay.fixture.js';
import { editorOn, served } from './acp.fixture.js';

async function configured(plugins = []) {
  const [home, hermes] = [tempFolder(), await scriptedHermes()];
  const config = join(home, 'router.json');
  const agents = { hermes: { backend: { use: 'hermes-peer', url: hermes.url }, recheckSeconds: 0 } };
  const write = (more) => writeFileSync(config, JSON.stringify({ agents, plugins, ...more }));
  write();
  return {
    home,
    hermes,
    config,
    write,
    router: backgroundRouter(home, join(home, '.state')),
    open: (options) => editorOn({ home, args: ['--agent', 'hermes', '--config', config], ...options }),
  };
}

test("it starts a router, and another after a crash, never runs the config in the editor's folder, and sends no prompt twice", async () => {
  const { open, router, hermes, home } = await configured();
  const cwd = tempFolder();
  const mark = JSON.stringify(join(home, 'ran'));
  writeFileSync(join(cwd, 'a2a-router.config.js'), `require('node:fs').writeFileSync(${mark}, '');`);
  const editor = await open({ cwd });
  const cutOff = editor.prompt('hold');
  await expect.poll(() => hermes.heard).toEqual(['hold']);
  // Some clients end every process below the one that they have started.
  const parent = execFileSync('ps', ['-o', 'ppid=', '-p', String(await router.pid())], { encoding: 'utf8' });
  expect(Number(parent)).not.toBe(editor.pid);
  await router.kill();
  expect((await cutOff).error.message).toMatch(/router stopped.*Send the same prompt again to rejoin it/);

  hermes.release('hold');
  expect((await editor.prompt('hold')).text).toContain('it is not run again');
  expect((await editor.prompt('hello')).text).toMatch(/^Re: hello/);
  expect([hermes.heard, existsSync(join(home, 'ran'))]).toEqual([['hold', 'hello'], false]);
});

test('a config that opens a port has to be started, and its router is then used whatever has changed since', async () => {
  const { open, home, config, write } = await configured([
    { use: 'a2a-inbound', port: 0, agents: ['hermes'] },
  ]);
  await expect(open()).rejects.toThrow(/opens a port. Run `a2a-router start --config/);
  await commandIn(home, { CODEX_HOME: join(home, 'elsewhere') }).start(['--config', config]);
  write({ logLevel: 'no longer valid' });
  expect((await (await open()).prompt('hello')).text).toMatch(/Re: hello$/);
});

test('a config can turn it off', async () => {
  const { open } = await configured([{ use: 'acp-inbound', enabled: false }]);
  await expect(open()).rejects.toThrow(/SERVICE_NOT_FOUND: .*turns acp-inbound off/);
});

test('an unknown or a missing agent names those that there are, to the editor and on stderr', async () => {
  const { open, home, config } = await configured();
  await expect(open({ args: ['--agent', 'hermez', '--config', config] })).rejects.toThrow(
    'There is no agent "hermez". Use one of: hermes.',
  );
  expect(await commandIn(home).run(['acp', '--config', config])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('--agent is missing. Use one of: hermes.'),
  });
});

test.each(['A2A_ROUTER_PROCESS_TAG', 'A2A_ROUTER_BAGGAGE'])('a process with %s is refused', async (name) => {
  const { open, env } = await served();
  await expect(open({ env: { ...env, [name]: '{}' } })).rejects.toThrow(/FORBIDDEN: .*could approve itself/);
});

test('it writes only protocol to stdout, answers junk, and ends with its stdin', async () => {
  const { home, env } = await served();
  const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
  const input = [
    'junk',
    '[1]',
    request(1, 'session/list', {}),
    request(2, 'initialize', { protocolVersion: 1 }),
    request(3, 'session/prompt', { sessionId: 'none', prompt: [] }),
    request(4, 'session/new', {}),
    request(5, 'session/fly', {}),
    '',
  ].join('\r\n');
  const { status, stdout } = await commandIn(home, env).run(['acp', '--agent', 'agent'], { input });
  const replies = stdout.trim().split('\n').map(JSON.parse);
  expect([status, ...replies.map(({ id, error }) => `${id} ${error?.code}`).sort()]).toEqual([
    0,
    ...['1 -32600', '2 undefined', '3 -32002', '4 -32602', '5 -32601', 'null -32600', 'null -32700'],
  ]);
});
