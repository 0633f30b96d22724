import { randomUUID } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { repository, sh, shellBackend } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { deferred } from '../../core/control/index.js';
import { OPERATOR } from '../../core/index.js';
import { chunk, limitedBackend, message, promptOf } from '../../core/router.fixture.js';
import { bearerAuth, executionPreferences, gitWorktrees } from '../index.js';
import { MAX_FILE_BYTES } from './api/index.js';
import { askingBackend, routerWithConsole, sessionOn } from './console.fixture.js';

const OWN = { caller: 'default', agent: 'agent', contextId: 'c' };

async function open(backend = askingBackend(), more = {}, settings = {}) {
  const started = await routerWithConsole({ backend, ...settings }, more);
  const { call, read } = await sessionOn(started);
  const post = async (path, fields) => (await call(path, { messageId: randomUUID(), ...fields })).body;
  const conversation = (query) =>
    read(
      `conversation?${new URLSearchParams({ caller: 'default', agent: 'agent', context: 'c', ...query })}`,
    );
  const exchange = (id) => read(`tasks/${id}/exchange`);
  /** Each remark and answer of a task, as one line. */
  async function linesOf({ id }) {
    const { remarks, answers } = await exchange(id);
    return [...remarks, ...answers].map(
      ({ kind = 'answer', sender, fate, blocks }) =>
        `${[kind, sender, fate].filter(Boolean).join(' ')}: ${blocks.map(({ text }) => text).join(' / ')}`,
    );
  }
  return {
    ...started,
    backend,
    call,
    read,
    conversation,
    exchange,
    transcript: async (query) => (await Promise.all((await conversation(query)).tasks.map(linesOf))).flat(),
    reply: (text, fields) => post('replies', { ...OWN, text, ...fields }),
    compose: (text, fields) => post('messages', { agent: 'agent', text, ...fields }),
    destination: (context) => read(`destination?${new URLSearchParams({ agent: 'agent', context })}`),
    sendAs: async (caller, text, fields, scope) =>
      (await started.router.send({ message: message(text, fields) }, { agent: 'agent', caller, ...scope }))
        .task,
    count: async () => (await started.router.listTasks({}, { caller: OPERATOR })).totalSize,
  };
}

const inC = { contextId: 'c' };

test('a conversation has its prompts, steering, requests, replies and answers in order', async () => {
  const { send, submit, reply, reach, call, backend, transcript } = await open();
  const asking = await send('ask', inC);
  // Who replied is the router's own record.
  await send('red', { taskId: asking.id, metadata: { sender: 'operator' } });
  const { id, status } = await send('approve ls', inC);
  const decision = { decision: 'deny', code: 'code-ls', reason: 'not now' };
  await call(`tasks/${id}/answer`, { inReplyTo: status.message.messageId, reply: decision });
  const held = await submit('hold', inC);
  await reach(held.id, 'WORKING');
  expect(await reply('use tabs', { taskId: held.id })).toEqual({ taskId: held.id, as: 'steering' });
  backend.release('hold');
  await reach(held.id, 'COMPLETED');

  expect(await transcript()).toEqual([
    'prompt: ask',
    'request: Which colour?',
    'reply caller: red',
    'answer: Painted red.',
    'prompt: approve ls',
    'request: ls',
    'reply operator: Deny / not now',
    'answer: operator deny ls not now',
    'prompt: hold',
    'steering: use tabs',
    'answer: hold',
    'answer: use tabs',
  ]);
});

test("a form's questions are there once, and its secret answers not at all", async () => {
  const questions = [
    { id: 'user', question: 'Who?' },
    { id: 'word', question: 'Password?', isSecret: true },
  ];
  const parts = [{ text: 'Who? Password?' }, { data: { type: 'question', kind: 'questions', questions } }];
  const { send, transcript } = await open({
    name: 'form',
    async *run(turn) {
      await turn.ask({ parts });
      yield chunk('in');
    },
  });
  const { id } = await send('log in', inC);
  await send('', { taskId: id, parts: [{ data: { answers: { word: 'hunter2', user: 'ann' } } }] });
  expect((await transcript()).slice(1, 3)).toEqual([
    'request: Who? / Password?',
    'reply caller: (a secret, not shown)',
  ]);
});

