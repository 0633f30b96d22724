import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { mcpClient } from '../adapters/mcp-outbound/mcp.fixture.js';
import { offlineCodex } from '../conformance/codex/codex.fixture.js';
import { scriptedHermes } from '../conformance/hermes/hermes.fixture.js';
import { answerOf, tempFolder } from '../core/router.fixture.js';
import { commandIn, launch } from './cli.fixture.js';
import { backgroundRouter } from './relay.fixture.js';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 900_000 });

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url));
const root = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-package-')));
const [source, tarball] = [join(root, 'source'), join(root, 'a2a-router.tgz')];
/** Without what `npm run` has added, and with SQLite as this checkout has built it, in place of a download. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_ENV$|VITEST)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
  npm_config_better_sqlite3_local_prebuilds: root,
};

async function sh(cwd, command, ...args) {
  const done = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return done.stdout;
}

async function project(name, ...packages) {
  const folder = join(root, name);
  mkdirSync(folder);
  writeFileSync(
    join(folder, 'package.json'),
    '{ "type": "module", "allowScripts": { "better-sqlite3": true } }',
  );
  await sh(folder, 'npm', 'install', ...packages);
  return folder;
}

beforeAll(async () => {
  const sqlite = join(CHECKOUT, 'node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const prebuilt = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await sh(sqlite, 'tar', 'czf', join(root, prebuilt), 'build/Release/better_sqlite3.node');

  for (const file of (
    await sh(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
  ).split('\0'))
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(source, file));
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'source'],
  ])
    await sh(source, 'git', '-c', 'user.name=t', '-c', 'user.email=t@localhost', ...args);
  cpSync(join(source, (await sh(source, 'npm', 'pack', '--silent')).trim().split('\n').at(-1)), tarball);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

test('publint has nothing to say, and the package holds no tests', async () => {
  expect(await sh(CHECKOUT, 'npx', 'publint', '--strict', tarball)).toContain('All good');
  expect(
    (await sh(root, 'tar', 'tzf', tarball))
      .split('\n')
      .filter((name) => /\.(test|fixture|opt-in)\.|pycache|tsbuildinfo/.test(name)),
  ).toEqual([]);
});

test("in a fresh clone, the README's `npm start` serves Codex, and its `npm run demo` and `npm link` work", async () => {
  const [clone, rig] = [join(root, 'clone'), await offlineCodex()];
  await sh(root, 'git', 'clone', '-q', source, clone);
  const settings = {
    CODEX_HOME: rig.home,
    CODEX_WORKSPACE_ROOT: rig.workspace,
    CODEX_A2A_PORT: '0',
    XDG_STATE_HOME: rig.root,
  };
  expect(await sh(clone, 'npm', 'run', 'demo')).toContain('hello.txt holds: Hello from Codex');
  const router = launch('npm', ['start'], { cwd: clone, env: { ...env, ...rig.env, ...settings } });
  // A signal to npm does not reach the router.
  onTestFinished(() => commandIn(rig.root, settings).run(['stop']));
  await expect.poll(() => router.stdout, { timeout: 300_000 }).toMatch(/Config.*\n/);

  await sh(clone, 'env', `npm_config_prefix=${join(root, 'linked')}`, 'npm', 'link');
  const { run } = commandIn(rig.root, settings, join(root, 'linked/bin/a2a-router'));
  expect((await run(['send', 'codex', 'hello'])).stdout).toBe('hello\n');
  await run(['stop']);
  expect((await router.exited).status).toBe(0);
});

describe.each([
  ['npm pack', tarball],
  ['a git URL', `git+file://${source}`],
])('installed from %s', (name, spec) => {
  let folder;
  const bin = () => join(folder, 'node_modules/.bin/a2a-router');
  beforeAll(async () => {
    folder = await project(name.replaceAll(' ', '-'), spec, 'typescript@~6.0', '@types/node@20');
  });

  test('start serves Codex and the console, from a config that type-checks', async () => {
    const rig = await offlineCodex();
    const { run, start } = commandIn(rig.root, rig.env, bin());
    const config = ['--config', join(folder, 'a2a-router.config.ts')];
    await run(['init', ...config, '--workspace', rig.workspace, '--port', '1']);
    const text = readFileSync(config[1], 'utf8');
    const typeCheck = (written) => {
      writeFileSync(config[1], written);
      return sh(
        folder,
        'npx',
        'tsc',
        '--noEmit',
        '--strict',
        '--skipLibCheck',
        '--module',
        'nodenext',
        '--types',
        'node',
        config[1],
      );
    };
    await expect(typeCheck(text.replace('port: 1', 'port: "1"'))).rejects.toThrow('TS2322');
    await typeCheck(text.replace('port: 1', 'port: 0'));

    expect(answerOf(await (await start(config)).client.send('hello'))).toBe('hello');
    const [page] = /http:\S+?(?=#)/.exec((await run(['console', '--no-open', ...config])).stdout);
    const [, script] = /<script[^>]* src="(.+?)"/.exec(await (await fetch(page)).text());
    expect((await (await fetch(new URL(script, page))).text()).length).toBeGreaterThan(10_000);
  });

  test('mcp reaches Hermes', async () => {
    const [home, hermes] = [tempFolder(), await scriptedHermes()];
    backgroundRouter(home);
    const { tool } = await mcpClient(
      new StdioClientTransport({
        command: bin(),
        args: ['mcp'],
        env: { HOME: home, HERMES_A2A_ENDPOINT: hermes.url },
      }),
    );
    expect((await tool('chat', { message: 'hello' })).state).toBe('completed');
  });

  test('the installers work', async () => {
    const home = tempFolder();
    for (const command of ['install-skills', 'install-hermes-plugin'])
      await commandIn(home, {}, bin()).run([command]);
    expect(readdirSync(home, { recursive: true })).toEqual(
      expect.arrayContaining([
        '.agents/skills/codex-a2a/SKILL.md',
        '.hermes/plugins/codex-a2a-gateway/plugin.yaml',
      ]),
    );
  });
});

test('the example package passes its own test, and is loaded by `use`, also by another copy of the router', async () => {
  const example = join(root, 'example');
  cpSync(join(source, 'docs/examples/a2a-router-word-count'), example, { recursive: true });
  await sh(example, 'npm', 'install', '--no-save', tarball);
  expect(await sh(example, 'npm', 'test')).toMatch(/Tests\s+1 passed/);
  const packed = join(example, (await sh(example, 'npm', 'pack', '--silent')).trim());

  const folder = await project('user', tarball, packed);
  const [, yaml] = /```yaml\n(.*?word-count.*?)```/s.exec(
    readFileSync(join(source, 'docs/plugins.md'), 'utf8'),
  );
  const file = join(folder, 'a2a-router.config.yaml');
  for (const bin of [join(folder, 'node_modules/.bin/a2a-router'), undefined]) {
    const { start, run } = commandIn(dirname(file), {}, bin);
    writeFileSync(file, yaml.replace('maxWords', 'maxWord'));
    expect((await run(['start'])).stderr).toContain('maxWord: is not a known key');
    writeFileSync(file, yaml.replace('9910', '0'));
    const { client } = await start();
    expect(answerOf(await client.send('one two'))).toBe('2 words, 2 in all');
    await expect(client.send('word '.repeat(501))).rejects.toThrow('Use at most 500 words');
    await run(['stop']);
  }
});
