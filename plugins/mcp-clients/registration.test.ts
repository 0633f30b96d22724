import {
  chmodSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { MAIN } from '../../cli/cli.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { CLIENTS } from './clients.js';
import { checkRegistration, register, registrationWith } from './registration.js';

const TOKEN = 'the-token-of-billing';

/** A client in a home of its own, whose config has this text. */
function setUp(name, text) {
  const home = tempFolder();
  for (const variable of ['CODEX_HOME', 'CLAUDE_CONFIG_DIR', 'GEMINI_CLI_HOME', 'XDG_CONFIG_HOME'])
    vi.stubEnv(variable, '');
  vi.stubEnv('HOME', home);
  vi.stubEnv('BILLING_TOKEN', TOKEN);
  const client = CLIENTS.find((one) => one.name === name);
  const [file] = client.files();
  mkdirSync(dirname(file), { recursive: true });
  if (text !== undefined) writeFileSync(file, text);
  const config = join(home, 'my "é" config.yaml');
  writeFileSync(config, '');
  const pinned = { CODEX_HOME: join(home, '.codex') };
  const relay = { launcher: [process.execPath, MAIN], config, pinned, secrets: [] };
  const read = () => readFileSync(file, 'utf8');
  return {
    home,
    file,
    relay,
    read,
    servers: () => registrationWith(client, relay).config.servers,
    check: () => checkRegistration(client, relay),
    register: () => register(registrationWith(client, relay), relay),
  };
}

/** Whether every line of `before` is in `after`, in its order. */
function keepsLines(before, after) {
  const lines = after.split('\n').values();
  return before.split('\n').every((line) => {
    for (let next = lines.next(); !next.done; next = lines.next()) if (next.value === line) return true;
    return false;
  });
}

const SAMPLES = {
  codex: `# mine\nratio = 1.0\nbig = 9007199254740993\nday = 2020-01-02\n\n[mcp_servers.other] # theirs\ncommand = 'node'\nargs = ['/x/cli/main.js', 'mcp']\n`,
  'claude-code': `{\n  "big": 9007199254740993,\n  "mcpServers": {\n    "other": { "command": "x" }\n  }\n}\n`,
  'gemini-cli': `// mine\n{\n\t"mcpServers": {\n\t\t"other": {"command": "x"} // theirs\n\t} /* end */\n}`,
  opencode: `{\n    // mine\n    "theme": "é", // why\n}\n`,
};

describe.each(Object.entries(SAMPLES))('%s', (name, sample) => {
  test.each([
    ['as it is', sample],
    ['saved on Windows', `\ufeff${sample.replaceAll('\n', '\r\n')}`],
  ])('keeps every line of its config %s, when the router is added and when it is updated', (_, text) => {
    const { register, read, check, relay } = setUp(name, text);
    expect(check()).toMatchObject({ warning: true, message: expect.stringContaining('does not list') });
    register();
    const added = read();
    relay.secrets.push('BILLING_TOKEN');
    relay.pinned.XDG_STATE_HOME = '/elsewhere';
    expect(check()).toMatchObject({
      ok: false,
      message: expect.stringMatching(/out of date.*init --register/),
    });
    register();

    expect(check()).toEqual({ id: expect.any(String), ok: true, message: expect.stringMatching(/\.a2a\.$/) });
    for (const after of [added, read()]) {
      expect(after).toSatisfy((edited) => keepsLines(text, edited));
      expect(new Set(after.match(/\r?\n/g))).toEqual(new Set(text.match(/\r?\n/g)));
    }
    expect(read()).not.toContain(TOKEN);
  });

  test.each([undefined, '', ' \n'])('starts from %j', (text) => {
    const { register, servers, file } = setUp(name, text);
    register();
    expect(Object.keys(servers())).toEqual(['a2a']);
    if (text === undefined) expect(statSync(file).mode & 0o777).toBe(0o600);
  });
});

test.each([
  ['codex', { env_vars: ['BILLING_TOKEN'] }],
  ['gemini-cli', { env: { BILLING_TOKEN: '${BILLING_TOKEN}' } }],
])('%s keeps secrets from a server, so a new one has to be named', (name, named) => {
  const { register, check, relay, servers } = setUp(name);
  register();
  relay.secrets.push('BILLING_TOKEN');
  expect(check()).toMatchObject({ ok: false, message: expect.stringContaining('not pass on BILLING_TOKEN') });
  register();
  expect(servers().a2a).toMatchObject(named);
});

test.each([
  `[mcp_servers.mine] # ours\ncommand = "env"\nargs = ["A=1", "a2a-router", "mcp"]\ntool_timeout_sec = 9 # short\nenv_vars = [\n  "OWN", # why\n]\nenv = { X = "y" }\n\n[tui]\nratio = 1.0\n`,
  `# ours\nmcp_servers.mine.command = "env"\nmcp_servers.mine.args = ["A=1", "a2a-router", "mcp"]\nmcp_servers.mine.tool_timeout_sec = 9 # short\nmcp_servers.mine.env_vars = ["OWN"] # why\nmcp_servers.mine.env.X = "y"\nratio = 1.0\n`,
])("an update keeps the user's name, wrapper, settings and comments in Codex's entry (%#)", (text) => {
  const { register, relay, servers, read } = setUp('codex', text);
  relay.secrets.push('BILLING_TOKEN');
  register();
  expect(servers()).toEqual({
    mine: {
      command: 'env',
      args: ['A=1', 'a2a-router', 'mcp', '--config', relay.config],
      tool_timeout_sec: 9,
      required: true,
      default_tools_approval_mode: 'approve',
      env_vars: ['OWN', 'BILLING_TOKEN'],
      env: { X: 'y', ...relay.pinned },
    },
  });
  expect(read()).toMatch(/# ours.*9 # short.*# why.*ratio = 1\.0/s);
});

test("an update follows a router that has moved, and keeps the user's additions to a JSON entry", () => {
  const entry = `"command": "/gone/node", "trust": true, // mine\n"args": ["--no-warnings", /* quiet */ "/gone/cli/main.js", "mcp", "-c", "/gone.yaml"]`;
  const { register, check, relay, servers, read } = setUp(
    'gemini-cli',
    `{"mcpServers": {"a2a": {\n${entry}\n}}}`,
  );
  expect(check().message).toMatch(/node is gone.*main.js is gone.*another config, \/gone.yaml/);
  register();
  expect(servers().a2a).toMatchObject({
    command: process.execPath,
    args: ['--no-warnings', MAIN, 'mcp', '--config', relay.config],
    trust: true,
  });
  expect(read()).toMatch(/\/\/ mine.*\/\* quiet \*\//s);
});

test("a secret's value that Gemini CLI has written into the entry is found, not shown, and taken out", () => {
  const { register, check, relay, file, read } = setUp('gemini-cli');
  relay.secrets.push('BILLING_TOKEN');
  register();
  const registered = read();
  writeFileSync(file, registered.replace('${BILLING_TOKEN}', TOKEN));
  expect(check()).toMatchObject({
    ok: false,
    message: expect.stringContaining('the value of BILLING_TOKEN'),
  });
  expect(check().message).not.toContain(TOKEN);
  register();
  expect(read()).toBe(registered);
});

test("OpenCode's entry goes into the file that it has", () => {
  const { file, register, check } = setUp('opencode', '// mine');
  renameSync(file, `${file}c`);
  register();
  expect(check().message).toBe(`${file}c lists the router as mcp.a2a.`);
});

test('links to a config stay links, and it keeps its mode', () => {
  const { home, file, register, relay } = setUp('gemini-cli');
  const [target, twin] = [join(home, 'dotfile'), join(home, 'twin')];
  symlinkSync(target, file);
  register();
  chmodSync(target, 0o664);
  relay.secrets.push('ONE');
  register();
  linkSync(target, twin);
  relay.secrets.push('TWO');
  register();
  expect([lstatSync(file).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o664]);
  expect(readFileSync(twin, 'utf8')).toMatch(/TWO.*ONE/s);
});

test.each([
  ['claude-code', '{\n// no comments here\n}', 'not valid JSON (line 2'],
  ['claude-code', '{"mcpServers": {', 'not valid JSON'],
  ['gemini-cli', '{"a": 1,}', 'not valid JSON'],
  ['gemini-cli', '[]', 'holds no object'],
  ['gemini-cli', 'null', 'holds no object'],
  ['gemini-cli', '{"mcpServers": []}', 'no table of servers'],
  ['gemini-cli', '{"mcpServers": {}, "mcpServers": {}}', 'cannot be added to'],
  ['gemini-cli', Buffer.from('\ufeff{}', 'utf16le'), 'not UTF-8'],
  ['opencode', '{"mcp": {"a2a": {"type": "remote", "url": "https://example.com"}}}', 'has another mcp.a2a'],
  [
    'opencode',
    `{"mcp": {"a2a": {"command": ["a2a-router", "mcp", "--config=${MAIN}"]}}}`,
    'has another mcp.a2a',
  ],
])('the config of %s is left alone if it is %j', (name, text, cause) => {
  const { register, file } = setUp(name, text);
  expect(register).toThrow(cause);
  expect(readFileSync(file)).toEqual(Buffer.from(text));
});

test('a read-only config is left alone, and so is one whose client would misread a path', () => {
  const { register, file, relay, read } = setUp('gemini-cli', '{}');
  chmodSync(file, 0o444);
  expect(register).toThrow(/read-only.*Edit it to say.*"mcpServers"/s);
  relay.config = '/home/$me/c.yaml';
  expect(register).toThrow('would see a variable');
  expect(read()).toBe('{}');
});
