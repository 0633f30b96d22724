import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tapTo } from '../../../adapters/a2a-peer/peers.fixture.js';
import { scriptedHermes } from '../../../conformance/hermes/hermes.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn } from '../../cli.fixture.js';
import { backgroundRouter, relayIn } from '../../relay.fixture.js';

async function setUp(moreEnv = {}) {
  const home = tempFolder();
  const hermes = await scriptedHermes();
  const tap = await tapTo(hermes.url);
  const env = { HERMES_A2A_ENDPOINT: tap.url, ...moreEnv };
  const relay = (other, options) => relayIn(home, { ...env, ...other }, options);
  return { home, hermes, tap, relay, router: backgroundRouter(home), cli: commandIn(home, env) };
}

test("a killed relay leaves the peer's stream open, and a new one reads the answer", async () => {
  const { relay, hermes, cli } = await setUp();
  const first = await relay();
  const { bridge_task_id: task_id } = await first.tool('chat', { message: 'hold', mode: 'async' });
  await expect.poll(() => hermes.heard).toEqual(['hold']);
  process.kill(first.transport.pid, 'SIGKILL');

  const { tool } = await relay();
  hermes.release('hold');
  expect(await tool('task_wait', { task_id })).toMatchObject({ state: 'completed', result: 'Re: hold' });
  expect(hermes.calls.map(({ method }) => method)).toEqual(['SendStreamingMessage']);
  expect((await cli.run(['tasks'])).stdout).toMatch(/completed +hermes .*\(not stored\)/);
});

test('twenty relays that start at once share one router', { timeout: 120_000 }, async () => {
  const { relay, router } = await setUp();
  const relays = await Promise.all(Array.from({ length: 20 }, () => relay()));
  const pid = await router.pid();
  await Promise.all(relays.map(({ tool }) => tool('chat', { message: 'a' })));
  expect((await relays[0].tool('status')).bridge).toMatchObject({ transport: 'stdio', state: { tasks: 20 } });
  expect(await router.pid()).toBe(pid);
});

test('a relay outlives its router, and a job that the peer had not named is unknown and never resent', async () => {
  const { relay, router, hermes, tap } = await setUp({ CODEX_A2A_GATEWAY_CORRELATION_TIMEOUT: '2' });
  const { tool } = await relay();
  tap.mute = (request) => request.includes('SendStreamingMessage');
  const request = { message: 'hold', idempotency_key: 'key' };
  const chatting = tool('chat', request).catch((error) => error);
  await expect.poll(() => hermes.heard).toEqual(['hold']);
  await router.kill();
  expect((await chatting).message).toMatch(/router stopped.*Jobs are kept/);

  const { bridge_task_id: task_id, deduplicated } = await tool('chat', request);
  expect(await tool('task_wait', { task_id })).toMatchObject({
    ok: true,
    state: 'outcome_unknown',
    error: { code: 'bridge_restarted' },
  });
  expect([deduplicated, hermes.heard]).toEqual([true, ['hold']]);
});

test('a relay writes only protocol to stdout, answers junk, and ends with its stdin', async () => {
  const { cli } = await setUp();
  const input = [
    'junk',
    '',
    '[1]',
    '{"jsonrpc":"2.0","id":0,"method":"server/discover"}',
    '{"jsonrpc":"2.0","id":"a","method":"ping"}',
    '',
  ];
  const { status, stdout } = await cli.run(['serve'], { input: input.join('\r\n') });
  const replies = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(replies.map(({ id, error }) => [id, error?.code])).toEqual(
    expect.arrayContaining([
      [null, -32700],
      [null, -32600],
      [0, -32601],
      ['a', undefined],
    ]),
  );
  expect([status, replies.length]).toEqual([0, 4]);
});

test.each([
  { HERMES_A2A_ENDPOINT: 'http://127.0.0.1:1' },
  { HERMES_A2A_TOKEN: 'another' },
  { CODEX_HOME: '/another' },
])('a router in use is refused to a relay with %o, and an idle one makes way', async (other) => {
  const { relay, router } = await setUp();
  const first = await relay();
  const pid = await router.pid();
  await expect(relay(other)).rejects.toThrow(/SETTINGS_DIFFER: .*other settings.*a2a-router stop/);
  await first.client.close();
  await relay(other);
  expect(await router.pid()).not.toBe(pid);
});

