import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { commandIn } from '../cli/cli.fixture.js';
import { offlineCodex } from '../conformance/codex/codex.fixture.js';
import { answerOf, tempFolder } from '../core/router.fixture.js';
import { loadFile } from './index.js';
import { configJsonSchema } from './json-schema.js';

function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'object' && !Buffer.isBuffer(content)
        ? JSON.stringify(content, null, '\t')
        : content,
    );
  }
  return folder;
}

const PARROT = `import { defineFactory, Type } from 'a2a-router';
export default defineFactory(Type.Object({ word: Type.String() }), ({ word }) => ({
  name: 'parrot',
  *run() { yield { artifact: { artifactId: 'reply', parts: [{ text: word }] } }; },
}));`;

const parrotSaying = (word, use = './parrot.ts') => ({
  agents: { bird: { backend: { use, word } } },
  plugins: [{ use: 'a2a-inbound', port: 0, agents: ['bird'] }],
});

const TYPESCRIPT = `import { defineConfig } from 'a2a-router';
import { a2aInbound, codexAppServer } from 'a2a-router/adapters';
const port: number = 0;
export default defineConfig({
  agents: { codex: { backend: codexAppServer({ workspace: '../workspace', sandbox: 'workspace-write' }) } },
  plugins: [a2aInbound({ port, agents: ['codex'] })],
});`;

const YAML = `agents:
  codex:
    backend: { use: codex-app-server, workspace: ../workspace, sandbox: workspace-write }
plugins:
  - use: a2a-inbound # a comment
    port: 0
    agents: [codex]
`;

const JSON_TEXT = JSON.stringify(
  {
    $schema: './config.schema.json',
    agents: {
      codex: { backend: { use: 'codex-app-server', workspace: '../workspace', sandbox: 'workspace-write' } },
    },
    plugins: [{ use: 'a2a-inbound', port: 0, agents: ['codex'] }],
  },
  null,
  '\t',
);

const fromWindows = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

test.each([
  ['a.ts', TYPESCRIPT],
  ['a.mjs', TYPESCRIPT.replace(': number', '')],
  ['a.yaml', YAML],
  ['a.json', JSON_TEXT],
])('%s serves Codex, with paths from its own folder and no install beside it', async (name, text) => {
  const rig = await offlineCodex();
  write(rig.root, { [`settings/${name}`]: text });
  const { client } = await commandIn(rig.root, rig.env).start(['--config', `settings/${name}`]);
  await client.send('$ touch written');
  expect(existsSync(join(rig.workspace, 'written'))).toBe(true);
  expect(existsSync(join(rig.root, 'settings/.state/tasks.sqlite3'))).toBe(true);
});

test.each([
  ['saved on Windows.ts', fromWindows(TYPESCRIPT)],
  ['saved on Windows.yml', fromWindows(YAML)],
  ['saved on Windows.json', fromWindows(JSON_TEXT)],
])('%s is read', async (name, text) => {
  const { config } = await loadFile(join(write(tempFolder(), { [name]: text }), name));
  expect([config.agents.codex.backend.name, config.plugins[0].exposes]).toEqual([
    'codex-app-server',
    ['codex'],
  ]);
});

test('a config loads only the exports that it imports', async () => {
  const spy = `import { Session } from 'node:inspector';
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
session.post('Debugger.enable');`;
  const home = write(tempFolder(), { 'c.ts': `import 'a2a-router/plugins';\n${spy}` });
  const { stdout } = await commandIn(home).run(['start', '--config', 'c.ts']);
  expect(stdout).toContain('dist/plugins/index.js');
  expect(stdout).not.toContain('dist/adapters/index.js');
});

test('use loads a package from beside the config', async () => {
  const home = write(tempFolder(), {
    'a2a-router.config.json': parrotSaying('hello', 'parrot'),
    'node_modules/parrot/package.json': { name: 'parrot', type: 'module', exports: './index.js' },
    'node_modules/parrot/index.js': PARROT,
  });
  expect(answerOf(await (await commandIn(home).start()).client.send('a'))).toBe('hello');
});

