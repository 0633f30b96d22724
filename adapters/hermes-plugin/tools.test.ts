import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { RouterError } from '../../core/index.js';
import { answerOf, startRouter } from '../../core/router.fixture.js';
import { serve } from '../a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../index.js';
import { faultyLink, hermesHome, startHermes } from './hermes-plugin.fixture.js';

const failure = (words) => ({ ok: false, error: expect.stringMatching(words) });
const UNKNOWN = { ok: false, state: 'outcome_unknown' };
const rpcError = (code, reason) => (response) =>
  response.end(JSON.stringify({ error: { code, message: 'No.', data: [{ reason }] } }));
const onSend = (fault) => (method) => method === 'SendMessage' && fault;

test('it registers the tools that its manifest lists, with their arguments', async () => {
  const hermes = startHermes((await serve()).url);
  await hermes.list({});
  const manifest = readFileSync(new URL('plugin/plugin.yaml', import.meta.url), 'utf8');
  expect(hermes.tools.map(({ name }) => name)).toEqual(manifest.match(/codex_a2a_\w+/g));
  expect(
    hermes.tools.map(({ toolset, schema }) => `${toolset}: ${Object.keys(schema.parameters.properties)}`),
  ).toEqual([
    'codex_a2a: message,task_id,context_id,message_id,origin,model,reasoning_effort,require_exact,resume',
    'codex_a2a: task_id,acknowledge_result_id,expected_origin',
    'codex_a2a: task_id,timeout',
    'codex_a2a: context_id,page_size',
    'codex_a2a: task_id',
  ]);
});

test('bad arguments and a broken state are told, and nothing runs', async () => {
  const { url, backend } = await serve();
  const hermes = startHermes(url);
  for (const [tool, args, words] of [
    ['call', 'text', /must be of type object/],
    ['call', { message: ' ' }, /message is required/],
    ['call', { message: 7 }, /message must be of type string/],
    ['call', { message: 'a', origin: { other: 'x' } }, /origin takes only/],
    ['call', { message: 'a', message_id: 'x'.repeat(257) }, /at most 256/],
    ['call', { message: 'a', resume: true }, /resume needs/],
    ['call', { message: 'a', model: 'gpt-5.5' }, /takes no model/],
    ['get', null, /task_id is required/],
    ['cancel', { task_id: 'local-0' }, /no known handle/],
    ['wait', { task_id: 'local-0', timeout: 301 }, /from 1 to 300/],
    ['list', { page_size: true }, /must be of type integer/],
  ])
    expect(await hermes[tool](args)).toEqual(failure(words));

  hermes.writeState('{ broken');
  expect(await hermes.call({ message: 'a' })).toEqual(failure(/The plugin failed/));
  expect([backend.runs, hermes.stateText()]).toEqual([[], '{ broken']);
});

test('a job keeps its origin, takes a receipt for its present result only, and is listed', async () => {
  const hermes = startHermes((await serve()).url);
  const origin = { conversation_id: 'chat' };
  const { handle, task, handleInfo } = await hermes.ask({
    message: 'a',
    origin,
    context_id: 'c',
    model: null,
  });
  await hermes.ask({ message: 'b' });
  const get = (args) => hermes.get({ task_id: handle, ...args });

  expect(task.metadata).toMatchObject({ origin, resultId: handleInfo.result_id });
  expect(await get({ expected_origin: { conversation_id: 'x' } })).toMatchObject(failure(/another origin/));
  expect(await get({ acknowledge_result_id: 'old' })).toMatchObject(failure(/present result/));
  expect(await get({ expected_origin: origin, acknowledge_result_id: handleInfo.result_id })).toMatchObject({
    handleInfo: { acknowledged_result_id: handleInfo.result_id },
  });
  expect(await hermes.list({ context_id: 'c' })).toMatchObject({
    ok: true,
    handles: [{ handle_id: handle }],
    remote: { tasks: [{ id: task.id }] },
  });
});