test('steering that never reached the agent is marked so', async () => {
  const { submit, reach, reply, cancel, transcript } = await open();
  const { id } = await submit('hold', inC);
  await reach(id, 'WORKING');
  await reply('use tabs', { taskId: id });
  await cancel(id);
  await reach(id, 'CANCELED');
  expect(await transcript()).toEqual(['prompt: hold', 'steering undelivered: use tabs']);
});

test('a reply to a parked task steers it', async () => {
  const backend = limitedBackend(new Date(Date.now() + 3600_000));
  const { submit, reply, conversation } = await open(backend, {}, { onLimit: 'wait' });
  const { id } = await submit('work', inC);
  await expect.poll(async () => (await conversation()).open).toEqual({ id, stage: 'parked' });
  expect(await reply('try now', { taskId: id })).toEqual({ taskId: id, as: 'steering' });
});

test.each(['ask', 'approve ls'])('a reply is not taken for the answer to "%s"', async (prompt) => {
  const { send, reply, get, count } = await open();
  const { id, status } = await send(prompt, inC);
  for (const taskId of [id, undefined, 'gone'])
    expect(await reply('yes', { taskId })).toMatchObject({
      code: 'CONTEXT_BUSY',
      message: expect.stringContaining('not taken for the answer'),
    });
  expect([(await get(id)).status, await count()]).toEqual([status, 1]);
});

test('nor for that to a question which is asked while the reply is on its way', async () => {
  const [arrived, asked] = [deferred(), deferred()];
  const pause = async ({ isSteering }) => {
    if (!isSteering) return;
    arrived.resolve();
    await asked.promise;
  };
  const { submit, reach, reply, get } = await open(
    {
      name: 'late',
      async *run(turn) {
        await arrived.promise;
        await turn.ask('Delete it all?');
        yield chunk('deleted');
      },
    },
    { plugins: [{ name: 'pause', setup: (router) => router.hooks.task.admit.tapPromise('pause', pause) }] },
  );
  const { id } = await submit('go', inC);
  await reach(id, 'WORKING');
  const replied = reply('go ahead with it', { taskId: id });
  const { status } = await reach(id, 'INPUT_REQUIRED');
  asked.resolve();
  expect([(await replied).code, (await get(id)).status]).toEqual(['CONTEXT_BUSY', status]);
});

test('a late "yes" neither steers nor becomes a task', async () => {
  const { submit, reach, reply, transcript } = await open();
  const { id } = await submit('hold', inC);
  await reach(id, 'WORKING');
  expect((await reply('yes', { taskId: id })).message).toContain('To steer it, use other words.');
  expect(await transcript()).toEqual(['prompt: hold']);
});

test('a reply to a task that has ended is the next task, once, whichever task its retries name', async () => {
  const { send, reply, reach, backend } = await open();
  const { id } = await send('first', inC);
  const sent = await reply('second', { taskId: id, messageId: 'm' });
  expect(sent.as).toBe('task');
  for (const taskId of [id, sent.taskId, undefined])
    expect(await reply('second', { taskId, messageId: 'm' })).toEqual({ taskId: sent.taskId, as: 'repeat' });
  expect((await reply('second, edited', { messageId: 'm' })).code).toBe('ALREADY_SENT');
  await reach(sent.taskId, 'COMPLETED');
  expect(backend.runs).toEqual(['first', 'second']);
});

test('a reply that races with the end of its task, and with its own retry, runs once', async () => {
  const { submit, reply, router, backend } = await open();
  const expected = [];
  for (let round = 0; round < 20; round++) {
    const [first, second] = [`hold ${round}`, `next ${round}`];
    const { id } = await submit(first, inC);
    await expect.poll(() => backend.runs.at(-1), { interval: 1 }).toBe(first);
    setTimeout(() => backend.release(first), round / 2);
    const sent = await Promise.all([1, 2].map(() => reply(second, { taskId: id, messageId: second })));
    expect(sent[0].taskId).toBe(sent[1].taskId);
    await router.waitForTask({ id: sent[0].taskId });
    expected.push(first, second);
  }
  expect(backend.runs).toEqual(expected);
});

