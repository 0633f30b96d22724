import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { errors } from '../../core/index.js';
import { chunk, echoBackend, startRouter } from '../../core/router.fixture.js';
import { http } from '../a2a-inbound/inbound.fixture.js';
import { rawPeer, stockPeer, tapTo } from '../a2a-peer/peers.fixture.js';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { a2aPeer } from '../a2a-peer/index.js';
import { hermesPeer } from '../hermes-peer/index.js';
import { mcpOutbound } from './index.js';
import { mcpClient, mcpRouter, overHttp } from './mcp.fixture.js';

const codeOf = async (result) => (await result).error?.code;

test('an agent has seven tools with schemas and hints, and the instructions say when to use them', async () => {
  const { tools, client } = await mcpRouter();
  expect(Object.fromEntries(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint]))).toEqual({
    hermes_status: true,
    hermes_chat: false,
    hermes_task_get: false,
    hermes_tasks_list: true,
    hermes_task_wait: true,
    hermes_task_cancel: false,
    hermes_contexts: false,
  });
  expect(tools.every(({ outputSchema }) => outputSchema.required.includes('ok'))).toBe(true);
  expect(client.getInstructions()).toMatch(/Use these tools when.*hermes_chat: Hermes Agent/s);
  await expect(client.callTool({ name: 'codex_chat' })).rejects.toMatchObject({ code: -32602 });
});

test('a chat gives the whole job', async () => {
  const { tool, hermes } = await mcpRouter();
  const origin = { conversation_id: 'c1', question_id: 'q1' };
  const job = await tool('chat', {
    message: '  hello \n',
    conversation_key: 'k',
    origin,
    context_id: null,
    task_id: '',
  });
  const [sent] = hermes.sends();
  expect(job).toEqual({
    ok: true,
    bridge_task_id: expect.stringMatching(/^bt-[0-9a-f]{32}$/),
    a2a_task_id: [...hermes.tasks.all.keys()][0],
    conversation_key: 'k',
    context_id: expect.stringMatching(/^codex-[0-9a-f]{32}$/),
    profile: 'default',
    message_id: sent.messageId,
    state: 'completed',
    result: 'Re: hello',
    result_chars: 9,
    artifacts: [{ artifactId: 'reply', parts: [{ text: 'Re: hello', mediaType: 'text/plain' }] }],
    artifact_count: 1,
    origin,
    delivery: 'pull',
    result_id: expect.stringMatching(/^result-[0-9a-f]{64}$/),
    needs_input: false,
    cancel_requested: false,
    created_at: expect.stringMatching(/Z$/),
    updated_at: expect.stringMatching(/Z$/),
    timed_out: false,
  });
  expect(sent).toMatchObject({ contextId: job.context_id, metadata: { origin } });
  expect(await tool('task_get', { task_id: job.a2a_task_id })).toMatchObject({
    bridge_task_id: job.bridge_task_id,
  });
});

test('an async chat returns while the peer has said nothing, and an expired wait changes nothing', async () => {
  const hermes = await scriptedHermes();
  const tap = await tapTo(hermes.url);
  tap.mute = () => true;
  const { tool, call } = await mcpRouter({ backend: hermesPeer({ url: tap.url }) });
  const { bridge_task_id: task_id, state } = await tool('chat', { message: 'a', mode: 'async' });
  expect(state).toBe('queued');

  const progress = [];
  const waited = await call('task_wait', { task_id, timeout: 1 }, undefined, {
    onprogress: (note) => progress.push(note),
  });
  expect(waited).toMatchObject({
    isError: false,
    structuredContent: {
      ok: true,
      state: 'submitted',
      timed_out: true,
      wait_strategy: 'wait_budget_expired',
      result_id: null,
    },
  });
  expect(progress).toEqual([{ progress: 1, message: 'Waiting for hermes.' }]);
});

test('a chat that outlasts its wait goes on, and a later wait has the answer', async () => {
  const { tool, hermes } = await mcpRouter({ options: { autoWaitSeconds: 0.3 } });
  const { bridge_task_id: task_id, ...job } = await tool('chat', { message: 'hold' });
  expect(job).toMatchObject({ ok: true, timed_out: true, result: '' });
  const waiting = tool('task_wait', { task_id });
  hermes.release('hold');
  expect(await waiting).toMatchObject({ state: 'completed', result: 'Re: hold', timed_out: false });
  expect((await tool('task_wait', { task_id })).wait_strategy).toBe('already_terminal');
});

