import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { rawPeer } from '../../../adapters/a2a-peer/peers.fixture.js';
import { serveOn } from '../../../adapters/codex/app-server/codex.fixture.js';
import { offlineCodex, processesOf } from '../../../conformance/codex/codex.fixture.js';
import { scriptedHermes } from '../../../conformance/hermes/hermes.fixture.js';
import { answerOf, tempFolder } from '../../../core/router.fixture.js';
import { commandFor, commandIn, freePortPair, inTerminal } from '../../cli.fixture.js';
import { backgroundRouter, toolCaller } from '../../relay.fixture.js';

const CONFIG = '.config/a2a-router/a2a-router.config.ts';
const failuresIn = ({ stdout }) => JSON.parse(stdout).checks.filter(({ ok }) => !ok);

test('init, doctor, smoke and start serve Codex from an empty home, and doctor changes nothing and calls no model', async () => {
  const rig = await offlineCodex();
  const { run, start } = commandIn(rig.root, rig.env);
  const flags = [
    '--workspace',
    'workspace',
    '--sandbox',
    'workspace-write',
    '--port',
    String(await freePortPair()),
  ];
  expect(await run(['init', ...flags])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(join(rig.root, CONFIG)),
  });
  expect(await run(['doctor'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('sandbox is workspace-write'),
  });
  expect([existsSync(join(rig.root, '.local')), rig.model.requests, processesOf(rig)]).toEqual([
    false,
    [],
    [],
  ]);

  expect(await run(['smoke', 'hello'])).toMatchObject({ status: 0, stdout: 'hello\n' });
  await start();
  expect(JSON.parse((await run(['doctor', '--mode', 'inbound', '--json'])).stdout)).toMatchObject({
    ok: true,
    checks: expect.arrayContaining(
      ['workspace_exists', 'codex_executable_found', 'gateway_health', 'agent_card'].map((id) =>
        expect.objectContaining({ id }),
      ),
    ),
  });
  await run(['smoke', 'one', '--conversation-key', 'k']);
  expect((await run(['smoke', 'two', '--conversation-key', 'k'])).stdout).toBe('one | two\n');
});

test("init --register adds to Codex's config once, and the real Codex then delegates", async () => {
  const [rig, hermes] = [await offlineCodex({ script: toolCaller }), await scriptedHermes()];
  const { run } = commandIn(rig.root, rig.env);
  const file = join(rig.home, 'config.toml');
  const before = readFileSync(file, 'utf8');
  const printed = await run(['init', '--direction', 'outbound', '--hermes-url', hermes.url]);
  expect([printed.stdout, readFileSync(file, 'utf8')]).toEqual([
    expect.stringContaining('[mcp_servers.a2a]'),
    before,
  ]);
  expect((await run(['doctor'])).stdout).toMatch(/^note .*init --register/m);

  await run(['init', '--register']);
  const after = readFileSync(file, 'utf8');
  expect((await run(['init', '--register'])).stdout).toContain('has the router');
  expect([after.startsWith(before), readFileSync(file, 'utf8')]).toEqual([true, after]);
  expect(await run(['doctor'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^ok .*mcp_servers.a2a\.$/m),
  });

  backgroundRouter(rig.root, join(rig.root, '.local/state/a2a-router/main'));
  const { send } = await serveOn(rig);
  expect(JSON.parse(answerOf(await send('hermes_chat {"message":"hello"}')))).toMatchObject({
    state: 'completed',
  });

  writeFileSync(file, after.replace(CONFIG, 'gone.ts'));
  expect(failuresIn(await run(['doctor', '--json']))).toMatchObject([
    { message: expect.stringContaining('with another config') },
  ]);
  writeFileSync(file, Buffer.from(`# café\n${after}`, 'latin1'));
  expect(failuresIn(await run(['doctor', '--json']))).toMatchObject([
    { message: expect.stringContaining('not UTF-8') },
  ]);
  writeFileSync(file, after.replace(/^default_tools.*/m, ''));
  expect(failuresIn(await run(['doctor', '--json']))).toMatchObject([
    { message: expect.stringContaining('lacks default_tools_approval_mode') },
  ]);
});