describe('a job runs once', () => {
  test('when its message_id is repeated, and other words under that id change nothing', async () => {
    const { url, backend } = await serve();
    const hermes = startHermes(url);
    const replies = await Promise.all([1, 2, 3].map(() => hermes.ask({ message: 'a', message_id: 'm' })));
    expect(new Set(replies.map(({ handle }) => handle)).size).toBe(1);
    expect(await hermes.call({ message: 'b', message_id: 'm' })).toMatchObject({
      ...failure(/^IDEMPOTENCY_CONFLICT/),
      handleInfo: { state: 'TASK_STATE_COMPLETED' },
    });
    expect(backend.runs).toEqual(['a']);
  });

  test('when one reply is lost, by a resend under the same id', async () => {
    const { url, backend } = await serve();
    const link = await faultyLink(url, () => link.requests.length === 1 && 'drop reply');
    expect(answerOf((await startHermes(link.url).ask({ message: 'a' })).task)).toBe('a');
    expect(link.sent().map(({ params }) => params)).toEqual(Array(2).fill(link.sent()[0].params));
    expect(backend.runs).toEqual(['a']);
  });

  test('when every reply is lost: a later Hermes finds it among the tasks of its context', async () => {
    const { url, backend, send } = await serve();
    const link = await faultyLink(url, (method) =>
      method === 'SendMessage' ? 'drop reply' : 'drop request',
    );
    const first = startHermes(link.url);
    const lost = await first.call({ message: 'mine', context_id: 'c' });
    expect(lost).toMatchObject(UNKNOWN);
    await first.kill();
    await Promise.all(Array.from({ length: 101 }, () => send('other', { contextId: 'c' })));

    link.fault = () => undefined;
    expect(answerOf((await first.start().get({ task_id: lost.handle })).task)).toBe('mine');
    expect(backend.runs.filter((prompt) => prompt === 'mine')).toHaveLength(1);
  });

  test.each([
    ['a dropped request', 'drop request'],
    ['a 502', (response) => response.writeHead(502).end()],
    ['a 408', (response) => response.writeHead(408).end()],
    ['an internal error with a reason', rpcError(-32603, 'PLUGIN_FAILED')],
    ['a router that stops', rpcError(-32000, 'ROUTER_STOPPING')],
    ['an invalid agent response', rpcError(-32006, 'INVALID_AGENT_RESPONSE')],
    ['a reply that is not JSON', (response) => response.end('<html>')],
    ['silence', () => {}],
  ])('after %s: it is unknown, takes no other task for its own, and resumes', async (_, fault) => {
    const { url, backend, send } = await serve();
    await send('other', { contextId: 'c' });
    const link = await faultyLink(url, onSend(fault));
    const hermes = startHermes(link.url, { timeout: 1 });
    const lost = await hermes.call({ message: 'mine', context_id: 'c' });
    expect(lost).toMatchObject(UNKNOWN);
    hermes.configure({ timeout: 30 });
    expect(await hermes.get({ task_id: lost.handle })).toMatchObject(UNKNOWN);

    const resume = { message: 'mine', task_id: lost.handle, resume: true };
    link.fault = onSend((response) => response.writeHead(403).end());
    expect(await hermes.call(resume)).toMatchObject(UNKNOWN);
    link.fault = () => undefined;
    await hermes.ask(resume);
    expect((await hermes.ask(resume)).handle).toBe(lost.handle);
    expect(backend.runs).toEqual(['other', 'mine']);
  });

  test('when the router has lost its state: the job is unknown, and is not sent again', async () => {
    const link = await faultyLink((await serve()).url);
    const hermes = startHermes(link.url);
    const { handle } = await hermes.call({ message: 'hold', message_id: 'm' });
    const empty = await serve();
    link.target = empty.url;
    await expect.poll(hermes.woken).toEqual([handle]);
    expect(await hermes.call({ message: 'hold', message_id: 'm' })).toMatchObject(UNKNOWN);
    expect(empty.backend.runs).toEqual([]);
  });
});

test("a plugin's refusal is one, and is not sent again", async () => {
  const refuse = () => {
    throw new RouterError('NOT_TODAY', 'Not today.');
  };
  const { url, router } = await serve();
  router.hooks.task.admit.tap('guard', refuse);
  const link = await faultyLink(url);
  const refused = await startHermes(link.url).call({ message: 'a' });
  expect([refused.error, refused.state, link.sent().length]).toEqual(['NOT_TODAY: Not today.', undefined, 1]);
});

test('a router that is down has plainly not taken the job, and a wait outlasts its restart', async () => {
  const { url, router, stateDir, backend } = await serve();
  const hermes = startHermes(url);
  const { handle } = await hermes.call({ message: 'a' });
  await expect.poll(() => hermes.saved(handle).state).toBe('TASK_STATE_COMPLETED');
  await router.stop();

  const waiting = hermes.wait({ task_id: handle });
  const refused = await hermes.call({ message: 'b' });
  expect(refused).toMatchObject({ ...failure(/Cannot reach/), handleInfo: { state: 'TASK_STATE_REJECTED' } });
  expect(refused.state).toBeUndefined();
  expect(await hermes.list({})).toMatchObject({ ok: false, handles: [{}, {}] });
  const entry = a2aInbound({ port: Number(new URL(url).port), agents: ['agent'] });
  await startRouter({ backend }, { stateDir, plugins: [entry] });
  expect(answerOf((await waiting).task)).toBe('a');
});

