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
import { join } from 'node:path';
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
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

const EXAMPLES = readdirSync(join(CHECKOUT, 'docs/examples'));
const clone = join(root, 'clone');
/** Each install runs beside the others, and a test waits for the one that it needs. */
const installs = {};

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

const pack = async (folder) =>
  join(folder, (await sh(folder, 'npm', 'pack', '--silent')).trim().split('\n').at(-1));

const typeCheck = (folder, file, ...flags) =>
  sh(folder, 'npx', 'tsc', ...'--strict --module nodenext --types node'.split(' '), ...flags, file);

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
  await sh(root, 'git', 'clone', '-q', source, clone);

  // The examples share one project, which has the tools that they ask for.
  const tools = EXAMPLES.flatMap((name) =>
    Object.entries(
      JSON.parse(readFileSync(join(source, 'docs/examples', name, 'package.json'), 'utf8')).devDependencies,
    ),
  ).map((tool) => tool.join('@'));
  installs.tarball = pack(source).then((packed) => cpSync(packed, tarball));
  installs['npm pack'] = installs.tarball.then(() => project('from-tarball', tarball, ...new Set(tools)));
  installs.demo = sh(clone, 'npm', 'run', 'demo');
  installs['a git URL'] = Promise.allSettled([installs.demo]).then(() =>
    project('from-git', `git+file://${source}`, 'typescript@~6.0', '@types/node@20'),
  );
  void Promise.allSettled(Object.values(installs));
});
afterAll(async () => {
  await Promise.allSettled(Object.values(installs));
  rmSync(root, { recursive: true, force: true });
});

test('publint has nothing to say, and the package holds no tests', async () => {
  await installs.tarball;
  expect(await sh(CHECKOUT, 'npx', 'publint', '--strict', tarball)).toContain('All good');
  expect(
    (await sh(root, 'tar', 'tzf', tarball))
      .split('\n')
      .filter((name) => /\.(test|fixture|opt-in)\.|pycache|tsbuildinfo/.test(name)),
  ).toEqual([]);
});