describe('an idempotency_key', () => {
  const request = { message: 'hold', idempotency_key: 'key', mode: 'async', origin: { question_id: 'q' } };

  test.each([{}, { conversation_key: 'k' }])(
    'with %o reaches the peer once, also when sent at once',
    async (place) => {
      const { tool, hermes } = await mcpRouter();
      const jobs = await Promise.all([1, 2, 3, 4].map(() => tool('chat', { ...request, ...place })));
      jobs.push(await tool('chat', request));
      hermes.release('hold');
      await tool('task_wait', { task_id: jobs[0].bridge_task_id });
      expect(new Set(jobs.map((job) => job.bridge_task_id)).size).toBe(1);
      expect([jobs.filter((job) => job.deduplicated).length, hermes.heard]).toEqual([4, ['hold']]);
    },
  );

  test('with another message, context, conversation or origin is a conflict', async () => {
    const { tool } = await mcpRouter();
    await tool('chat', { ...request, conversation_key: 'k' });
    for (const change of [
      { message: 'other' },
      { context_id: 'other' },
      { conversation_key: 'other' },
      { origin: {} },
    ])
      expect([change, await codeOf(tool('chat', { ...request, ...change }))]).toEqual([
        change,
        'idempotency_conflict',
      ]);
  });
});

test('a question is answered on the same handle, and only so', async () => {
  const { tool } = await mcpRouter();
  const first = {
    message: 'ask',
    conversation_key: 'k',
    idempotency_key: 'one',
    origin: { question_id: 'q' },
  };
  const asking = await tool('chat', first);
  const task_id = asking.bridge_task_id;
  expect(asking).toMatchObject({ state: 'input_required', needs_input: true, result: 'Which colour?' });
  expect(await codeOf(tool('chat', { message: 'blue', conversation_key: 'k' }))).toBe('task_id_required');
  expect(await codeOf(tool('chat', { message: 'blue', task_id, context_id: 'other' }))).toBe('task_conflict');
  expect(await codeOf(tool('chat', { message: 'blue', task_id, origin: {} }))).toBe('origin_mismatch');

  const done = await tool('chat', { message: 'blue', task_id, idempotency_key: 'two' });
  expect(done).toMatchObject({
    bridge_task_id: task_id,
    context_id: asking.context_id,
    origin: first.origin,
    result: 'Re: blue',
  });
  expect(done.a2a_task_id).not.toBe(asking.a2a_task_id);
  expect(await tool('chat', first)).toMatchObject({ bridge_task_id: task_id, deduplicated: true });
  expect(await codeOf(tool('chat', { message: 'again', task_id }))).toBe('invalid_task_state');
  expect(await codeOf(tool('task_get', { task_id: asking.a2a_task_id }))).toBe('task_not_found');
  expect(await codeOf(tool('task_get', { task_id, acknowledge_result_id: asking.result_id }))).toBe(
    'result_mismatch',
  );
});

test('a result is acknowledged by its receipt, any number of times', async () => {
  const { tool } = await mcpRouter();
  const { bridge_task_id: task_id, result_id } = await tool('chat', { message: 'a' });
  const got = await tool('task_get', { task_id, expected_origin: {} });
  expect([got.acknowledged, got.events.map(({ state }) => state)]).toEqual([
    false,
    ['queued', 'working', 'completed'],
  ]);
  for (const acknowledge_result_id of [result_id, result_id, undefined]) {
    expect(await tool('task_get', { task_id, acknowledge_result_id })).toMatchObject({
      acknowledged: true,
      result_id,
    });
  }
  expect(await codeOf(tool('task_get', { task_id, expected_origin: { question_id: 'x' } }))).toBe(
    'origin_mismatch',
  );
});

