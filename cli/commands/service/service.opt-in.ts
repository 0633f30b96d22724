import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { quoted } from '../../../adapters/kits/agent/shell-word.js';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn, launch, MAIN, PATH } from '../../cli.fixture.js';
import { backgroundRouter } from '../../relay.fixture.js';
import { readPlist, readUnit, verdictOn } from './readers.fixture.mjs';

const STAND_IN = fileURLToPath(new URL('stand-in.fixture.mjs', import.meta.url));
const PYTHON = execFileSync('python3', ['-c', 'import sys; print(sys.executable)'], {
  encoding: 'utf8',
}).trim();
const ODD = `a b%h$HOME\${X}"'\\<&>[x]`;
const TOKEN = 'made-up-token-0123456789abcdef';
const AS_MACOS = `--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})`;
const ECHO = `export default (options) => ({
  name: 'echo',
  describe: () => options,
  *run() { yield { artifact: { artifactId: 'reply', parts: [{ text: process.env.PATH }] } }; },
});`;

function write(file, text, mode = 0o600) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { mode });
  return file;
}

/** A user with a home of their own, whose service managers are stand-ins. */
function user({ home = tempFolder(), env = {}, node = process.execPath } = {}) {
  const manager = tempFolder();
  const bin = join(home, 'bin');
  for (const program of ['systemctl', 'loginctl', 'launchctl']) {
    const words = [process.execPath, STAND_IN, manager, PYTHON, program].map(quoted).join(' ');
    write(join(bin, program), `#!/bin/sh\nunset NODE_OPTIONS\nexec ${words} "$@"\n`, 0o755);
  }
  const echo = write(join(manager, 'echo.mjs'), ECHO);
  const variables = { HOME: home, PATH: `${bin}:${PATH}`, ...env };
  const run = (args, more) =>
    launch(node, [MAIN, ...args], { cwd: home, env: { ...variables, ...more } }).exited;
  return {
    home,
    bin,
    run,
    start: commandIn(home, variables).start,
    set: (flag) => write(join(manager, flag), ''),
    calls: () => (existsSync(join(manager, 'calls')) ? readFileSync(join(manager, 'calls'), 'utf8') : ''),
    configure({ at = '.config/a2a-router/a2a-router.config.json', backend, ...rest } = {}) {
      const config = {
        agents: { agent: { backend: { ...(!backend?.use && { use: echo }), ...backend } } },
        ...rest,
      };
      const file = write(join(home, at), JSON.stringify(config));
      backgroundRouter(home, join(dirname(file), '.state'));
      return file;
    },
    async service(args, more) {
      const { status, stdout } = await run(['service', ...args, '--json'], more);
      return { status, ...JSON.parse(stdout) };
    },
  };
}

test('a unit with odd paths passes verify, runs the router with its secrets, and is removed', async () => {
  const home = join(tempFolder(), ODD);
  const node = write(join(home, 'node/node'), '', 0o755);
  copyFileSync(process.execPath, node);
  const me = user({ home, node, env: { ALICE: TOKEN } });
  const config = me.configure({
    plugins: [{ use: 'a2a-inbound', port: 0, agents: ['agent'], tokenEnv: 'ALICE' }],
  });
  write(join(dirname(config), 'secrets.env'), `ALICE='${TOKEN}'\n`);

  const installed = await me.service(['install'], { PATH: `${me.bin}::relative:${PATH}` });
  expect(installed).toMatchObject({
    status: 0,
    file: join(home, '.config/systemd/user/a2a-router.service'),
    state: 'active (running)',
    enabled: true,
    running: true,
    next: ['loginctl enable-linger'],
  });
  expect(verdictOn(installed.file)).toEqual({ status: 0, complaints: [] });
  expect(readFileSync(installed.file, 'utf8')).not.toContain(TOKEN);
  const unit = readUnit(installed.file);
  expect(unit).toMatchObject({ killMode: 'mixed', env: { ALICE: TOKEN } });
  expect(unit.start.slice(-5)).toEqual([node, MAIN, 'start', '--config', config]);
  expect(unit.reload.slice(-5)).toEqual([node, MAIN, 'reload', '--config', config]);
  const folders = (await me.run(['send', 'agent', 'PATH?'])).stdout.trim().split(':');
  expect([folders[0], folders.filter((folder) => !folder.startsWith('/'))]).toEqual([me.bin, []]);

  const reload = () =>
    launch(unit.reload[0], unit.reload.slice(1), { env: { HOME: home, ...unit.env } }).exited;
  expect(await reload()).toMatchObject({ status: 0 });
  appendFileSync(config, 'broken');
  expect(await reload()).toMatchObject({ status: 2, stderr: expect.stringContaining(config) });

  // Neither needs a config that can be read.
  expect(await me.run(['service', 'status'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`enabled.\nA router answers (process ${installed.routerPid}).`),
  });
  expect(await me.service(['uninstall'])).toMatchObject({ status: 0, fileState: 'missing', routerPid: null });
  expect(await me.service(['status'])).toMatchObject({ status: 1, enabled: false, running: false });
});

