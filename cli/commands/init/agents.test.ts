import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadFile } from '../../../config-schema/index.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn, inTerminal, PATH } from '../../cli.fixture.js';
import { choicesOf } from './choices.js';
import { configFor } from './init-config.js';

/** A folder for PATH with programs of these names. `init` only looks for them. */
function installed(...programs) {
  const bin = tempFolder();
  for (const program of programs) writeFileSync(join(bin, program), '', { mode: 0o755 });
  return bin;
}

async function configWith(programs, flags) {
  vi.stubEnv('PATH', installed(...programs));
  vi.stubEnv('CODEX_CLI_BIN', '');
  return configFor(await choicesOf({ workspace: tempFolder(), ...flags }, '/c.json')).config;
}

test.each([
  [[], {}, { 'a2a-inbound': ['codex'] }],
  [['codex', 'gemini'], {}, { 'a2a-inbound': ['codex'] }],
  [['claude'], {}, { 'a2a-inbound': ['claude'] }],
  [['claude-agent-acp', 'opencode'], {}, { 'a2a-inbound': ['claude', 'opencode'] }],
  [['claude'], { register: true }, { 'a2a-inbound': ['claude'], 'mcp-outbound': ['hermes'] }],
  [['codex', 'gemini'], { agent: ['all'] }, { 'a2a-inbound': ['codex', 'gemini'] }],
  [[], { agent: ['Claude-Code,codex', 'claude'], register: true }, { 'mcp-outbound': ['claude', 'codex'] }],
  [
    [],
    { agent: ['gemini'], register: true, port: 1, hermesUrl: 'https://hermes.example' },
    { 'a2a-inbound': ['gemini'], 'mcp-outbound': ['gemini', 'hermes'] },
  ],
])('with %j installed, %j gives %j', async (programs, flags, entries) => {
  const { agents, plugins } = await configWith(programs, flags);
  const listed = plugins.flatMap(({ use, agents: names }) => (names ? [[use, names]] : []));
  expect(Object.fromEntries(listed)).toEqual(entries);
  expect(Object.keys(agents)).toEqual([...new Set(Object.values(entries).flat())]);
});

test.each([
  [['gemni'], 'Did you mean "gemini"?'],
  [['all'], 'none is installed'],
  [['hermes'], 'Hermes is not served'],
])('--agent %j is refused', async (agent, cause) => {
  await expect(configWith([], { agent })).rejects.toThrow(cause);
});

test('in a terminal init offers the agents that it finds, and each client', async () => {
  const home = tempFolder();
  mkdirSync(join(home, 'shop'));
  const dialogue = [
    ['Which?', '2'],
    ['[codex gemini]', 'cursor'],
    ['[codex gemini]', 'gemini'],
    ['should Gemini CLI work in?', 'shop'],
    ['[y/N]', 'n'],
    ['config.toml? [y/N]', 'y'],
    ['settings.json? [y/N]', 'n'],
  ];
  const env = { HOME: home, PATH: `${installed('gemini')}:${PATH}` };
  expect((await inTerminal(['init'], dialogue, { env, cwd: home })).status).toBe(0);
  expect(readFileSync(join(home, '.config/a2a-router/a2a-router.config.ts'), 'utf8')).toContain(
    `gemini: { backend: geminiCli({ workspace: "${home}/shop", sandbox: "read-only" }), onLimit: "wait" }`,
  );
  expect(['.codex', '.gemini'].map((name) => existsSync(join(home, name)))).toEqual([true, false]);
});

test('init says what Claude Code lacks, registers only what is installed, and goes on past a broken config', async () => {
  const home = tempFolder();
  const env = { PATH: installed('claude', 'gemini'), ANTHROPIC_API_KEY: 'made-up-key', OTHER_KEY: 'other' };
  const { run } = commandIn(home, env);
  writeFileSync(join(home, '.claude.json'), '{');
  const { status, stderr } = await run([
    'init',
    '--agent',
    'claude',
    '--workspace',
    tempFolder(),
    '--register',
  ]);
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/npm install -g \S+claude-agent-acp.*not valid JSON/s),
  ]);
  expect(readdirSync(home).sort()).toEqual(['.claude.json', '.config', '.gemini']);
  const { env: passed } = JSON.parse(readFileSync(join(home, '.gemini/settings.json'), 'utf8')).mcpServers
    .a2a;
  expect([passed.ANTHROPIC_API_KEY, passed.OTHER_KEY]).toEqual(['${ANTHROPIC_API_KEY}', undefined]);

  const named = await run(['init', '--register', '--client', 'gemini', 'opencode', '--json']);
  expect(JSON.parse(named.stdout)).toMatchObject({
    registered: true,
    clients: [{ name: 'gemini-cli' }, { file: join(home, '.config/opencode/opencode.json') }],
  });
});

test.each([
  ['claude', 'claude-code'],
  ['Gemini CLI', 'gemini-cli'],
  ['open-code', 'opencode'],
])('use: %s is told the name %s', async (use, name) => {
  const file = join(tempFolder(), 'c.json');
  writeFileSync(file, JSON.stringify({ agents: { a: { backend: { use } } } }));
  await expect(loadFile(file)).rejects.toThrow(`Did you mean "${name}"?`);
});