test('a read that is refused acknowledges nothing, and pruning leaves no record of the job', async () => {
  let records;
  const plugins = [{ name: 'look', setup: (_router, host) => void (records = host.records('mcp-outbound')) }];
  const { tool, router } = await mcpRouter({ plugins });
  const { bridge_task_id: task_id, result_id } = await tool('chat', { message: 'hello' });
  const acknowledging = { task_id, acknowledge_result_id: result_id };

  expect((await tool('task_get', { ...acknowledging, offset: 1e6 })).ok).toBe(false);
  expect((await tool('task_get', { task_id })).acknowledged).toBe(false);
  expect((await tool('task_get', acknowledging)).acknowledged).toBe(true);

  expect(await records.list()).toHaveLength(2);
  await router.prune(Date.now() + 1);
  expect(await records.list()).toEqual([]);
});

test("a job's activities are shown briefly, each as it now stands", async () => {
  const command = { kind: 'command', id: 'c', command: 'x'.repeat(500) };
  const steps = [
    { text: 'Look', state: 'completed' },
    { text: 'Mend', state: 'running' },
  ];
  const activities = [
    ...Array.from({ length: 10 }, (_, n) => ({
      kind: 'toolCall',
      id: `t${n}`,
      name: 'search',
      state: 'completed',
    })),
    { ...command, state: 'running' },
    { kind: 'fileChange', id: 'f', state: 'declined', paths: ['a', 'b'] },
    { kind: 'plan', steps },
    { ...command, state: 'failed', exitCode: 2, output: 'not shown' },
  ];
  const { tool } = await mcpRouter({
    backend: { name: 'busy', run: () => activities.map((activity) => ({ activity })) },
  });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'a' });
  expect((await tool('task_get', { task_id })).activities).toEqual([
    ...Array(5).fill({ kind: 'toolCall', state: 'completed', summary: 'search' }),
    { kind: 'command', state: 'failed', summary: 'x'.repeat(120), exit_code: 2 },
    { kind: 'fileChange', state: 'declined', summary: 'a, b' },
    { kind: 'plan', summary: '1 of 2 steps done. Next: Mend' },
  ]);
});

test('a conversation has one open context with one open job, and starts anew after a close', async () => {
  const { tool, hermes } = await mcpRouter();
  const held = await tool('chat', { message: 'hold', conversation_key: 'k', mode: 'async' });
  const unnamed = await tool('chat', { message: 'elsewhere' });
  expect(await codeOf(tool('chat', { message: 'b', conversation_key: 'k' }))).toBe('context_busy');
  expect(
    await codeOf(tool('chat', { message: 'b', conversation_key: 'k', context_id: unnamed.context_id })),
  ).toBe('context_conflict');
  expect(await codeOf(tool('contexts', { action: 'close', conversation_key: 'k' }))).toBe('context_busy');
  expect((await tool('chat', { message: 'on', conversation_key: unnamed.conversation_key })).context_id).toBe(
    unnamed.context_id,
  );
  hermes.release('hold');
  await tool('task_wait', { task_id: held.bridge_task_id });

  const closed = await tool('contexts', { action: 'close', conversation_key: 'k' });
  expect(closed.context).toMatchObject({
    status: 'closed',
    turn_count: 1,
    last_task_id: held.bridge_task_id,
    backend: 'hermes-peer',
  });
  expect(await codeOf(tool('chat', { message: 'b', context_id: held.context_id }))).toBe('context_not_open');
  const anew = await tool('chat', { message: 'b', conversation_key: 'k' });
  expect(anew.context_id).not.toBe(held.context_id);

  expect((await tool('tasks_list', { conversation_key: 'k' })).tasks.map(({ result }) => result)).toEqual([
    'Re: b',
    'Re: hold',
  ]);
  expect(await tool('tasks_list', { status: 'completed', limit: 3 })).toMatchObject({ count: 3 });
  expect(await tool('tasks_list', { status: 'outcome_unknown' })).toMatchObject({ count: 0 });
  expect((await tool('contexts')).contexts.map(({ status }) => status)).toEqual(['open', 'open', 'closed']);
  expect((await tool('contexts', { action: 'inspect', context_id: held.context_id })).tasks).toHaveLength(1);
});