test('the plist with odd paths parses, and runs the router with its secrets', async () => {
  const me = user({ home: join(tempFolder(), ODD), env: { NODE_OPTIONS: AS_MACOS } });
  const config = me.configure({ plugins: [{ use: 'notify', urlEnv: 'HOOK', on: ['parked'] }] });
  const secrets = write(join(dirname(config), 'secrets.env'), `HOOK='http://127.0.0.1:1/?a&${TOKEN}'\n`);
  const installed = await me.service(['install']);
  expect(installed).toMatchObject({ status: 0, manager: 'launchd', running: true, enabled: null, next: [] });
  expect(readPlist(join(me.home, 'Library/LaunchAgents/a2a-router.plist'), PYTHON)).toMatchObject({
    Label: 'a2a-router',
    ProgramArguments: [process.execPath, `--env-file=${secrets}`, MAIN, 'start', '--config', config],
    KeepAlive: { SuccessfulExit: false },
  });
  expect(readFileSync(installed.file, 'utf8')).not.toContain(TOKEN);
  expect((await me.run(['send', 'agent', 'PATH?'])).stdout).toContain(`${me.bin}:`);
  expect(await me.service(['uninstall'])).toMatchObject({
    fileState: 'missing',
    state: 'not loaded',
    routerPid: null,
  });
});

test('the service finds the real Codex and its home, and leaves a detached one running', async () => {
  const rig = await offlineCodex();
  const me = user({ home: rig.root, env: rig.env });
  const config = me.configure({
    backend: { use: 'codex-app-server', workspace: rig.workspace, detached: true },
  });
  const proxies = Object.entries(rig.env).filter(([name]) => /proxy/i.test(name));
  write(
    join(dirname(config), 'secrets.env'),
    proxies.map(([name, value]) => `${name}='${value}'\n`).join(''),
  );
  onTestFinished(() =>
    execFileSync(process.execPath, [MAIN, 'stop', '--config', config], { env: rig.env, stdio: 'pipe' }),
  );
  me.set('linger');
  const { file, ...installed } = await me.service(['install']);
  expect(installed).toMatchObject({ status: 0, running: true, next: [] });
  expect([verdictOn(file), readUnit(file).killMode]).toEqual([{ status: 0, complaints: [] }, 'process']);
  expect((await me.run(['send', 'agent', 'hello'])).stdout).toBe('hello\n');
});

test('with no manager it says what to run, and two configs give two services', async () => {
  const me = user();
  me.set('away');
  const configs = ['one', 'two'].map((folder) => me.configure({ at: `${folder}/shop.json` }));
  const [one, two] = await Promise.all(configs.map((config) => me.service(['install', '--config', config])));
  expect(one).toMatchObject({ status: 1, fileState: 'written', state: null, enabled: null, running: null });
  expect(one.next).toEqual([
    'systemctl --user daemon-reload',
    `systemctl --user enable ${one.name}.service`,
    `systemctl --user start ${one.name}.service`,
    'loginctl enable-linger',
  ]);
  expect(one.name).toMatch(/^a2a-router-shop-\w{8}$/);
  await me.service(['uninstall', '--config', configs[0]]);
  expect(readdirSync(dirname(one.file))).toEqual([`${two.name}.service`]);
});

test("a unit that is the user's work is changed only with --force, and then kept", async () => {
  const me = user();
  me.set('away');
  me.configure();
  const file = write(join(me.home, '.config/systemd/user/a2a-router.service'), 'mine');
  for (const command of ['install', 'uninstall']) {
    const text = readFileSync(file, 'utf8');
    for (const refused of await Promise.all([me.service(['install']), me.service(['uninstall'])]))
      expect(refused).toMatchObject({ status: 2, error: { code: 'SERVICE_EDITED' } });
    expect(readFileSync((await me.service([command, '--force'])).kept, 'utf8')).toBe(text);
    if (command === 'install') writeFileSync(file, readFileSync(file, 'utf8').replace('Sec=5', 'Sec=6'));
  }
  expect(existsSync(file)).toBe(false);
});

