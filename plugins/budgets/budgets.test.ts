import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { envelope, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound, codexAppServer } from '../../adapters/index.js';
import { patchOf, repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { mcpRouter } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { message, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { spending, travelTo, usageReader } from '../usage/usage.fixture.js';
import { budgets } from './index.js';

const stateOf = (task) => task.status.state.replace('TASK_STATE_', '');

async function routerWith(options, agent = {}, plugins = []) {
  travelTo('2027-03-01T23:00Z');
  const started = await startRouter(
    { backend: spending(), ...agent },
    { plugins: [budgets(options), ...plugins] },
  );
  /** How the task ends, or why it is refused. */
  const sendAs = (caller, text) =>
    started.router
      .send({ message: message(text) }, { agent: 'agent', caller })
      .then(({ task }) => stateOf(task), String);
  return { ...started, sendAs };
}

test("a caller's day is spent apart from the router's, failures count, and the next day is new", async () => {
  const { sendAs } = await routerWith({ tokensPerDay: 100, callers: { alice: { tokensPerDay: 50 } } });
  expect([await sendAs('alice', '49'), await sendAs('alice', '1\nfail')]).toEqual(['COMPLETED', 'FAILED']);
  expect(await sendAs('alice', '1')).toBe(
    'BUDGET_EXCEEDED: Your budget of 50 tokens a day is spent, so nothing was started. The day ends at 2027-03-02T00:00:00.000Z.',
  );
  expect(await sendAs('bob', '50')).toBe('COMPLETED');
  expect(await sendAs('constructor', '1')).toMatch(/^BUDGET_EXCEEDED: The router's budget of 100 tokens/);
  vi.setSystemTime('2027-03-02T00:00Z');
  expect(await sendAs('alice', '1')).toBe('COMPLETED');
});

test('on a spent day, begun tasks are answered and steered, and queued ones do not begin', async () => {
  const backend = { ...spending(), steer: () => true };
  const { send, submit, reach, cancel } = await routerWith({ tokensPerDay: 10 }, { backend });
  const [byTask, byContext] = [await send('ask'), await send('ask')];
  const holding = await reach((await submit('hold\n10', { messageId: 'once' })).id, 'WORKING');
  const queued = await submit('99', { contextId: holding.contextId });
  await cancel(holding.id);
  expect((await reach(queued.id, 'FAILED')).metadata).toMatchObject({
    errorCode: 'budget_exceeded',
    retryable: true,
  });
  expect(stateOf(await send('yes', { taskId: byTask.id }))).toBe('COMPLETED');
  expect(stateOf(await send('yes', { contextId: byContext.contextId }))).toBe('COMPLETED');
  expect((await submit('hold\n10', { messageId: 'once' })).id).toBe(holding.id);

  vi.setSystemTime('2027-03-02T00:00Z');
  const working = await submit('10\nhold');
  await expect.poll(() => submit('1').catch(String)).toMatch(/^BUDGET_EXCEEDED/);
  expect((await submit('use tabs', { taskId: working.id })).id).toBe(working.id);
});

test('a task that asked before a restart goes on, and the day stays spent', async () => {
  const first = await routerWith({ tokensPerDay: 10 });
  const asked = await first.send('10\nask');
  await first.router.stop();
  const { send } = await startRouter(
    { backend: spending() },
    { stateDir: first.stateDir, plugins: [budgets({ tokensPerDay: 10 })] },
  );
  await expect(send('1')).rejects.toMatchObject({ code: 'BUDGET_EXCEEDED' });
  expect(stateOf(await send('20', { taskId: asked.id }))).toBe('COMPLETED');
});

test("a caller's limit for a task replaces the overall one, and a task that has ended is left as it is", async () => {
  const { sendAs } = await routerWith({ tokensPerTask: 10, callers: { alice: { tokensPerTask: 20 } } });
  const atItsEnd = JSON.stringify({ status: { state: 'TASK_STATE_COMPLETED' }, usage: { totalTokens: 99 } });
  const states = [];
  for (const sent of [
    ['bob', '10'],
    ['bob', '11\nhold'],
    ['alice', '20'],
    ['alice', '21'],
    ['bob', atItsEnd],
  ])
    states.push(await sendAs(...sent));
  expect(states).toEqual(['COMPLETED', 'FAILED', 'COMPLETED', 'FAILED', 'COMPLETED']);
});

test('A2A and MCP say that the budget is spent, and when to come back', async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await routerWith({ tokensPerDay: 0 }, {}, [entry]);
  const params = { message: message('1') };
  const rpc = await http(entry.url, { body: envelope('SendMessage', params) });
  expect(rpc.body.error).toMatchObject({
    code: -32000,
    data: [{ reason: 'BUDGET_EXCEEDED', metadata: { retryable: 'true', refused: 'true' } }],
  });
  const rest = await http(new URL('/message:send', entry.url), {
    body: JSON.stringify(params),
    headers: { 'a2a-version': '1.0' },
  });
  expect([rest.status, rest.body.error.status]).toEqual([429, 'RESOURCE_EXHAUSTED']);
  for (const { headers } of [rpc, rest]) expect(Math.ceil(headers['retry-after'] / 600)).toBe(6);

  const { tool } = await mcpRouter({ backend: spending(), plugins: [budgets({ tokensPerDay: 0 })] });
  expect(await tool('chat', { message: '1' })).toMatchObject({
    error: { code: 'budget_exceeded', message: expect.stringContaining('2027-03-02T00:00') },
    retryable: true,
  });
});

test('the real Codex is stopped past its limit, keeps its patch, and what it has spent counts', async () => {
  // Each response costs 15 tokens. The fourth never comes, so only the budget can end the turn.
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length < 3 ? reply.command('echo more >> b.txt', { login: false }) : new Promise(() => {});
  const { workspace, env, root } = await offlineCodex({ script });
  repository('', workspace);
  const usage = usageReader();
  const backend = codexAppServer({ bin: CODEX_BIN, workspace, env, sandbox: 'workspace-write' });
  const plugins = [budgets({ tokensPerTask: 40 }), usage];
  const { send } = await startRouter({ backend }, { plugins, stateDir: join(root, 'state') });

  const task = await send('go');
  expect([stateOf(task), task.metadata.errorCode]).toEqual(['FAILED', 'budget_exceeded']);
  expect(statusTextOf(task)).toMatch(/^BUDGET_EXCEEDED: The task has used 45 tokens, past its budget of 40/);
  expect(String(patchOf(task))).toContain('+more');
  expect((await usage.since()).reduce((sum, row) => sum + row.totalTokens, 0)).toBe(45);
});

test('a name that no caller has is warned of', async () => {
  const listing = { name: 'listing', callers: [{ caller: 'alice' }] };
  const callers = { alice: { tokensPerDay: 1 }, alcie: { tokensPerDay: 1 } };
  const { logLines } = await routerWith({ callers }, {}, [listing]);
  const warnings = logLines.map((line) => JSON.parse(line).msg).filter((text) => text.startsWith('A budget'));
  expect(warnings).toEqual([expect.stringMatching(/"alcie".*alice/)]);
});

test("its service tells what is left, and the overall budget bounds a caller's", async () => {
  let service;
  const reader = { name: 'reader', start: (_, host) => void (service = host.services.get('budgets')) };
  const callers = { alice: { tokensPerDay: 50 }, bob: { tokensPerDay: 90, tokensPerTask: 60 }, carol: {} };
  const { sendAs } = await routerWith({ tokensPerDay: 100, callers }, {}, [reader]);
  await sendAs('alice', '70');
  await sendAs('bob', 'fail');
  expect(await service.today()).toEqual({
    endsAt: new Date('2027-03-02T00:00Z'),
    budgets: [
      { tokensPerDay: 100, spent: 70, unreported: 1, left: 30 },
      { caller: 'alice', tokensPerDay: 50, spent: 70, unreported: 0, left: 0 },
      { caller: 'bob', tokensPerDay: 90, tokensPerTask: 60, spent: 0, unreported: 1, left: 30 },
    ],
  });
});