test('start takes --config, else the working directory, else the config folder', async () => {
  const home = write(tempFolder(), {
    'parrot.ts': PARROT,
    'named.json': parrotSaying('named'),
    'project/a2a-router.config.json': parrotSaying('project', '../parrot.ts'),
    '.config/a2a-router/a2a-router.config.json': parrotSaying('user', '../../parrot.ts'),
  });
  const wordOf = async (args, cwd) =>
    answerOf(await (await commandIn(home).start(args, { cwd })).client.send('a'));
  const project = join(home, 'project');
  expect(await wordOf(['--config', '../named.json'], project)).toBe('named');
  expect(await wordOf([], project)).toBe('project');
  expect(await wordOf([], home)).toBe('user');
});

test('no code in the working directory runs when the environment or --config gives the settings', async () => {
  const rig = await offlineCodex();
  const trap = `require('node:fs').writeFileSync(${JSON.stringify(join(rig.root, 'ran'))}, '');`;
  write(rig.workspace, { 'a2a-router.config.js': trap, '.config/config.cjs': trap });
  write(rig.root, { 'parrot.ts': PARROT, 'named.json': parrotSaying('named') });
  const { start } = commandIn(rig.root, { ...rig.env, CODEX_WORKSPACE_ROOT: '.', CODEX_A2A_PORT: '0' });
  await start([], { cwd: rig.workspace });
  await start(['--config', '../named.json'], { cwd: rig.workspace });
  expect(existsSync(join(rig.root, 'ran'))).toBe(false);
});

test('A2A_ROUTER_STATE_DIR overrides stateDir, and stop finds a router whose config has since been broken', async () => {
  const home = write(tempFolder(), {
    'parrot.ts': PARROT,
    'a2a-router.config.json': { ...parrotSaying('a'), stateDir: 'mine' },
  });
  const { start, run } = commandIn(home);
  expect((await start([], { env: { A2A_ROUTER_STATE_DIR: 'other' } })).stdout).toContain(join(home, 'other'));
  const router = await start();
  write(home, { 'a2a-router.config.json': { stateDir: 'mine', agnets: {} } });
  expect(JSON.parse((await run(['stop', '--json'])).stdout)).toEqual({
    stopped: [{ pid: router.child.pid, stateDir: join(home, 'mine') }],
  });
});