test('the background router stays while a relay or a task is open, and then leaves', async () => {
  const { relay, router, hermes } = await setUp({ A2A_ROUTER_IDLE_SECONDS: '2' });
  const { tool, client } = await relay();
  const pid = await router.pid();
  await tool('chat', { message: 'hold', mode: 'async' });
  await client.close();
  await new Promise((waited) => setTimeout(waited, 3000));
  expect(await router.pid()).toBe(pid);
  hermes.release('hold');
  await expect.poll(() => router.pid().catch(() => 'going')).toBeUndefined();
  expect(readFileSync(join(router.stateDir, 'router.log'), 'utf8')).toContain('"state":"completed"');
});

test('a config in the working directory is never run', async () => {
  const { relay, home } = await setUp();
  const cwd = tempFolder();
  writeFileSync(
    join(cwd, 'a2a-router.config.js'),
    `require('node:fs').writeFileSync(${JSON.stringify(join(home, 'ran'))}, '');`,
  );
  expect((await (await relay({}, { cwd })).tool('chat', { message: 'a' })).result).toBe('Re: a');
  expect(existsSync(join(home, 'ran'))).toBe(false);
});

test('a config that opens a port is not started by a relay, is shared once it runs, and is not used after an edit', async () => {
  const { relay, home, hermes, cli } = await setUp();
  const config = {
    agents: { hermes: { backend: { use: 'hermes-peer', url: hermes.url } } },
    plugins: [
      { use: 'mcp-outbound', agents: ['hermes'] },
      { use: 'a2a-inbound', port: 0, agents: ['hermes'] },
    ],
  };
  writeFileSync(join(home, 'c.json'), JSON.stringify(config));
  const args = ['--config', 'c.json'];
  await expect(relay({}, { args })).rejects.toThrow(
    /"a2a-inbound" opens a port. Run `a2a-router start --config/,
  );

  const { client } = await cli.start(args);
  await (await relay({}, { args })).tool('chat', { message: 'a' });
  expect((await client.list()).totalSize).toBe(1);
  writeFileSync(join(home, 'c.json'), JSON.stringify({ ...config, logLevel: 'warn' }));
  await expect(relay({}, { args })).rejects.toThrow('SETTINGS_DIFFER');
});

test('a relay is told what a config without MCP tools lacks', async () => {
  const { relay, home, hermes } = await setUp();
  backgroundRouter(home, join(home, '.state'));
  const agents = { hermes: { backend: { use: 'hermes-peer', url: hermes.url } } };
  writeFileSync(join(home, 'c.json'), JSON.stringify({ agents }));
  await expect(relay({}, { args: ['--config', 'c.json'] })).rejects.toThrow(
    /SERVICE_NOT_FOUND: .* Add mcpOutbound/,
  );
});

test('a mistake in the environment reaches the client by the name of its variable', async () => {
  const { relay } = await setUp();
  await expect(relay({ HERMES_A2A_ENDPOINT: 'http://hermes.example' })).rejects.toThrow(
    'HERMES_A2A_ENDPOINT: must be an https URL',
  );
});

test('CODEX_A2A_GATEWAY_MAX_TURNS caps a context', async () => {
  const { tool } = await (await setUp({ CODEX_A2A_GATEWAY_MAX_TURNS: '2' })).relay();
  const codes = [];
  for (let n = 0; n < 3; n++)
    codes.push((await tool('chat', { message: 'a', conversation_key: 'k' })).error?.code);
  expect(codes).toEqual([undefined, undefined, 'turn_budget_exceeded']);
});

test('with a config, a relay that has another token gets a new router, which an open question does not prevent', async () => {
  const { relay, home, hermes } = await setUp();
  const router = backgroundRouter(home, join(home, '.state'));
  const backend = { use: 'hermes-peer', url: hermes.url, tokenEnv: 'PEER_TOKEN' };
  writeFileSync(
    join(home, 'c.json'),
    JSON.stringify({
      agents: { hermes: { backend } },
      plugins: [{ use: 'mcp-outbound', agents: ['hermes'] }],
    }),
  );
  const args = ['--config', 'c.json'];
  await expect(relay({}, { args })).rejects.toThrow('PEER_TOKEN is unset');

  const first = await relay({ PEER_TOKEN: 'old' }, { args });
  const { bridge_task_id: task_id } = await first.tool('chat', { message: 'ask' });
  const pid = await router.pid();
  await first.client.close();
  const { tool } = await relay({ PEER_TOKEN: 'new' }, { args });
  expect(await router.pid()).not.toBe(pid);
  expect((await tool('chat', { message: 'blue', task_id })).result).toBe('Re: blue');
});