test("two callers' contexts of one name are two conversations, and a reply joins the one it names", async () => {
  const { sendAs, reply, reach, conversation, transcript, count } = await open();
  const hers = await sendAs('alice', 'ask', inC);
  expect((await conversation()).code).toBe('CONTEXT_NOT_FOUND');
  expect((await reply('mine')).code).toBe('CONTEXT_NOT_FOUND');
  expect((await reply('mine', { caller: 'alice', taskId: hers.id })).code).toBe('CONTEXT_BUSY');
  expect(await count()).toBe(1);

  await sendAs('default', 'one', inC);
  await reach((await reply('two', { taskId: hers.id })).taskId, 'COMPLETED');
  expect(await transcript()).toEqual(['prompt: one', 'answer: one', 'prompt: two', 'answer: two']);
  expect(await transcript({ caller: 'alice' })).toEqual(['prompt: ask', 'request: Which colour?']);
});

test("in another caller's conversation a reply steers or goes on, as the operator's", async () => {
  const { router, backend, reply, conversation, exchange } = await open();
  const alice = { agent: 'agent', caller: 'alice' };
  const first = message('hold', inC);
  const { id } = (await router.submit({ message: first }, alice)).task;
  await expect.poll(() => backend.runs).toEqual(['hold']);
  const versionOf = async () => (await conversation({ caller: 'alice' })).tasks[0].version;
  const before = await versionOf();
  const steering = { caller: 'alice', taskId: id, messageId: 'steering' };
  expect(await reply('faster', steering)).toEqual({ taskId: id, as: 'steering' });
  expect(await reply('faster', steering)).toEqual({ taskId: id, as: 'repeat' });
  expect(await versionOf()).not.toBe(before);
  backend.release('hold');
  const steered = await router.waitForTask({ id }, alice);
  expect(steered.metadata).toMatchObject({
    requestMessageId: first.messageId,
    operatorMessageId: 'steering',
  });

  const { taskId } = await reply('and then', { caller: 'alice', messageId: 'next' });
  const next = await router.waitForTask({ id: taskId }, alice);
  expect(next).toMatchObject({
    contextId: 'c',
    metadata: { agent: 'agent', createdAt: expect.any(String), requestMessageId: 'next' },
    history: [{ metadata: { sender: 'operator' } }],
  });
  // A caller cannot pose as the operator.
  const posing = message('posing', { ...inC, metadata: { sender: 'operator' } });
  const { task } = await router.send({ message: posing }, alice);
  const remarks = (await Promise.all([id, taskId, task.id].map(exchange))).flatMap((one) => one.remarks);
  expect(remarks.map(({ byOperator }) => byOperator)).toEqual([false, true, true, false]);
  expect(backend.runs).toEqual(['hold', 'faster', 'and then', 'posing']);
});

test('of 1,000 tasks, queued or ended, it lists few, in order, and counts the rest', async () => {
  const { submit, conversation, backend, router, reach } = await open();
  const ids = [(await submit('hold', inC)).id];
  await reach(ids[0], 'WORKING');
  for (let at = 1; at < 1000; at++) ids.push((await submit(`task ${at}`, inC)).id);
  const listed = async (query) => {
    const { earlier, tasks, later, open } = await conversation(query);
    return [earlier, tasks.map(({ id }) => id), later, open];
  };
  expect(await listed()).toEqual([0, ids.slice(0, 10), 990, { id: ids[0], stage: 'working' }]);

  backend.release('hold');
  await router.waitForTask({ id: ids.at(-1) });
  expect(await listed()).toEqual([990, ids.slice(990), 0, undefined]);
  expect(await listed({ earlier: 745 })).toEqual([745, ids.slice(745), 0, undefined]);
  expect(await listed({ earlier: 0 })).toEqual([0, ids, 0, undefined]);
});

test("a context's name is trimmed, and its destination tells whose conversations have it", async () => {
  vi.stubEnv('BOB_TOKEN', 'the-made-up-token-of-bob');
  const plugins = [bearerAuth({ callers: { bob: { tokenEnv: 'BOB_TOKEN' } } })];
  const { sendAs, compose, destination, reach } = await open(undefined, { plugins });
  expect(await destination('c')).toEqual({ others: [] });
  await sendAs('alice', 'hers', inC);
  const his = await sendAs('bob', 'his', {}, { label: 'c' });
  const others = [
    { caller: 'alice', contextId: 'c' },
    { caller: 'bob', contextId: his.contextId },
  ];
  expect(await destination('c ')).toEqual({ others });

  await reach((await compose('one', inC)).taskId, 'COMPLETED');
  const second = await reach((await compose('ask', { contextId: ' c\u00a0' })).taskId, 'INPUT_REQUIRED');
  expect(second.contextId).toBe('c');
  expect(await destination('c ')).toMatchObject({ others, joins: { contextId: 'c', tasks: 2, asks: true } });
  expect((await destination('c'.repeat(257))).message).toMatch(/^A context’s name .*256/);
});

