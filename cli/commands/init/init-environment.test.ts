import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, tempFolder } from '../../../core/router.fixture.js';
import { commandIn, freePortPair } from '../../cli.fixture.js';

const VARIABLES = {
  CODEX_WORKSPACE_ROOT: 'shop',
  A2A_ROUTER_SANDBOX: 'workspace-write',
  A2A_ROUTER_STATE_DIR: 'kept',
  A2A_ROUTER_LOG_LEVEL: 'warn',
  CODEX_CLI_BIN: 'bin/codex',
  CODEX_BRIDGE_CLI_FALLBACK: 'true',
  CODEX_A2A_GATEWAY_APPROVAL_POLICY: 'on-request',
  CODEX_A2A_GATEWAY_MAX_CONCURRENCY: '2',
  CODEX_A2A_GATEWAY_CODEX_TIMEOUT: '600',
  CODEX_A2A_GATEWAY_ALLOWED_MODELS: 'a, b',
  CODEX_A2A_GATEWAY_AUTO_WAIT: '7',
  CODEX_A2A_GATEWAY_MAX_TURNS: '9',
  CODEX_A2A_HOST: 'localhost',
  CODEX_A2A_PORT: '9955',
  CODEX_A2A_AGENT_NAME: 'Shop: "ours"',
  CODEX_A2A_BEARER_TOKEN: 'the-token-of-this-test',
  HERMES_A2A_ENDPOINT: 'http://127.0.0.1:9956',
};

async function initIn(name, env = VARIABLES, flags = []) {
  const home = tempFolder();
  mkdirSync(join(home, 'shop'));
  const result = await commandIn(home, env).run(['init', '--config', name, '--direction', 'both', ...flags]);
  const file = join(home, name);
  return { ...result, home, text: existsSync(file) ? readFileSync(file, 'utf8') : undefined };
}

test('init writes down the settings of the environment, and no token', async () => {
  const { home, text, stdout } = await initIn('c.json');
  const place = { workspace: join(home, 'shop'), sandbox: 'workspace-write', bin: join(home, 'bin/codex') };
  expect(JSON.parse(text)).toEqual({
    stateDir: join(home, 'kept'),
    logLevel: 'warn',
    agents: {
      codex: {
        onLimit: 'wait',
        backend: { use: 'codex-app-server', ...place, approvalPolicy: 'on-request' },
        fallback: { use: 'codex-cli', ...place },
        concurrency: 2,
        deadlineSeconds: 600,
      },
      hermes: { backend: { use: 'hermes-peer', url: 'http://127.0.0.1:9956' }, concurrency: 2 },
    },
    plugins: [
      {
        use: 'a2a-inbound',
        agents: ['codex'],
        host: 'localhost',
        port: 9955,
        cards: { codex: { name: 'Shop: "ours"' } },
      },
      { use: 'execution-preferences', allowedModels: ['a', 'b'] },
      { use: 'mcp-outbound', agents: ['hermes'], autoWaitSeconds: 7 },
      { use: 'loop-guard', maxTurns: 9 },
      { use: 'codex-delivery', bin: place.bin },
    ],
  });
  expect(stdout).toMatch(/It has the values of .*CODEX_A2A_PORT/);
});

test.each(['c.ts', 'c.yaml'])('%s holds them too, and a flag comes before a variable', async (name) => {
  const { status, text } = await initIn(name, VARIABLES, ['--port', '9957']);
  expect([status, text]).toEqual([0, expect.stringMatching(/fallback: .*port: 9957.*maxTurns: 9/s)]);
});

test.each([
  ['CODEX_A2A_PORT', 'many'],
  ['CODEX_A2A_GATEWAY_AUTO_WAIT', 'long'],
])('a mistake in %s is told by that name, and no config is left', async (name, value) => {
  expect(await initIn('c.ts', { ...VARIABLES, [name]: value })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`environment: ${name}: must be`),
    text: undefined,
  });
});

test('after init, start serves on CODEX_A2A_PORT, also from a shell without it', async () => {
  const [rig, port] = [await offlineCodex(), await freePortPair()];
  const { run, start } = commandIn(rig.root, rig.env);
  await run(['init', '--workspace', 'workspace'], { env: { CODEX_A2A_PORT: String(port) } });
  const { url, client } = await start();
  expect([url, answerOf(await client.send('hello'))]).toEqual([`http://127.0.0.1:${port}`, 'hello']);
});