describe('init', () => {
  test('asks in a terminal, and again after a wrong answer', async () => {
    const home = tempFolder();
    mkdirSync(join(home, 'my "shop"'));
    const dialogue = [
      ['Which?', 'x'],
      ['Which?', '3'],
      ['folder', 'none'],
      ['folder should', `'~/my "shop"'`],
      ['[y/N]', 'y'],
      ['[y/N]', 'Y'],
    ];
    expect((await inTerminal(['init'], dialogue, { env: { HOME: home }, cwd: home })).status).toBe(0);
    expect(readFileSync(join(home, CONFIG), 'utf8')).toContain(
      `workspace: ${JSON.stringify(join(home, 'my "shop"'))}, sandbox: "workspace-write"`,
    );
    expect(readFileSync(join(home, '.codex/config.toml'), 'utf8')).toContain(
      'default_tools_approval_mode = "approve"',
    );
  });

  test.each(['c.json', 'c.yaml', 'c.mjs'])('writes %s in its own spelling', async (name) => {
    const home = tempFolder();
    const { stdout } = await commandIn(home).run([
      'init',
      '--config',
      name,
      '--direction',
      'both',
      '--workspace',
      tempFolder(),
      '--json',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ config: join(home, name), written: true, registered: false });
  });

  test.each([
    [[], 'Give --direction'],
    [['--direction', 'inbound'], 'Give --workspace'],
    [['--workspace', 'none'], 'is not a folder'],
    [['--workspace', '.'], 'where Codex could rewrite it'],
    [['--direction', 'outbound', '--hermes-url', 'localhost:9900'], 'url: must be'],
  ])('with %j writes no config', async (flags, cause) => {
    const home = tempFolder();
    expect(await commandIn(home).run(['init', ...flags])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(cause),
    });
    expect(existsSync(join(home, CONFIG))).toBe(false);
  });

  test.each([
    ['[mcp_servers.a2a]\ncommand = "mine"\n', 'has another mcp_servers.a2a'],
    ['mcp_servers = { mine = { command = "mine" } }\n', 'cannot be added to'],
    ['model = \n', 'is not valid TOML'],
  ])("overwrites neither a config nor Codex's %j", async (toml, cause) => {
    const home = tempFolder();
    const { run } = commandIn(home, { CODEX_HOME: home });
    writeFileSync(join(home, 'config.toml'), toml);
    expect(await run(['init', '--register'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(cause),
    });
    const config = readFileSync(join(home, CONFIG), 'utf8');
    expect((await run(['init', '--workspace', tempFolder()])).stderr).toContain('was left as it is');
    expect([CONFIG, 'config.toml'].map((name) => readFileSync(join(home, name), 'utf8'))).toEqual([
      config,
      toml,
    ]);
  });
});

describe('doctor', () => {
  test.each([
    [{ CODEX_WORKSPACE_ROOT: '/no/such/folder' }, {}, 'workspace_exists', 'Give the folder'],
    [{ CODEX_CLI_BIN: 'no-codex' }, {}, 'codex_executable_found', 'npm install -g @openai/codex'],
    [{}, { requiresLogin: true }, 'codex_account', 'codex login'],
    [
      { A2A_ROUTER_SANDBOX: 'workspace-write', A2A_ROUTER_STATE_DIR: 'workspace/s' },
      {},
      'codex_sandbox',
      'Set stateDir',
    ],
    [{ CODEX_A2A_PUBLIC_URL: 'https://agents.example.com' }, {}, 'config', 'needs a token'],
    [{ CODEX_A2A_PORT: 'many' }, {}, 'config', 'CODEX_A2A_PORT'],
  ])('with %j and %j gives the fix for %s', async (env, options, id, fix) => {
    const result = await commandFor(await offlineCodex(options), env).run(['doctor', '--json']);
    expect([result.status, failuresIn(result)]).toMatchObject([
      1,
      [{ id, message: expect.stringContaining(fix) }],
    ]);
  });

  test('names the variable of a token that the peer wants', async () => {
    const { url } = await scriptedHermes({ token: 'the-token-of-hermes' });
    const doctor = (env) => commandIn(tempFolder(), { HERMES_A2A_ENDPOINT: url, ...env }).run(['doctor']);
    expect(await doctor()).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('Set HERMES_A2A_TOKEN'),
    });
    expect((await doctor({ HERMES_A2A_TOKEN: 'the-token-of-hermes' })).status).toBe(0);
  });

  test('names a port that is taken and a peer that is away, each in its own mode', async () => {
    const [rig, other] = [await offlineCodex(), await rawPeer(() => {})];
    const env = {
      CODEX_A2A_PORT: new URL(other.url).port,
      HERMES_A2A_ENDPOINT: `http://127.0.0.1:${await freePortPair()}`,
    };
    const codesIn = async (mode) =>
      failuresIn(await commandFor(rig, env).run(['doctor', '--json', '--mode', mode])).map(
        ({ code }) => code,
      );
    expect([await codesIn('inbound'), await codesIn('outbound'), await codesIn('both')]).toEqual([
      ['PORT_IN_USE'],
      ['A2A_UNREACHABLE'],
      ['PORT_IN_USE', 'A2A_UNREACHABLE'],
    ]);
  });
});

test('with no config smoke asks Hermes, any number of times, and its status tells how that went', async () => {
  const [home, hermes] = [tempFolder(), await scriptedHermes()];
  const smoke = async (url, ...args) =>
    (await commandIn(home, { HERMES_A2A_ENDPOINT: url }).run(['smoke', ...args])).status;
  expect(await Promise.all([1, 2, 3, 4, 5, 6].map(() => smoke(hermes.url)))).toEqual([0, 0, 0, 0, 0, 0]);
  expect([
    await smoke(`http://127.0.0.1:${await freePortPair()}`),
    await smoke(hermes.url, '--agent', 'nobody'),
  ]).toEqual([1, 2]);
  expect(readdirSync(join(home, '.local/state/a2a-router'))).toEqual(['registry']);
});