test('a cancel claims no more than Hermes does', async () => {
  const { tool } = await mcpRouter({ options: { autoWaitSeconds: 0.3 } });
  const { bridge_task_id: task_id } = await tool('chat', { message: 'hold' });
  await expect.poll(async () => (await tool('task_get', { task_id })).state).toBe('working');
  expect(await tool('task_cancel', { task_id })).toMatchObject({
    state: 'canceled',
    cancel_requested: true,
    cancel_sent: true,
    computation_stopped: 'unknown',
    note: expect.stringContaining('may still be running'),
  });
  const done = await tool('chat', { message: 'a', mode: 'sync' });
  expect(await tool('task_cancel', { task_id: done.bridge_task_id })).toMatchObject({
    state: 'completed',
    cancel_sent: false,
  });
});

test('status shows the peer, or why it cannot be reached; a chat then fails, and reading that is no error', async () => {
  const { tool, call, hermes } = await mcpRouter();
  await tool('chat', { message: 'ask' });
  expect(await tool('status')).toMatchObject({
    ok: true,
    error: null,
    bridge: { transport: 'http', state: { contexts: 1, tasks: 1, active_tasks: 1 } },
    hermes: {
      endpoint: hermes.url,
      reachable: true,
      health: { status: 'ok' },
      agent_card: { streaming: true, interfaces: [{ binding: 'JSONRPC' }] },
    },
  });
  await hermes.close();
  expect(await tool('status')).toMatchObject({
    ok: false,
    error: { code: 'a2a_unreachable' },
    hermes: { reachable: false },
  });
  const failed = await call('chat', { message: 'a' });
  expect(failed).toMatchObject({
    isError: true,
    structuredContent: { ok: false, state: 'failed', error: { code: 'a2a_unreachable' } },
  });
  expect((await call('task_get', { task_id: failed.structuredContent.bridge_task_id })).isError).toBe(false);
});

const BAD_INPUTS = [
  ['chat', {}, 'invalid_message'],
  ['chat', { message: ' ' }, 'invalid_message'],
  ['chat', { message: 'x'.repeat(32_769) }, 'message_too_large'],
  ['chat', { message: 'a', profile: 'work' }, 'unsupported_profile'],
  ['chat', { message: 'a', mode: 'later' }, 'invalid_mode'],
  ['chat', { message: 'a', timeout: 301 }, 'invalid_timeout'],
  ['chat', { message: 'a', origin: { thread: 'x' } }, 'invalid_origin'],
  ['chat', { message: 'a', conversation_key: 'k'.repeat(257) }, 'invalid_conversation_key'],
  ['chat', { message: 'a', conversation: 'k' }, 'invalid_arguments'],
  ['chat', { message: 'a', task_id: 'bt-none' }, 'task_not_found'],
  ['task_wait', { task_id: 'none' }, 'task_not_found'],
  ['tasks_list', { status: 'done' }, 'invalid_status'],
  ['contexts', { action: 'drop' }, 'invalid_action'],
  ['contexts', { action: 'inspect', conversation_key: 'none' }, 'context_not_found'],
];

test('bad input is refused, and makes no job', async () => {
  const { call, tool } = await mcpRouter();
  for (const [suffix, input, code] of BAD_INPUTS) {
    expect(await call(suffix, input), `${suffix} ${JSON.stringify(input).slice(0, 80)}`).toMatchObject({
      isError: true,
      structuredContent: { ok: false, error: { code }, retryable: false },
    });
  }
  expect((await tool('tasks_list')).count).toBe(0);
});

test('1 MB is read to its end, in pages that Codex shows whole', async () => {
  const answer = 'a "quoted" line\\ with ünïcödé 👋👋\n'.repeat(27_000).trim();
  const { tool, call } = await mcpRouter({ hermesOptions: { agent: () => answer } });
  let page = await tool('chat', { message: 'a', mode: 'sync' });
  let read = page.result;
  expect([page.result_chars, page.note]).toEqual([
    answer.length,
    expect.stringContaining(`of ${answer.length}`),
  ]);
  while (page.next_offset) {
    const reply = await call('task_get', { task_id: page.bridge_task_id, offset: page.next_offset });
    expect(Buffer.byteLength(JSON.stringify(reply))).toBeLessThan(40_000);
    page = reply.structuredContent;
    expect(page.result.isWellFormed()).toBe(true);
    read += page.result;
  }
  expect([Buffer.byteLength(read) > 1e6, read === answer]).toEqual([true, true]);
});

