import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../../adapters/a2a-inbound/inbound.fixture.js';
import { stockPeer } from '../../../adapters/a2a-peer/peers.fixture.js';
import { serveOn } from '../../../adapters/codex/app-server/codex.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { scriptedHermes } from '../../../conformance/hermes/hermes.fixture.js';
import { callAsHermes } from '../../../conformance/index.js';
import { answerOf } from '../../../core/router.fixture.js';
import { commandFor } from '../../cli.fixture.js';
import { backgroundRouter, registration, relayIn, toolCaller } from '../../relay.fixture.js';

/** The real Codex with `a2a-router mcp` registered, on the default router or on `config`. */
async function codexWithRelay(env, { config, script = toolCaller } = {}) {
  const rig = await offlineCodex({ script });
  const file = join(rig.root, 'c.json');
  if (config) writeFileSync(file, JSON.stringify(config(rig)));
  const pinned = { CODEX_HOME: rig.home, CODEX_CLI_BIN: CODEX_BIN, ...env };
  await rig.writeHome({ settings: registration(pinned, config ? ['--config', file] : []) });
  return { ...rig, background: backgroundRouter(rig.root, config && join(rig.root, '.state')), file, pinned };
}

/** A person's Codex: its threads serve no router's task, so they carry no chain. */
async function personAt(rig) {
  const { send } = await serveOn(rig);
  return {
    send,
    tool: async (name, input) =>
      JSON.parse(answerOf(await send(`${name} ${JSON.stringify(input)}`, { contextId: 'c' }))),
  };
}

/** A person's Codex that stays open on one thread, as a terminal does. */
async function openCodexAt(rig) {
  const env = { PATH: process.env.PATH, ...rig.env };
  const codex = spawn(CODEX_BIN, ['app-server'], {
    cwd: rig.workspace,
    env,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  onTestFinished(() => (codex.stdin.end(), once(codex, 'exit')));
  const messages = new EventEmitter();
  createInterface({ input: codex.stdout }).on('line', (line) => {
    const { method, id, params, result } = JSON.parse(line);
    messages.emit(method ?? id, params ?? result);
  });
  async function request(method, params) {
    const id = randomUUID();
    codex.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
    return (await once(messages, id))[0];
  }
  await request('initialize', { clientInfo: { name: 'person', version: '0' } });
  const { thread } = await request('thread/start', {});
  return async (name, input) => {
    const text = `${name} ${JSON.stringify(input)}`;
    const ends = on(messages, 'turn/completed');
    const { turn } = await request('turn/start', { threadId: thread.id, input: [{ type: 'text', text }] });
    for await (const [ended] of ends)
      if (ended.turn.id === turn.id) return JSON.parse(ended.turn.items.at(-1).text);
  };
}

test('Codex calls hermes_chat and gets the answer', async () => {
  const hermes = await scriptedHermes();
  const { tool } = await personAt(await codexWithRelay({ HERMES_A2A_ENDPOINT: hermes.url }));
  expect(await tool('hermes_chat', { message: 'hello' })).toMatchObject({
    state: 'completed',
    result: 'Re: hello',
  });
});

test.each([
  ['a stock SDK server', () => stockPeer((text, task) => task.status('COMPLETED', text))],
  ['a second router', () => serve()],
])('Codex delegates to %s', async (_, startPeer) => {
  const { url } = await startPeer();
  const config = () => ({
    agents: { peer: { backend: { use: 'a2a-peer', url } } },
    plugins: [{ use: 'mcp-outbound', agents: ['peer'] }],
  });
  const { tool } = await personAt(await codexWithRelay({}, { config }));
  expect(await tool('peer_chat', { message: 'hello' })).toMatchObject({
    state: 'completed',
    result: 'hello',
  });
});

test('an MCP client delegates to Codex, which cannot delegate to itself', async () => {
  const config = ({ workspace, env }) => ({
    agents: { codex: { backend: { use: 'codex-app-server', bin: CODEX_BIN, workspace, env } } },
    plugins: [{ use: 'mcp-outbound', agents: ['codex'] }],
  });
  const rig = await codexWithRelay({}, { config });
  const { tool } = await relayIn(rig.root, rig.pinned, { args: ['--config', rig.file], agent: 'codex' });
  expect((await tool('chat', { message: 'hello', mode: 'sync' })).result).toBe('hello');
  const { result } = await tool('chat', { message: 'codex_chat {"message":"inner"}', mode: 'sync' });
  expect([JSON.parse(result).error.code, rig.turnsOf('inner')]).toEqual(['delegation_cycle', 0]);
});

test('Codex and Hermes cannot hand a job back and forth without end, across the two default routers', async () => {
  const prompt = 'hermes_chat {"message":"your turn","mode":"async"}';
  const results = [];
  const agent = async () => {
    results.push(JSON.parse((await callAsHermes(url, prompt)).text));
    return 'handed back';
  };
  const hermes = await scriptedHermes({ agent });
  const { url } = await commandFor(await codexWithRelay({ HERMES_A2A_ENDPOINT: hermes.url })).start();

  await agent();
  await expect
    .poll(() => results.map(({ error }) => error?.code), { timeout: 50_000 })
    .toContain('delegation_cycle');
  expect(hermes.heard).toHaveLength(8);
  expect(JSON.parse((await callAsHermes(url, 'hermes_status {}')).text).bridge.state.tasks).toBe(8);
});

test("a late result wakes its thread once, with the handle and none of the peer's words", async () => {
  const hermes = await scriptedHermes();
  const rig = await codexWithRelay({ HERMES_A2A_ENDPOINT: hermes.url });
  const tool = await openCodexAt(rig);
  const notices = () =>
    rig.model.requests.map(({ prompt }) => prompt).filter((prompt) => prompt.startsWith('[a2a-router]'));
  await tool('hermes_chat', { message: 'read at once' });
  const { bridge_task_id: task_id } = await tool('hermes_chat', { message: 'hold on', mode: 'async' });
  hermes.release('hold on');

  await expect.poll(notices).toEqual([expect.stringContaining(task_id)]);
  expect(notices()[0]).not.toContain('Re:');
  expect((await tool('hermes_task_get', { task_id })).result).toBe('Re: hold on');
  expect(notices()).toHaveLength(1);
});
