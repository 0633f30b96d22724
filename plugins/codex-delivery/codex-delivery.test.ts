import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mcpRouter } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { backgroundRouter, relayIn } from '../../cli/relay.fixture.js';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { codexDelivery } from './index.js';

const thread = { threadId: '01a2cdc2-3787-7931-94ad-bc7a38c24eef' };

/** The real Codex is asked to wake a thread that it does not have; the router's log counts the tries. */
async function setUp() {
  const rig = await offlineCodex();
  const hermes = await scriptedHermes();
  const configWith = (delaySeconds) => ({
    agents: { hermes: { backend: { use: 'hermes-peer', url: hermes.url } } },
    plugins: [
      { use: 'mcp-outbound', agents: ['hermes'] },
      { use: 'codex-delivery', bin: CODEX_BIN, env: rig.env, delaySeconds },
    ],
  });
  const configure = (delaySeconds) =>
    writeFileSync(join(rig.root, 'c.json'), JSON.stringify(configWith(delaySeconds)));
  configure(0);
  const router = backgroundRouter(rig.root, join(rig.root, '.state'));
  /** The relay's next call starts a router with this delay. */
  const crash = (delaySeconds) => (configure(delaySeconds), router.kill());
  const log = join(router.stateDir, 'router.log');
  const tries = () =>
    (existsSync(log) ? readFileSync(log, 'utf8') : '')
      .split('\n')
      .filter((line) => line.includes('could not wake'))
      .map((line) => JSON.parse(line).taskId.replaceAll('-', ''));
  return { ...(await relayIn(rig.root, {}, { args: ['--config', 'c.json'] })), crash, tries };
}

test('what cannot be delivered is listed in the next replies to that thread, until it is read', async () => {
  const { tool, tries } = await setUp();
  const { bridge_task_id } = await tool('chat', { message: 'ask', mode: 'async' }, thread);
  await expect.poll(tries).toHaveLength(1);
  expect((await tool('status', {}, thread)).unread).toEqual([
    { agent: 'hermes', bridge_task_id, state: 'input_required' },
  ]);
  expect((await tool('status', {}, { threadId: crypto.randomUUID() })).unread).toBeUndefined();
  expect((await tool('task_get', { task_id: bridge_task_id }, thread)).unread).toBeUndefined();

  await tool('chat', { message: 'blue', task_id: bridge_task_id, mode: 'async' }, thread);
  await expect.poll(tries).toHaveLength(2);
  expect((await tool('status', {}, thread)).unread).toMatchObject([{ state: 'completed' }]);
});

test('a wake that a crash came before is made after it, one that was made is not, and a served thread gets none', async () => {
  const { tool, tries, crash } = await setUp();
  const start = async (meta) =>
    (await tool('chat', { message: 'a', mode: 'async' }, meta)).bridge_task_id.slice('bt-'.length);
  await start({ ...thread, 'x-codex-turn-metadata': { a2a_router_chain: '{"hops":["codex@1"],"since":1}' } });
  const first = await start(thread);
  await expect.poll(tries).toEqual([first]);
  await crash(60);

  const second = await start(thread);
  await expect.poll(async () => (await tool('tasks_list', { status: 'completed' })).count).toBe(3);
  await crash(0);

  const third = await start(thread);
  await expect.poll(tries).toEqual(expect.arrayContaining([second, third]));
  expect(tries().toSorted()).toEqual([first, second, third].toSorted());
});

test("a caller over HTTP cannot have a thread of the router's machine woken", async () => {
  const plugin = codexDelivery({ bin: 'no-such-codex', delaySeconds: 0 });
  const { tool, logLines } = await mcpRouter({ plugins: [plugin] });
  await tool('chat', { message: 'a', mode: 'async' }, thread);
  await expect.poll(async () => (await tool('status', {}, thread)).unread).toHaveLength(1);
  await tool('chat', { message: 'b' });
  expect(logLines.join()).not.toContain('wake');
});