test.each([
  ['the status message', [{ status: { state: 'TASK_STATE_COMPLETED', message: 'said' } }], 'said', undefined],
  [
    'two artifacts',
    [chunk('one'), { artifact: { artifactId: 'b', parts: [{ text: 'two' }] } }],
    'one\ntwo',
    undefined,
  ],
  ['data', [{ artifact: { artifactId: 'b', parts: [{ data: { n: 1 } }] } }], '{"n":1}', undefined],
  ['nothing', [], '', 'The answer has no text.'],
])('an answer in %s is the result', async (_, events, result, note) => {
  const { tool } = await mcpRouter({ backend: { name: 'plain', run: () => events } });
  const job = await tool('chat', { message: 'a' });
  expect([job.result, job.note]).toEqual([result, note]);
});

test("a peer's last words are not lost behind an artifact, nor is a draft taken for its answer", async () => {
  const long = 'word '.repeat(1000);
  const peer = await stockPeer((text, task) => {
    if (text !== 'blue') task.chunk('draft', { lastChunk: true });
    task.status(text === 'ask' ? 'INPUT_REQUIRED' : 'COMPLETED', text === 'blue' ? 'final' : long);
  });
  const { tool } = await mcpRouter({ backend: a2aPeer({ url: peer.url }) });
  const { bridge_task_id, note } = await tool('chat', { message: 'both' });
  expect(note).toContain('artifact_id "status"');
  expect((await tool('task_get', { task_id: bridge_task_id, artifact_id: 'status' })).result).toBe(long);

  const asking = await tool('chat', { message: 'ask' });
  expect((await tool('chat', { message: 'blue', task_id: asking.bridge_task_id })).result).toBe('final');
});

test('a listing of 20 long answers fits what Codex shows', async () => {
  const { tool, call } = await mcpRouter({ backend: echoBackend() });
  for (let n = 0; n < 20; n++) await tool('chat', { message: 'x'.repeat(1800) });
  expect(JSON.stringify(await call('tasks_list')).length).toBeLessThan(40_000);
});

describe('a prompt', () => {
  const filesWith = (folder, text) =>
    readdirSync(folder, { recursive: true }).filter(
      (name) => statSync(join(folder, name)).isFile() && readFileSync(join(folder, name)).includes(text),
    );

  test('is in no file once its turn has begun, and neither is an answer or a canceled one', async () => {
    const agent = (text) => (text === 'confidential ask' ? '[INPUT_REQUIRED] Which?' : new Promise(() => {}));
    const { tool, stateDir, hermes, logLines } = await mcpRouter({
      hermesOptions: { agent },
      agent: { concurrency: 1 },
    });
    const { bridge_task_id: task_id } = await tool('chat', { message: 'confidential ask' });
    await tool('chat', { message: 'confidential answer', task_id, mode: 'async' });
    await expect.poll(() => hermes.heard).toHaveLength(2);
    const queued = await tool('chat', { message: 'confidential and queued', mode: 'async' });
    expect(filesWith(stateDir, 'confidential')).toEqual([expect.stringMatching(/^prompts/)]);
    await tool('task_cancel', { task_id: queued.bridge_task_id });
    expect([filesWith(stateDir, 'confidential'), logLines.join().includes('confidential')]).toEqual([
      [],
      false,
    ]);
  });

  test('that is queued outlasts a restart', async () => {
    const first = await mcpRouter({ backend: echoBackend(), agent: { concurrency: 1 } });
    await first.tool('chat', { message: 'hold', mode: 'async' });
    const { bridge_task_id: task_id } = await first.tool('chat', { message: 'queued', mode: 'async' });
    await first.router.stop();
    const { tool } = await mcpRouter({ stateDir: first.stateDir });
    expect((await tool('task_wait', { task_id })).result).toBe('Re: queued');
  });
});

