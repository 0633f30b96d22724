import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test, vi } from 'vitest';
import { AGENTS_BIN, NODE } from '../../conformance/agents/agents.fixture.js';
import { offlineCodex, processesOf } from '../../conformance/codex/codex.fixture.js';
import { conform } from '../../conformance/index.js';
import { answerOf, collect, startRouter, statusTextOf, streamedAnswer } from '../../core/router.fixture.js';
import { COUNT, escalating, requestIn, runsIn } from '../codex/app-server/asking/asking.fixture.js';
import { expectConforming, routerOn } from './acp.fixture.js';
import { acp } from './index.js';

const CODEX_ACP = join(AGENTS_BIN, 'codex-acp');

beforeAll(() => {
  const version = execFileSync(NODE, ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim();
  if (parseInt(version) < 22)
    throw new Error(
      `codex-acp needs Node 22 or later, and ${NODE} is ${version}. Set ACP_TEST_NODE to the path of one.`,
    );
});

/** The sandbox keeps empty folders to mount over for as long as its agent runs. */
const filesIn = (folder) => readdirSync(folder).filter((name) => !['.git', '.codex'].includes(name));

async function codexAcp({ mode = 'read-only', ...settings } = {}) {
  const rig = await offlineCodex({ script: escalating, ...settings });
  const env = { ...rig.env, NO_BROWSER: '1' };
  return {
    ...rig,
    options: { command: NODE, args: [CODEX_ACP], workspace: rig.workspace, env, mode, approver: 'caller' },
  };
}

test('the answer streams before the model has finished, and ends whole', async () => {
  const rig = await codexAcp();
  const { stream, get, router } = await routerOn(rig.options);
  const events = [];
  for await (const event of await stream('hold')) {
    events.push(event);
    if (streamedAnswer(events).startsWith('before')) rig.release('hold');
  }
  const task = await get(events[0].task.id);
  expect(task.artifacts[0].parts).toEqual([{ text: 'before after' }]);
  expect(task.metadata.usage).toMatchObject({ totalTokens: 15 });
  await router.stop();
  expect(processesOf(rig)).toEqual([]);
});

test('an edit shows as a status and comes back as a diff', async () => {
  const patch = '*** Begin Patch\n*** Add File: a.txt\n+line\n*** End Patch\n';
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length ? reply.say('Done.') : reply.code(`await tools.apply_patch(${JSON.stringify(patch)})`);
  const { stream, get } = await routerOn((await codexAcp({ script, mode: 'workspace-write' })).options);
  const events = await collect(await stream('edit'));
  expect(JSON.stringify(events)).toContain('Tool: ');
  const { artifacts } = await get(events[0].task.id);
  expect(artifacts.map(({ parts }) => parts[0].text)).toEqual([
    'Done.',
    '--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1,1 @@\n+line\n',
  ]);
});

test('an approved command runs once, and is asked for again the next time', async () => {
  const { options, workspace } = await codexAcp();
  const { send } = await routerOn(options);
  const asked = await send(COUNT);
  const { contextId } = asked;
  expect(statusTextOf(asked)).toContain('echo ran >> count');
  expect(answerOf(await send('meanwhile'))).toBe('meanwhile');
  expect(runsIn(workspace)).toBe(0);
  expect(answerOf(await send(`approve ${requestIn(asked).code}`, { contextId }))).toBe('over');
  expect((await send(COUNT, { contextId })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(runsIn(workspace)).toBe(1);
});

test('a denied command does not run, and the words of a refusal reach the model', async () => {
  const { options, workspace } = await codexAcp();
  const { send } = await routerOn(options);
  const denied = await send('deny', { taskId: (await send(COUNT)).id });
  expect(denied.status.state).toBe('TASK_STATE_CANCELED');
  expect(statusTextOf(denied)).toContain('when its request was refused');
  const told = await send('Count in your head.', { taskId: (await send(COUNT)).id });
  expect(answerOf(told)).toMatch(/I refused this request.*Count in your head/s);
  expect(runsIn(workspace)).toBe(0);
});

test('a cancel stops the turn, and the context goes on', async () => {
  const rig = await codexAcp();
  const { submit, send, cancel, reach } = await routerOn(rig.options);
  const { id, contextId } = await submit('hold');
  await expect.poll(() => rig.turnsOf('hold')).toBe(1);
  await cancel(id);
  expect(statusTextOf(await reach(id, 'CANCELED'))).toBe('The task was canceled.');
  expect(answerOf(await send('next', { contextId }))).toBe('hold | next');
});

test.each(['command', 'sub-agent', 'goal'])('no %s works on after its task', async (kind) => {
  let root;
  const script = async ({ prompt, threadId, toolOutputs }, reply) => {
    if (prompt === kind) root ??= threadId;
    if (threadId !== root) return reply.command('sleep 40', { login: false, yield_time_ms: 250 });
    if (prompt === 'next') return reply.say('fine');
    if (toolOutputs.length > 0) return reply.say(toolOutputs[0]);
    if (kind === 'sub-agent') return reply.spawnAgent('helper');
    if (kind === 'goal') return reply.code("await tools.goals__create_goal({ objective: 'go on' })");
    return reply.command('sleep 40', { login: false, yield_time_ms: 250 });
  };
  const rig = await codexAcp({ script, mode: 'workspace-write' });
  const { send } = await routerOn(rig.options);
  const task = await send(kind);
  const running = processesOf(rig).filter(({ command }) => command.includes('sleep 40'));
  expect([task.status.state, running, filesIn(rig.workspace)]).toEqual(['TASK_STATE_COMPLETED', [], []]);
  if (kind === 'goal') expect(answerOf(task)).toContain('goals__create_goal is not a function');
  const calls = rig.model.requests.length;
  await sleep(2000);
  expect(rig.model.requests).toHaveLength(calls);
  const next = await send('next', { contextId: task.contextId });
  expect([answerOf(next), next.metadata.historyLost]).toEqual(['fine', undefined]);
});

test('no thread that finds a title works beside a task, or after it', async () => {
  const rig = await codexAcp();
  const first = await routerOn(rig.options);
  const { contextId } = await first.send('one');
  await sleep(1000);
  await (await first.restart()).send('two', { contextId });
  await sleep(1000);
  expect(rig.model.requests.map(({ prompt }) => prompt)).toEqual(['one', 'two']);
});

test("a task's script ends with it, though the process that ran it is left to the agent's other tasks", async () => {
  const loop = `for (;;) await tools.exec_command({ cmd: 'echo ran >> count; sleep 0.1', login: false });`;
  const script = (request, reply) => {
    if (request.prompt !== 'loop') return escalating(request, reply);
    if (request.toolOutputs.length > 0)
      return vi.waitUntil(() => runsIn(rig.workspace) > 0, 30_000).then(() => reply.say('over'));
    return reply.code(`// @exec: {"yield_time_ms": 300}\n${loop}`);
  };
  const rig = await codexAcp({ script, mode: 'workspace-write' });
  const { send } = await routerOn(rig.options);
  const hosts = () => processesOf(rig).filter(({ command }) => command.includes('/codex-code-mode-host'));
  const other = await send('! true');
  const before = hosts();
  expect(answerOf(await send('loop'))).toBe('over');
  const runs = runsIn(rig.workspace);
  await sleep(1000);
  expect([runsIn(rig.workspace), before.length, hosts()]).toEqual([runs, 1, before]);
  expect(answerOf(await send(`approve ${requestIn(other).code}`, { taskId: other.id }))).toBe('over');
});

test('an overflow of the context is not counted as usage', async () => {
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length > 0 ? reply.fail('context_length_exceeded') : reply.command('true', { login: false });
  const { send } = await routerOn((await codexAcp({ script })).options);
  expect((await send('one')).metadata.usage.totalTokens).toBe(15);
});

test('a context is resumed after a restart, and an approval does not carry over', async () => {
  const { options, workspace } = await codexAcp();
  const first = await routerOn(options);
  const { contextId } = await first.send('one');
  const asked = await first.send(COUNT);
  const { send } = await first.restart();
  expect(answerOf(await send('two', { contextId }))).toBe('one | two');
  const told = await send(`approve ${requestIn(asked).code}`, { taskId: asked.id });
  expect(answerOf(told)).toContain('nothing has been granted');
  expect(runsIn(workspace)).toBe(0);
});

test('a slash command reaches the model as text', async () => {
  const { send } = await routerOn((await codexAcp()).options);
  expect(answerOf(await send('/status'))).toBe('Message:\n/status');
});

test.each([400, 429, 500])('a provider that answers %i fails the task, and not the next', async (status) => {
  const script = ({ prompt }, reply) => (prompt === 'one' ? reply.refuse(status) : 'default');
  const { send } = await routerOn((await codexAcp({ script })).options);
  const task = await send('one');
  expect(statusTextOf(task)).toMatch(/^ACP_TURN_FAILED: The agent could not finish the turn \(.+\)/s);
  expect(answerOf(await send('two', { contextId: task.contextId }))).toBe('one | two');
});

test.each([
  [false, { ok: true, details: { mode: 'read-only' } }],
  [true, { ok: false, code: 'ACP_LOGIN_REQUIRED' }],
])('the check calls no model (login required: %s)', async (requiresLogin, finding) => {
  const { options, model } = await codexAcp({ requiresLogin });
  const backend = acp(options);
  await startRouter({ backend });
  expect(await backend.check()).toMatchObject([{ ok: true }, finding]);
  expect(model.requests).toEqual([]);
});

test('acp conforms in front of codex-acp', { timeout: 300_000 }, async () => {
  const { options } = await codexAcp();
  const prompts = { complete: 'hello', long: 'hold', ask: '! true', answer: 'deny' };
  const report = await conform(() => acp(options), { prompts, bindings: ['JSONRPC', 'MCP'] });
  expectConforming(report, ['send.media-type']);
});

test('a usage limit parks the task, which goes on with its prompt given once', async () => {
  let isLimited = true;
  const error = { type: 'usage_limit_reached', resets_at: Math.ceil(Date.now() / 1000) + 3600 };
  const script = ({ prompts }, reply) =>
    isLimited ? reply.refuse(429, 'The usage limit has been reached', { error }) : reply.say(prompts.join());
  const { submit, send, get } = await routerOn((await codexAcp({ script })).options, {
    agent: { onLimit: 'wait' },
  });
  const { id } = await submit('Count sheep.');
  await expect.poll(async () => statusTextOf(await get(id))).toMatch(/^PROVIDER_USAGE_LIMIT: /);
  isLimited = false;
  expect(answerOf(await send('wake', { taskId: id })).match(/Count sheep|wake/g)).toEqual([
    'Count sheep',
    'wake',
  ]);
});
