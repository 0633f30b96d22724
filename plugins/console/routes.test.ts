import { expect, test } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { answerOf, chunk, collect, message } from '../../core/router.fixture.js';
import { askingBackend, routerWithConsole, sessionOn } from './console.fixture.js';
import { blocksOf } from './views/blocks.js';

async function open(backend = askingBackend(), more = {}) {
  const started = await routerWithConsole({ backend }, more);
  return { ...started, ...(await sessionOn(started)), backend };
}

const titlesOf = ({ rows }) => rows.map(({ title }) => title).sort();

test("lists hold every caller's tasks under their first message, filtered and in pages", async () => {
  const { router, send, read } = await open();
  await Promise.all(Array.from({ length: 52 }, (_, at) => send(`task ${at}`)));
  await router.send({ message: message('ask one', { contextId: 'c' }) }, { agent: 'agent', caller: 'ci' });

  const first = await read('tasks');
  const second = await read(`tasks?page=${first.next}`);
  expect([first.total, first.rows.length, second.rows.length, second.next]).toEqual([53, 50, 3, '']);
  expect(new Set([...titlesOf(first), ...titlesOf(second)]).size).toBe(53);
  expect(titlesOf(await read('tasks?state=input_required&agent=agent'))).toEqual(['ask one']);
  expect(titlesOf(await read('tasks?context=c'))).toEqual(['ask one']);
  expect(await read('tasks?state=asleep')).toMatchObject({ code: 'INVALID_PARAMS' });
});

test('lists name their callers, and go by caller and by words', async () => {
  const { router, send, read } = await open();
  await router.send({ message: message('an old parser') }, { agent: 'agent', caller: 'early' });
  await router.send({ message: message('ask', { contextId: 'c' }) }, { agent: 'agent', caller: 'waiting' });
  await Promise.all(Array.from({ length: 51 }, (_, at) => send(`task ${at}`)));

  expect(await read('callers')).toEqual(['default', 'early', 'waiting']);
  expect((await read('inbox?caller=waiting')).rows).toMatchObject([{ caller: 'waiting', contextId: 'c' }]);
  expect((await read('inbox?caller=early')).total).toBe(0);
  expect(titlesOf(await read('tasks?caller=early'))).toEqual(['an old parser']);
  expect(titlesOf(await read('tasks?search=parser'))).toEqual(['an old parser']);
  expect((await read('tasks?search=parser&caller=default')).total).toBe(0);
});

test('the inbox has each task that waits for input or credentials once', async () => {
  const { send, read } = await open();
  await Promise.all(
    ['done', 'login', ...Array.from({ length: 51 }, (_, at) => `ask ${at}`)].map((text) => send(text)),
  );
  const first = await read('inbox');
  const second = await read(`inbox?page=${encodeURIComponent(first.next)}`);
  const titles = [...titlesOf(first), ...titlesOf(second)];
  expect([titles.length, new Set(titles).size, second.total, second.next]).toEqual([52, 52, 52, '']);
  expect(titles).toContain('login');
  expect(await read('overview')).toEqual({ agents: ['agent'], waiting: 52 });
});

test('a decision counts only for the request that it names, by its id and its code', async () => {
  const { send, call, reach, get } = await open();
  const { id, status } = await send('approve a b');
  const reply = async (inReplyTo, reply) =>
    (await call(`tasks/${id}/answer`, { inReplyTo, reply })).body.code;
  const first = status.message.messageId;
  expect(await reply(first, { decision: 'approve', code: 'code-b' })).toBe('WRONG_REPLY');
  expect(await reply(first, { text: 'yes' })).toBe('WRONG_REPLY');
  expect(await reply(undefined, { decision: 'approve', code: 'code-a' })).toBe('INVALID_PARAMS');
  expect((await get(id)).status).toEqual(status);

  await reply(first, { decision: 'approve', code: 'code-a' });
  const second = (await reach(id, 'INPUT_REQUIRED')).status.message.messageId;
  expect(await reply(first, { decision: 'approve', code: 'code-b' })).toBe('TASK_NOT_ASKING');
  await reply(second, { decision: 'deny', code: 'code-b', reason: 'not now' });
  expect(answerOf(await reach(id, 'COMPLETED'))).toBe('operator approve a, operator deny b not now');
});

test("a message that is sent twice runs once, as the default caller's, and can be canceled", async () => {
  const { call, reach, backend, get } = await open();
  const draft = { agent: 'agent', messageId: 'm', text: 'hold', contextId: '' };
  const [first, second] = await Promise.all([call('messages', draft), call('messages', draft)]);
  const { taskId } = first.body;
  expect(second.body).toEqual({ taskId });
  await expect.poll(() => backend.runs).toEqual(['hold']);
  await reach(taskId, 'WORKING');
  await call(`tasks/${taskId}/cancel`, {});
  expect((await get(taskId)).status.state).toBe('TASK_STATE_CANCELED');
});