test.each(['', 'the-token-of-this-test'])(
  'with the token %j, a client may send its own Origin',
  async (token) => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', token);
    const entry = mcpOutbound({ agents: ['agent'], port: 0 });
    await startRouter({ backend: echoBackend() }, { plugins: [entry] });
    const from = (origin) =>
      mcpClient(overHttp(entry.url, { origin, authorization: `Bearer ${token}` }), 'agent');
    const { tool } = await from(new URL(entry.url).origin);
    expect((await tool('chat', { message: 'hello' })).result).toBe('hello');
    await expect(from('http://127.0.0.1:1')).rejects.toThrow('Web pages of other origins');
  },
);

test('over HTTP the tools have the guards of A2A', async () => {
  const { url } = await mcpRouter();
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' });
  for (const headers of [
    { origin: 'http://localhost:3000' },
    { host: 'rebound.example' },
    { 'x-forwarded-for': '192.0.2.1' },
  ]) {
    expect((await http(url, { body, headers })).status).toBe(403);
  }
  const start = (options) => startRouter({ backend: echoBackend() }, { plugins: [options] });
  await expect(start(mcpOutbound({ agents: ['agent'], port: 0, host: '0.0.0.0' }))).rejects.toThrow(
    'needs a token',
  );

  vi.stubEnv('CODEX_A2A_BEARER_TOKEN', 'the-token-of-this-test');
  const entry = mcpOutbound({ agents: ['agent'], port: 0 });
  await start(entry);
  expect((await http(entry.url, { body })).status).toBe(401);
  expect(
    (await mcpClient(overHttp(entry.url, { authorization: 'Bearer the-token-of-this-test' }))).tools,
  ).toHaveLength(7);
});

describe('nothing invites sending a job again', () => {
  const gaveUp = (text) => (call) =>
    call.result({ id: 't', status: { state: 'TASK_STATE_FAILED', message: { parts: [{ text }] } } });

  test.each([
    ["a peer's internal error", a2aPeer, ({ error }) => error(-32603, 'boom'), 'a2a_peer_error'],
    ["Hermes' timeout", hermesPeer, gaveUp('[agent did not reply in time]'), 'hermes_gave_up'],
    ["a Hermes profile's timeout", hermesPeer, gaveUp('[profile did not reply in time]'), 'hermes_gave_up'],
  ])('%s is an unknown outcome, and no failure', async (_, backendFor, answer, code) => {
    const { url, sends } = await rawPeer(answer);
    const { call } = await mcpRouter({ backend: backendFor({ url }), agent: { recheckSeconds: 0 } });
    const { isError, structuredContent: job } = await call('chat', { message: 'go' });
    expect([isError, job.state, job.retryable, sends().length]).toEqual([
      false,
      'outcome_unknown',
      undefined,
      1,
    ]);
    expect(job.error).toEqual({ code, message: expect.stringMatching(/may (still )?have run/) });
  });

  test('a chat whose wait fails gives its job, and no refusal', async () => {
    const backend = echoBackend();
    const { router, tool } = await mcpRouter({ backend });
    // Each plugin has a router of its own.
    const waiting = vi
      .spyOn(Object.getPrototypeOf(router), 'waitForTask')
      .mockRejectedValue(errors.tooManyStreams(1));
    onTestFinished(() => waiting.mockRestore());
    const job = await tool('chat', { message: 'hold' });
    expect(job).toMatchObject({
      ok: true,
      timed_out: true,
      note: expect.stringContaining('do not send it again'),
    });

    waiting.mockRestore();
    backend.release('hold');
    expect((await tool('task_wait', { task_id: job.bridge_task_id })).result).toBe('hold');
  });

  test('a chat that the store may have kept is retryable only with a key', async () => {
    const { router, tool } = await mcpRouter({ backend: echoBackend() });
    router.hooks.task.admit.tap('outage', () => {
      throw errors.storeUnavailable(new Error('away'));
    });
    expect(await tool('chat', { message: 'a' })).toMatchObject({
      retryable: false,
      error: { code: 'store_unavailable', message: expect.stringContaining('hermes_tasks_list') },
    });
    expect((await tool('chat', { message: 'a', idempotency_key: 'k' })).retryable).toBe(true);
  });
});