describe('the state', () => {
  test('drops its oldest finished handles past 200, and keeps open and unread ones', async () => {
    const { url, submit } = await serve();
    const home = hermesHome(url, { wake: false });
    const old = (handle_id, updated_at, fields) => ({
      ...{ handle_id, updated_at, endpoint: url, rpc_id: 'of codex-a2a-gateway' },
      ...{ state: 'TASK_STATE_COMPLETED', ...fields },
    });
    const open = old('open', 0, { state: 'TASK_STATE_WORKING', remote_task_id: (await submit('hold')).id });
    const unread = old('unread', 0, { owner: 'gone', result_id: 'r' });
    const finished = Array.from({ length: 200 }, (_, at) => old(`done-${at}`, at + 1));
    home.writeState(JSON.stringify({ handles: [open, unread, ...finished] }));

    const hermes = home.start();
    const { handle } = await hermes.ask({ message: 'new' });
    const kept = [handle, 'open', 'unread', 'done-1', 'done-0'].map((id) => hermes.saved(id) !== undefined);
    expect(kept).toEqual([true, true, true, true, false]);
    expect(await hermes.get({ task_id: 'open' })).toMatchObject({ task: { id: open.remote_task_id } });
  });

  test('loses no handle to concurrent calls in two processes', async () => {
    const home = hermesHome((await serve({}, { maxQueued: 100 })).url);
    const both = [home.start(), home.start()];
    const jobs = Array.from({ length: 40 }, (_, at) => `job ${at}`);
    const replies = await Promise.all(jobs.map((message, at) => both[at % 2].ask({ message })));
    expect(replies.map(({ task }) => answerOf(task))).toEqual(jobs);
    expect(replies.map(({ handle }) => home.saved(handle)?.result_id)).toEqual(
      replies.map(({ task }) => task.metadata.resultId),
    );
  });
});

describe('the connection', () => {
  const TOKEN = 'the-token-of-this-test';

  test('carries the token of the environment, which is in no reply, state or log', async () => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    const { url } = await serve();
    const env = { CODEX_A2A_BEARER_TOKEN: TOKEN, WRONG: `${TOKEN}-not`, BROKEN: `${TOKEN}\nx` };
    const hermes = startHermes(url, {}, { env });
    const replies = [await hermes.ask({ message: `say ${TOKEN}` })];
    for (const token_env of ['WRONG', 'BROKEN', TOKEN]) {
      hermes.configure({ token_env });
      replies.push(await hermes.call({ message: 'a' }));
    }
    expect(answerOf(replies[0].task)).toBe('say [token]');
    expect(replies.slice(1)).toMatchObject([/^UNAUTHENTICATED/, /cannot carry/, /is not set/].map(failure));
    expect(JSON.stringify(replies) + hermes.stateText() + hermes.log()).not.toContain(TOKEN);
  });

  test('does not take the token to an endpoint that is no longer set', async () => {
    const { url } = await serve();
    const link = await faultyLink(url);
    const hermes = startHermes(link.url, {}, { env: { CODEX_A2A_BEARER_TOKEN: TOKEN } });
    const { handle } = await hermes.ask({ message: 'a' });
    hermes.configure({ endpoint: url });
    await hermes.get({ task_id: handle });
    const tokens = link.requests.map(({ headers }) => headers.authorization);
    expect([tokens[0], tokens.at(-1)]).toEqual([`Bearer ${TOKEN}`, undefined]);
  });

  test('follows no redirect, and uses no proxy for loopback', async () => {
    const { url } = await serve();
    const other = await faultyLink(url);
    const moved = await faultyLink(url, () => (to) => to.writeHead(302, { location: other.url }).end());
    const hermes = startHermes(`${url}/agents/agent/`, {}, { env: { http_proxy: other.url } });
    expect(answerOf((await hermes.ask({ message: 'a' })).task)).toBe('a');
    hermes.configure({ endpoint: moved.url });
    const job = { message: 'b', message_id: 'm' };
    expect(await hermes.call(job)).toMatchObject(failure(/Redirects are not followed/));
    hermes.configure({ endpoint: url });
    expect(answerOf((await hermes.ask(job)).task)).toBe('b');
    expect(other.requests).toEqual([]);
  });

  test('needs https off loopback, and a plain URL', async () => {
    // Were the guard to fail, the request would go to this proxy and no further.
    const proxy = await faultyLink((await serve()).url);
    const hermes = startHermes(proxy.url, {}, { env: { http_proxy: proxy.url } });
    for (const [endpoint, words] of [
      ['http://router.invalid', /must use https/],
      [proxy.url.replace('//', '//me:secret@'), /no credentials/],
      [proxy.url.replace('http://', ''), /http or https URL/],
    ]) {
      hermes.configure({ endpoint });
      expect(await hermes.call({ message: 'a' })).toEqual(failure(words));
    }
    expect(proxy.requests).toEqual([]);
  });
});