test('a name finds the context that has it as its label, and a closed context refuses', async () => {
  const { sendAs, compose, destination, reach, reply, router } = await open();
  const { contextId } = await sendAs('default', 'one', {}, { label: 'plans' });
  expect((await reach((await compose('two', { contextId: 'plans' })).taskId, 'COMPLETED')).contextId).toBe(
    contextId,
  );
  await router.contexts.close(contextId, { agent: 'agent' });
  expect((await destination(contextId)).joins.closed).toBe(true);
  expect((await reply('three', { contextId })).message).toContain('closed');
});

test('an agent is offered only what it supports, and refuses the rest with a reason', async () => {
  const words = askingBackend({ describe: () => ({ inputModes: ['text/plain'] }) });
  const notes = askingBackend({ describe: () => ({ inputModes: ['text/*'] }) });
  const agents = { agent: { backend: words }, notes: { backend: notes } };
  const { read, compose, count } = await open(undefined, { agents });
  expect(await read('offer?agent=agent')).toEqual({ mediaTypes: [], models: [] });
  const files = [{ name: 'logo.png', base64: 'AAEC' }];
  expect((await compose('go', { files })).message).toContain('takes no files');
  expect((await compose('go', { files, agent: 'notes' })).message).toMatch(/logo\.png.*text\/\*/);
  expect((await compose('go', { base: 'main' })).code).toBe('WORKSPACE_UNSUPPORTED');
  expect((await compose('go', { model: 'big' })).message).toContain('model');
  expect(await count()).toBe(0);
});

test('files arrive byte for byte up to the limit, and one more byte is refused', async () => {
  let arrived;
  const { compose, reach } = await open({
    name: 'files',
    *run(turn) {
      arrived = turn.message.parts.slice(1);
      yield chunk(promptOf(turn));
    },
  });
  const file = (name, bytes) => ({ name, base64: Buffer.alloc(bytes, 0xfe).toString('base64') });
  const files = [file('a.png', MAX_FILE_BYTES - 1), file('empty.txt', 0), file('b.bin', 1)];
  await reach((await compose('go', { files })).taskId, 'COMPLETED');
  expect(
    arrived.map(({ filename, mediaType, raw }, at) => [filename, mediaType, raw === files[at].base64]),
  ).toEqual([
    ['a.png', 'image/png', true],
    ['empty.txt', 'text/plain', true],
    ['b.bin', 'application/octet-stream', true],
  ]);
  expect((await compose('go', { files: [...files, file('c', 1)] })).message).toContain('10 MiB');
});

test('the repositories and models on offer are those that the default caller may have', async () => {
  const api = repository('git branch old; echo new > b.txt; git commit -qam new');
  const repositories = { api: { path: api }, hers: { path: repository(), callers: ['alice'] } };
  const models = ['small', 'big', 'barred'].map((id) => ({ id, isDefault: id === 'small', efforts: [] }));
  const backend = shellBackend(repository(), { models, settings: ['workspace', 'model'] });
  const plugins = [gitWorktrees({ repositories }), executionPreferences({ allowedModels: ['small', 'big'] })];
  const { read, compose, reach, conversation, exchange } = await open(backend, { plugins });
  expect(await read('offer?agent=agent')).toMatchObject({ repositories: ['api'], models: ['small', 'big'] });
  expect((await compose(':', { repository: 'hers' })).message).toContain('hers');
  expect((await compose(':', { repository: 'api', base: 'nowhere' })).message).toContain('nowhere');

  const { taskId } = await compose('echo more >> b.txt', { ...inC, repository: 'api', base: ' old ' });
  const { metadata } = await reach(taskId, 'COMPLETED');
  expect(metadata.workspace).toEqual({ repository: 'api', base: sh(api, 'git rev-parse old').trim() });
  expect(await conversation()).toMatchObject({ repository: 'api', base: 'old' });
  expect((await exchange(taskId)).changes).toMatchObject({ files: 1, added: 1, removed: 0 });
});
