import { describe, expect, test, vi } from 'vitest';
import { BINDINGS, sdkClient } from '../../adapters/a2a-inbound/clients.fixture.js';
import { envelope, http, rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound, mcpOutbound } from '../../adapters/index.js';
import { mcpClient, overHttp } from '../../adapters/mcp-outbound/mcp.fixture.js';
import { answerOf, echoBackend, message, startRouter } from '../../core/router.fixture.js';
import { pushNotifications } from '../index.js';
import { bearerAuth } from './index.js';

const [ALICE, BOB] = ['token-of-alice-0123', 'token-of-bob-456789'];
const as = (token) => ({ authorization: `Bearer ${token}` });

async function serveCallers(bob = {}, bobsToken = BOB) {
  vi.stubEnv('ALICE_TOKEN', ALICE);
  vi.stubEnv('BOB_TOKEN', bobsToken);
  const names = ['agent', 'other'];
  const [a2a, mcp] = [
    a2aInbound({ port: 0, grpcPort: 0, agents: names }),
    mcpOutbound({ port: 0, agents: names }),
  ];
  const callers = {
    alice: { tokenEnv: 'ALICE_TOKEN' },
    bob: { tokenEnv: 'BOB_TOKEN', agents: ['agent'], ...bob },
  };
  const backend = echoBackend();
  const agents = { agent: { backend }, other: { backend } };
  const plugins = [a2a, mcp, pushNotifications(), bearerAuth({ callers })];
  return { ...(await startRouter(null, { agents, plugins })), backend, url: a2a.url, mcpUrl: mcp.url };
}

test("an A2A caller is shown no task's caller, and the owner's filters mean nothing in its listing", async () => {
  const { url } = await serveCallers();
  const alice = rpcClient(url, as(ALICE));
  const { id } = await alice.send('first');
  const { result } = await alice.call('ListTasks', { search: 'absent', caller: 'bob' });
  expect(result.tasks.map((task) => task.id)).toEqual([id]);
  expect(JSON.stringify([result, await alice.get(id)])).not.toMatch(/caller|alice/);
});

describe.each(BINDINGS)('over %s', (binding) => {
  test("another caller's task, context, message id and webhook do not exist", async () => {
    const { url } = await serveCallers();
    const [alice, bob] = await Promise.all([ALICE, BOB].map((token) => sdkClient(url, binding, token)));
    const ids = { contextId: 'c', messageId: 'm' };
    const ended = await alice.send('first');
    await alice.addHook({ taskId: ended.id, id: 'h', url: 'https://hooks.invalid/' });
    const { id } = await alice.send('hold', ids, { returnImmediately: true });

    const attempts = (task, hooked) => [
      () => bob.get({ id: task }),
      () => bob.cancel({ id: task }),
      () => bob.subscribe({ id: task }),
      () => bob.send('mine now', { taskId: task }),
      () => bob.addHook({ taskId: hooked, url: 'https://hooks.invalid/' }),
      () => bob.getHook({ taskId: hooked, id: 'h' }),
      () => bob.listHooks({ taskId: hooked }),
      () => bob.deleteHook({ taskId: hooked, id: 'h' }),
    ];
    const outcomes = (calls) => Promise.all(calls.map((call) => call().then(() => 'done', String)));
    const missing = await outcomes(attempts('none', 'none'));
    expect(missing).toEqual(missing.map(() => expect.stringContaining('no task with this id')));
    expect(await outcomes(attempts(id, ended.id))).toEqual(missing);
    expect((await bob.list({ contextId: 'c' })).tasks).toBeUndefined();

    expect(answerOf(await bob.send("bob's own", ids))).toBe("bob's own");
    expect([(await bob.list()).totalSize, (await alice.get({ id })).status.state]).toEqual([
      1,
      'TASK_STATE_WORKING',
    ]);
    expect((await alice.listHooks({ taskId: ended.id })).configs).toHaveLength(1);
  });

  test('no token, a wrong one and an agent that is not listed start nothing', async () => {
    const { url, backend } = await serveCallers();
    for (const [at, token, refusal] of [
      [url, undefined, /Authorization: Bearer/],
      [url, 'wrong', /Authorization: Bearer/],
      [`${url}/agents/other`, BOB, /not good for this agent/],
    ]) {
      await expect((await sdkClient(at, binding, token)).send('a')).rejects.toThrow(refusal);
    }
    expect(backend.runs).toEqual([]);
  });
});

test("over MCP a caller has only its own agents, and another's jobs and conversations do not exist", async () => {
  const { mcpUrl } = await serveCallers();
  const [alice, bob] = await Promise.all(
    [ALICE, BOB].map((token) => mcpClient(overHttp(mcpUrl, as(token)), 'agent')),
  );
  expect([alice.tools.length, bob.tools.length]).toEqual([14, 7]);
  const keys = { conversation_key: 'k', idempotency_key: 'i' };
  const { bridge_task_id: task_id } = await alice.tool('chat', { message: 'hold', mode: 'async', ...keys });

  for (const name of ['task_get', 'task_wait', 'task_cancel'])
    expect((await bob.tool(name, { task_id })).error.code).toBe('task_not_found');
  expect([(await bob.tool('tasks_list')).tasks, (await bob.tool('contexts')).contexts]).toEqual([[], []]);
  expect((await bob.tool('chat', { message: "bob's own", ...keys })).result).toBe("bob's own");
});

test("a caller's rate limit is retryable, starts nothing and slows no other caller", async () => {
  const { url, backend } = await serveCallers({ requestsPerMinute: 2 });
  for (const text of ['a', 'b']) await rpcClient(url, as(BOB)).send(text);
  expect(
    await http(url, { headers: as(BOB), body: envelope('SendMessage', { message: message('c') }) }),
  ).toMatchObject({
    status: 429,
    body: { error: { data: [{ reason: 'RATE_LIMITED', metadata: { retryable: 'true' } }] } },
  });
  await rpcClient(url, as(ALICE)).send('d');
  expect(backend.runs).toEqual(['a', 'b', 'd']);
});

test("the entry's own token is one more caller", async () => {
  vi.stubEnv('CODEX_A2A_BEARER_TOKEN', 'the-single-token');
  const { url } = await serveCallers();
  const { id } = await rpcClient(url, as('the-single-token')).send('a');
  await expect(rpcClient(url, as(ALICE)).get(id)).rejects.toThrow('no task with this id');
});

test.each([
  [{}, '', 'callers.bob.tokenEnv: BOB_TOKEN is unset or empty'],
  [{}, ALICE, 'callers.bob.tokenEnv: holds the same token as that of "alice"'],
  [{ agents: ['agnet'] }, BOB, 'callers.bob.agents: "agnet" is not an agent'],
])('%j with the token %j refuses the start', async (bob, token, problem) => {
  await expect(serveCallers(bob, token)).rejects.toThrow(problem);
});