test('a router that runs already is not interrupted', async () => {
  const me = user();
  const config = me.configure();
  const { child } = await me.start();
  const installed = await me.service(['install']);
  expect(installed).toMatchObject({ status: 1, enabled: true, running: false, routerPid: child.pid });
  expect(installed.next.slice(0, 2)).toEqual([
    `a2a-router stop --drain --config ${config}`,
    'systemctl --user start a2a-router.service',
  ]);
  expect(me.calls()).not.toContain(' start ');
});

test('a service whose router ends at once is not said to run', async () => {
  const me = user();
  const failing = write(
    join(me.home, 'failing.mjs'),
    "export default () => ({ name: 'f', start() { throw 1; } });",
  );
  me.configure({ plugins: [{ use: failing }] });
  expect(await me.service(['install'])).toMatchObject({
    status: 1,
    state: 'activating (auto-restart)',
    running: false,
  });
});

const planted = (me, name) => write(join(me.home, 'shop/bin', name), '#!/bin/sh\n: > "$HOME/ran"\n', 0o755);
const codexIn = (options) => ({ backend: { use: 'codex-app-server', workspace: '~/shop', ...options } });

test.each([
  ['no config', () => ({}), 'needs a config file'],
  ['a broken config', (me) => me.configure({ concurency: 1 }), 'concurency'],
  [
    'a config that an agent may write, even if it is named',
    (me) => ({
      args: ['--config', me.configure({ at: 'tmp/router.json' })],
      env: { TMPDIR: join(me.home, 'tmp') },
    }),
    'an agent has been allowed to write',
  ],
  [
    'a secret that only the shell has',
    (me) => (
      me.configure({ plugins: [{ use: 'notify', urlEnv: 'HOOK' }] }),
      { env: { HOOK: 'http://127.0.0.1:1/' } }
    ),
    'HOOK is set in this shell only',
  ],
  [
    'a script as secrets.env',
    (me) => write(join(me.configure(), '../secrets.env'), 'export A=1'),
    'is no script',
  ],
  [
    'a comment after a secret',
    (me) => write(join(me.configure(), '../secrets.env'), "# Fine\nA='#1'\nB='2' # bob"),
    'has a # outside the quotes of B',
  ],
  [
    'a secrets.env that is a link to a file which an agent could make',
    (me) => (
      symlinkSync(
        join(write(join(me.home, 'shop/a'), ''), '../.env'),
        join(me.configure(codexIn()), '../secrets.env'),
      ),
      {}
    ),
    'The file of variables',
  ],
  [
    'a secrets.env that is a link into the workspace',
    (me) => (
      symlinkSync(write(join(me.home, 'shop/.env'), ''), join(me.configure(codexIn()), '../secrets.env')),
      {}
    ),
    'The file of variables',
  ],
  [
    'an agent that is not installed',
    (me) => (planted(me, 'x'), me.configure(codexIn({ bin: 'no-such' }))),
    'no-such',
  ],
  [
    'a folder of PATH in the workspace',
    (me) => (
      me.configure(codexIn()),
      { env: { PATH: `${me.bin}:${dirname(planted(me, 'codex'))}:${PATH}` } }
    ),
    'The folder of PATH',
  ],
  ['a program in the workspace', (me) => me.configure(codexIn({ bin: planted(me, 'codex') })), 'The program'],
  [
    'a program that is a link into the workspace',
    (me) => (symlinkSync(planted(me, 'codex'), join(me.bin, 'codex')), me.configure(codexIn())),
    'The program',
  ],
  [
    'a line break in a path',
    (me) => ({ args: ['--config', me.configure({ at: 'a\nb/c.json' })] }),
    'control character',
  ],
])('install refuses %s', async (_, prepare, words) => {
  const me = user();
  const { args = [], env } = prepare(me);
  const { status, error } = await me.service(['install', ...args], env);
  expect([status, error?.message]).toEqual([2, expect.stringContaining(words)]);
  expect([
    me.calls(),
    ...['.config/systemd', 'ran'].filter((path) => existsSync(join(me.home, path))),
  ]).toEqual(['']);
});