test("in a fresh clone, the README's `npm start` serves Codex, and its `npm run demo` and `npm link` work", async () => {
  const rig = await offlineCodex();
  const settings = {
    CODEX_HOME: rig.home,
    CODEX_WORKSPACE_ROOT: rig.workspace,
    CODEX_A2A_PORT: '0',
    XDG_STATE_HOME: rig.root,
  };
  expect(await installs.demo).toContain('The tests pass.');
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

describe.each(['npm pack', 'a git URL'])('installed from %s', (name) => {
  let folder;
  const bin = () => join(folder, 'node_modules/.bin/a2a-router');
  beforeAll(async () => {
    folder = await installs[name];
  });

  test('start serves Codex and the console, from a config that type-checks', async () => {
    const rig = await offlineCodex();
    const { run, start } = commandIn(rig.root, rig.env, bin());
    const config = ['--config', join(folder, 'a2a-router.config.ts')];
    await run(['init', ...config, '--workspace', rig.workspace, '--port', '1']);
    const text = readFileSync(config[1], 'utf8');
    const typeCheckWith = (port) => {
      writeFileSync(config[1], text.replace('port: 1', `port: ${port}`));
      return typeCheck(folder, config[1], '--noEmit', '--skipLibCheck');
    };
    await expect(typeCheckWith('"1"')).rejects.toThrow('TS2322');
    await typeCheckWith(0);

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

/** An `@ts-expect-error` fails where a type has become `any`. */
const USES_EVERY_EXPORT = `
import { definePlugin } from 'a2a-router';
import { approvalIn } from 'a2a-router/agent-kit';
import { httpEntry } from 'a2a-router/http';
import { type Storage, storageChecks } from 'a2a-router/store';

declare module 'a2a-router' {
  interface Services {
    counter: { next(): number };
  }
}

export const plugin = definePlugin({
  name: 'counter',
  setup(_router, { services }) {
    services.provide('counter', { next: () => 1 });
    services.get('counter')?.next().toFixed();
    services.get('http')?.listeners.map(({ url }) => url);
    // @ts-expect-error
    services.provide('counter', { next: () => 'one' });
    // @ts-expect-error
    services.get('unknown');
  },
});

export const entry = httpEntry({
  name: 'entry',
  port: 0,
  routes(app, router) {
    app.get('/', (request) => router.listTasks({}, request.scope('agent')));
    // @ts-expect-error
    app.get('/wrong', (request) => request.scope(1));
  },
});

export async function wrongCalls(storage: Storage) {
  await storageChecks[0].run(() => storage);
  // @ts-expect-error
  await storage.store.task(1);
  // @ts-expect-error
  approvalIn(undefined)?.noSuchKey;
}

console.log(entry.name, typeof approvalIn, storageChecks.length > 0);
`;

describe('a third party', () => {
  let folder;
  beforeAll(async () => {
    folder = await installs['npm pack'];
    cpSync(join(source, 'docs/examples'), join(folder, 'examples'), { recursive: true });
    const packed = await Promise.all(EXAMPLES.map((name) => pack(join(folder, 'examples', name))));
    await sh(folder, 'npm', 'install', ...packed);
  });

  /** A new folder in the project, where `use` finds the examples. */
  function configured(config, bin) {
    const home = mkdtempSync(join(folder, 'user-'));
    writeFileSync(join(home, 'a2a-router.config.yaml'), config);
    return commandIn(home, {}, bin);
  }
  const installed = () => join(folder, 'node_modules/.bin/a2a-router');

  test('gets /http, /agent-kit and /store with their types, and can declare a service', async () => {
    writeFileSync(join(folder, 'uses.ts'), USES_EVERY_EXPORT);
    await typeCheck(folder, 'uses.ts');
    expect(await sh(folder, process.execPath, 'uses.js')).toBe('entry function true\n');
  });

  test.each(EXAMPLES)(
    '%s compiles under strict tsc, and passes its own tests, with conformance among them',
    async (name) => {
      const example = join(folder, 'examples', name);
      const { compilerOptions } = JSON.parse(await sh(example, 'npx', 'tsc', '--showConfig'));
      expect([compilerOptions.strict, existsSync(join(example, 'dist'))]).toEqual([true, true]);
      await sh(example, 'npm', 'test', '--', '--reporter=json', '--outputFile=report.json');
      const { testResults } = JSON.parse(readFileSync(join(example, 'report.json'), 'utf8'));
      const results = testResults.flatMap(({ assertionResults }) => assertionResults);
      expect(results.filter(({ status }) => status !== 'passed')).toEqual([]);
      expect(results.map(({ title }) => title)).toContainEqual(expect.stringContaining('conforms'));
    },
  );

  test('the webhook in front of the coding agent is loaded by `use`, and passes `conform --config`', async () => {
    const workspace = tempFolder();
    await sh(workspace, 'git', 'init', '-q');
    const args = [join(folder, 'node_modules/a2a-router-coding-agent/toy-agent.mjs')];
    const backend = { use: 'a2a-router-coding-agent', command: process.execPath, args, workspace };
    const plugins = [{ use: 'a2a-router-webhook', agent: 'coder' }];
    const { run } = configured(JSON.stringify({ agents: { coder: { backend } }, plugins }), installed());
    const { status, stdout, stderr } = await run([
      'conform',
      '--config',
      'a2a-router.config.yaml',
      '--only',
      'entry',
      'send.completes',
    ]);
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toContain('plugins[0] ("webhook"), entry: 5 of 5 passed');
    expect(stdout).toContain('coder, JSONRPC: 1 of 1 passed');
  });

  test("the manual's word count is loaded by `use`, also by another copy of the router", async () => {
    const [yaml] = readdirSync(join(source, 'docs'), { recursive: true })
      .filter((name) => name.endsWith('.md'))
      .flatMap((name) => [
        ...readFileSync(join(source, 'docs', name), 'utf8').matchAll(/```yaml\n(.*?)```/gs),
      ])
      .flatMap(([, block]) => (block.includes('word-count') ? block : []));
    for (const bin of [installed(), undefined]) {
      const misspelled = configured(yaml.replace('maxWords', 'maxWord'), bin);
      expect((await misspelled.run(['start'])).stderr).toContain('maxWord: is not a known key');
      const { start, run } = configured(yaml.replace('9910', '0'), bin);
      const { client } = await start();
      expect(answerOf(await client.send('one two'))).toBe('2 words, 2 in all');
      await expect(client.send('word '.repeat(501))).rejects.toThrow('Use at most 500 words');
      await run(['stop']);
    }
  });
});