test('a message is not taken for the answer to a question of its context', async () => {
  const { call, send, get } = await open();
  const { id, contextId, status } = await send('ask');
  const { body } = await call('messages', { agent: 'agent', messageId: 'm', text: 'yes', contextId });
  expect(body.code).toBe('CONTEXT_BUSY');
  expect((await get(id)).status).toEqual(status);
});

test("a plugin's direct reply is passed on", async () => {
  const plugin = { name: 'pong', setup: (router) => router.hooks.task.reply.tap('pong', () => 'pong') };
  const { call } = await open(undefined, { plugins: [plugin] });
  const { body } = await call('messages', { agent: 'agent', messageId: 'm', text: 'ping' });
  expect(body).toEqual({ reply: [{ kind: 'text', text: 'pong' }] });
});

test('a feed begins with merged chunks and the last steps, and goes on with no hole and no overlap', async () => {
  const command = (at, state, more) => ({
    kind: 'command',
    id: `c${at}`,
    command: `step ${at}`,
    state,
    ...more,
  });
  const [written, gate] = [deferred(), deferred()];
  const { submit, feed, read, get } = await open({
    name: 'long',
    async *run() {
      for (let at = 0; at < 60; at++) yield { activity: command(at, 'running') };
      for (let at = 0; at < 1000; at++) yield chunk('x', { append: true });
      written.resolve();
      await gate.promise;
      yield { activity: command(58, 'failed', { exitCode: 2, output: 'no such file' }) };
      yield { activity: { kind: 'toolCall', id: 'tool', name: 'search', state: 'completed' } };
      yield { activity: command(60, 'declined') };
      yield chunk('y', { append: true });
      throw new Error('broken');
    },
  });
  const { id } = await submit('go');
  await written.promise;
  await expect.poll(async () => answerOf(await get(id)).length).toBe(1000);

  const lines = feed(id);
  const { task } = (await lines.next()).value;
  expect(task.artifacts[0].blocks).toEqual([{ kind: 'text', text: 'x'.repeat(1000) }]);
  expect([task.timeline.from, task.timeline.items.at(-1).command]).toEqual([12, 'step 59']);
  const earlier = await read(`tasks/${id}/timeline?before=12`);
  expect(earlier.items.map(({ command, state }) => command ?? state)).toEqual([
    'submitted',
    'working',
    ...Array.from({ length: 10 }, (_, at) => `step ${at}`),
  ]);

  gate.resolve();
  const rest = await collect(lines);
  expect(rest.filter(({ step }) => step).slice(0, 3)).toMatchObject([
    { position: 60, step: { command: 'step 58', state: 'failed', exitCode: 2, output: 'no such file' } },
    { position: 62, step: { name: 'search' } },
    { position: 63, step: { state: 'denied' } },
  ]);
  expect(rest.filter(({ artifact }) => artifact)).toMatchObject([
    { artifact: { blocks: [{ text: 'y' }] }, append: true },
  ]);
  expect(rest.at(-1)).toMatchObject({ head: { state: 'failed', ended: true }, artifacts: [] });
  const [{ task: ended }] = await collect(feed(id));
  expect(ended.timeline.items.slice(-5).map(({ state }) => state)).toEqual([
    'failed',
    'unknown',
    'completed',
    'denied',
    'failed',
  ]);
  expect(await collect(feed('none'))).toMatchObject([{ error: { code: 'TASK_NOT_FOUND' } }]);
});

test('an open feed does not keep the router from stopping', async () => {
  const { send, feed, router } = await open();
  const lines = feed((await send('ask')).id);
  expect((await lines.next()).value.task.head.request).toMatchObject({ type: 'question' });
  const rest = collect(lines).catch(() => []);
  await router.stop();
  expect((await rest).filter((line) => !line.error)).toEqual([]);
});

test("the feed's metadata stays whole, though an update has only what has changed", async () => {
  const gate = deferred();
  const working = (message, metadata) => ({ status: { message }, metadata });
  const { submit, feed } = await open({
    name: 'noting',
    async *run() {
      await gate.promise;
      yield working('first', { model: 'small' });
      yield working('second', { step: 2 });
    },
  });
  const lines = feed((await submit('go')).id);
  await lines.next();
  gate.resolve();
  const second = (await collect(lines)).find(({ head }) => head?.note === 'second');
  expect(second.head.metadata).toMatchObject({ model: 'small', step: 2 });
});

test('a file is named with its size', () => {
  const parts = ['x', 'xy'].map((content) => ({
    filename: 'a.txt',
    mediaType: 'text/plain',
    raw: btoa(content),
  }));
  expect(blocksOf(parts).map(({ text }) => text)).toEqual([
    'a.txt (text/plain, 1 byte)',
    'a.txt (text/plain, 2 bytes)',
  ]);
});
