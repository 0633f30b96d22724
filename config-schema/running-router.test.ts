import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { processes } from '../adapters/kits/agent/index.js';
import { backgroundRouter, relayIn } from '../cli/relay.fixture.js';
import { commandIn } from '../cli/cli.fixture.js';
import { scriptedHermes } from '../conformance/hermes/hermes.fixture.js';
import { tempFolder } from '../core/router.fixture.js';
import { loadFile } from './index.js';

const TOKEN = { BILLING_TOKEN: 'the-token-of-billing' };
const ARGS = ['--config', 'c.json'];

/** A config with one peer that needs no token, and one that does. */
async function setUp() {
  const home = tempFolder();
  const [hermes, billing] = [await scriptedHermes(), await scriptedHermes({ token: TOKEN.BILLING_TOKEN })];
  const config = {
    agents: {
      hermes: { backend: { use: 'hermes-peer', url: hermes.url } },
      billing: { backend: { use: 'hermes-peer', url: billing.url, tokenEnv: 'BILLING_TOKEN' } },
    },
    plugins: [{ use: 'mcp-outbound', agents: ['hermes', 'billing'] }],
  };
  const write = (more) => writeFileSync(join(home, 'c.json'), JSON.stringify({ ...config, ...more }));
  write();
  const cli = commandIn(home, TOKEN);
  return {
    write,
    cli,
    router: backgroundRouter(home, join(home, '.state')),
    relay: (agent, env = {}) => relayIn(home, env, { args: ARGS, agent }),
    failures: async () =>
      JSON.parse((await cli.run(['doctor', '--json', ...ARGS])).stdout).checks.filter(({ ok }) => !ok),
  };
}

const chat = ({ tool }, message = 'a') => tool('chat', { message });

test("a client that does not pass on a peer's token loses that peer alone, and no other client its tools", async () => {
  const { relay, failures } = await setUp();
  const without = await relay('billing');
  expect((await chat(without)).error).toEqual({
    code: 'agent_unavailable',
    message: expect.stringMatching(/BILLING_TOKEN is unset.*init --register/),
  });
  const withToken = await relay('hermes', TOKEN);
  expect((await chat(withToken)).result).toBe('Re: a');
  expect(await failures()).toMatchObject([{ message: expect.stringContaining('could not start billing') }]);

  await Promise.all([without.client.close(), withToken.client.close()]);
  expect((await chat(await relay('billing', TOKEN))).result).toBe('Re: a');
  expect((await chat(await relay('billing'))).result).toBe('Re: a');
});

test('no router starts without the token of a peer that has an open job', async () => {
  const { relay, router } = await setUp();
  const first = await relay('billing', TOKEN);
  const { bridge_task_id: task_id } = await chat(first, 'ask');
  await router.kill();
  await expect(relay('hermes')).rejects.toThrow('BILLING_TOKEN is unset');
  expect((await first.tool('chat', { message: 'blue', task_id })).result).toBe('Re: blue');
});

test('within an agent that a router runs, a relay has no tools and starts no router', async () => {
  const { cli, router } = await setUp();
  const input = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n';
  const { stdout } = await cli.run(['mcp', ...ARGS], { input, env: { [processes.TAG_VARIABLE]: 'tag' } });
  expect([JSON.parse(stdout).result, await router.pid()]).toEqual([{ tools: [] }, undefined]);
});

test('doctor finds a router that runs an older config, also on another state folder, and its fix works', async () => {
  const { relay, write, failures, cli } = await setUp();
  await relay('hermes', TOKEN);
  expect(await failures()).toEqual([]);
  write({ stateDir: 'moved' });
  expect(await failures()).toMatchObject([
    { id: 'router_settings', message: expect.stringMatching(/an older config.*a2a-router stop --config/) },
  ]);
  await cli.run(['stop', ...ARGS]);
  expect(await failures()).toEqual([]);
});

test('doctor finds an entry that exposes no such agent', async () => {
  const file = join(tempFolder(), 'c.mjs');
  const agents = "{ billing: { backend: { name: 'mine', *run() {} } } }";
  writeFileSync(
    file,
    `export default { agents: ${agents}, plugins: [{ name: 'hook', exposes: ['biling'] }] };`,
  );
  expect((await (await loadFile(file)).diagnose()).filter(({ ok }) => !ok)).toMatchObject([
    {
      path: 'plugins[0]',
      message: '"hook" exposes "biling", which is not an agent. Did you mean "billing"?',
    },
  ]);
});