describe('a mistake names the file, the key path and the fix', () => {
  const codex = (options) => ({
    agents: { codex: { backend: { use: 'codex-app-server', workspace: '.', ...options } } },
  });
  test.each([
    ['c.json', { ...codex(), stateDri: 'x' }, 'stateDri: is not a known key. Did you mean "stateDir"?'],
    [
      'c.json',
      codex({ sandbx: 'x' }),
      'agents.codex.backend.sandbx: is not a known key. Did you mean "sandbox"?',
    ],
    [
      'c.json',
      codex({ sandbox: 'none' }),
      'agents.codex.backend.sandbox: must be one of: read-only, workspace-write',
    ],
    ['c.json', codex({ workspace: undefined }), 'agents.codex.backend.workspace: is required.'],
    [
      'c.json',
      codex({ use: 'codex-appserver' }),
      'agents.codex.backend.use: "codex-appserver" is neither built in nor installed beside the config. Did you mean "codex-app-server"?',
    ],
    ['c.json', codex({ use: './none.ts' }), 'agents.codex.backend.use: "./none.ts" was not found.'],
    ['c.json', parrotSaying(5), 'agents.bird.backend.word: must be of type string.'],
    [
      'c.json',
      { ...codex(), plugins: [{ use: 'a2a-inbound', agents: ['codex'], token: 'x' }] },
      'plugins[0].token: is not a known key. Use one of: agents, port',
    ],
    [
      'c.json',
      { ...codex(), plugins: [codex().agents.codex.backend] },
      'plugins[0]: "codex-app-server" is a backend. Move it',
    ],
    [
      'c.yaml',
      'agents:\n  codex:\n    backend: codex-app-server\n',
      'agents.codex.backend: is not a backend. Give',
    ],
    [
      'c.yaml',
      'agents:\n  codex:\n    concurency: 2\n    backend: {}\n',
      'agents.codex.concurency: is not a known key. Did you mean "concurrency"?',
    ],
    [
      'c.ts',
      TYPESCRIPT.replace('port,', 'prot: 1,'),
      'plugins[0].prot: is not a known key. Did you mean "port"?',
    ],
    ['c.ts', TYPESCRIPT.replace('export default', 'export const config ='), 'It has no default export.'],
    ['c.json', '{ "agents": {}, "agents": {} }', 'duplicated mapping key'],
    ['c.yaml', '# nothing yet\n', 'It is empty.'],
    ['c.yaml', Buffer.from(`\uFEFF${YAML}`, 'utf16le'), 'It is not UTF-8 text. Save it as UTF-8.'],
    ['c.toml', '', 'Name it with one of: .ts'],
  ])('%s %#', async (name, content, complaint) => {
    const file = join(write(tempFolder(), { [name]: content, 'parrot.ts': PARROT }), name);
    const error = await loadFile(file).catch((thrown) => thrown);
    expect(String(error)).toContain(`${file}: ${complaint}`);
    expect(String(error)).not.toMatch(/\n +at /);
    expect(error.name).toBe('ConfigError');
  });

  test.each([
    ['c.json', codex({ workspace: '../shpo' }), 'agents.codex.backend.workspace: "../shpo" is not a folder.'],
    [
      'c.json',
      codex({ workspace: 'c.json/x' }),
      'agents.codex.backend.workspace: "c.json/x" is not a folder.',
    ],
    [
      'c.json',
      { ...codex(), plugins: [{ use: 'a2a-inbound', agents: ['codx'] }] },
      'plugins[0].agents[0]: "codx" is not an agent. Did you mean "codex"?',
    ],
    ['c.ts', 'export default {', 'ParseError'],
  ])('start prints that of %s %#', async (name, content, complaint) => {
    const home = write(tempFolder(), { [name]: content, 'parrot.ts': PARROT });
    const { status, stderr } = await commandIn(home).run(['start', '--config', name]);
    expect(stderr).toContain(`${join(home, name)}: ${complaint}`);
    expect(stderr).not.toMatch(/\n +at /);
    expect(status).toBe(2);
  });

  test('broken JSON is pointed out', async () => {
    const home = write(tempFolder(), { 'c.json': '{ "agents": {}, }' });
    const { status, stderr } = await commandIn(home).run(['start', '--config', 'c.json']);
    expect(stderr).toContain(`${join(home, 'c.json')}: `);
    expect(stderr).toMatch(/Expected double-quoted property name .*position 16/);
    expect(stderr).not.toMatch(/\n +at /);
    expect(status).toBe(2);
  });

  test('two configs in one folder are ambiguous', async () => {
    const home = write(tempFolder(), { 'a2a-router.config.ts': TYPESCRIPT, 'a2a-router.config.yaml': YAML });
    expect((await commandIn(home).run(['start'])).stderr).toMatch(/config.ts: .*config.yaml is here too/);
  });
});

describe('a file of the router in a workspace that Codex may write refuses the start', () => {
  const plugin = "export default () => ({ name: 'local' });";
  const importing = (path) =>
    `import local from '${path}';\n${TYPESCRIPT.replace('plugins: [', 'plugins: [local(), ')}`;
  test.each([
    ['config', 'workspace/c.ts', { 'workspace/c.ts': TYPESCRIPT }],
    [
      'plugin',
      'settings/c.yaml',
      { 'settings/c.yaml': `${YAML}  - use: ../workspace/p.ts\n`, 'workspace/p.ts': plugin },
    ],
    [
      'plugin',
      'settings/c.ts',
      { 'settings/c.ts': importing('../workspace/p.ts'), 'workspace/p.ts': plugin },
    ],
    [
      'plugin',
      'settings/c.ts',
      {
        'settings/c.ts': importing('./p.mjs'),
        'settings/p.mjs': "export { default } from '../workspace/deep.mjs';",
        'workspace/deep.mjs': plugin,
      },
    ],
  ])('the %s of %s %#', async (what, config, files) => {
    const rig = await offlineCodex();
    write(rig.root, files);
    const { stderr } = await commandIn(rig.root, rig.env).run(['start', '--config', config]);
    expect(stderr).toMatch(
      new RegExp(`^WITHIN_AGENT_REACH: The router's ${what} \\(${rig.workspace}/.*Move it out`),
    );
  });
});

test('the JSON Schema for editors is current (update it with `npx vitest run config-schema -u`)', async () => {
  await expect(`${JSON.stringify(await configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    './config.schema.json',
  );
});
