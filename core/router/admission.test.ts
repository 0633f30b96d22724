import { describe, expect, test } from 'vitest';
import { OPERATOR } from '../index.js';
import { answerOf, echoBackend, message, startRouter } from '../router.fixture.js';

describe('a repeated messageId', () => {
  test('returns the same task and runs nothing, also concurrently and after a restart', async () => {
    const backend = echoBackend();
    const first = await startRouter({ backend });
    const tasks = await Promise.all(Array.from({ length: 10 }, () => first.send('once', { messageId: 'm' })));
    await first.router.stop();
    const second = await startRouter({ backend }, { stateDir: first.stateDir });
    tasks.push(await second.send('once', { messageId: 'm' }));

    expect(new Set(tasks.map((task) => task.id)).size).toBe(1);
    expect(tasks.map(answerOf)).toEqual(Array(11).fill('once'));
    expect(backend.runs).toEqual(['once']);
  });

  test('may name the context that the first send was given, and may order its metadata differently', async () => {
    const { send } = await startRouter({ backend: echoBackend() });
    const { id, contextId } = await send('a', { messageId: 'm', metadata: { x: 1, y: 2 } });
    expect(await send('a', { messageId: 'm', contextId, metadata: { y: 2, x: 1 } })).toMatchObject({ id });
  });

  test.each([
    ['text', 'b', {}],
    ['metadata', 'a', { metadata: { x: 1 } }],
    ['context', 'a', { contextId: 'other' }],
  ])('with other %s is a conflict', async (_, text, fields) => {
    const { send } = await startRouter({ backend: echoBackend() });
    await send('a', { messageId: 'm' });
    await expect(send(text, { messageId: 'm', ...fields })).rejects.toMatchObject({
      code: 'IDEMPOTENCY_CONFLICT',
    });
  });

  test('runs again for an agent that does not deduplicate', async () => {
    const backend = echoBackend();
    const { send } = await startRouter({ backend, deduplicate: false });
    await send('a', { messageId: 'm' });
    await send('b', { messageId: 'm' });
    expect(backend.runs).toEqual(['a', 'b']);
  });

  test('is answered even while the queue is full', async () => {
    const { submit, reach } = await startRouter({ backend: echoBackend(), concurrency: 1, maxQueued: 1 });
    await reach((await submit('hold')).id, 'WORKING');
    const { id } = await submit('queued', { messageId: 'm' });
    expect(await submit('queued', { messageId: 'm' })).toMatchObject({ id });
  });
});

test('a full queue refuses exactly the messages past its limit, as retryable, and keeps nothing of them', async () => {
  const backend = echoBackend();
  const { router, submit, send, reach } = await startRouter({ backend, concurrency: 1, maxQueued: 3 });
  await reach((await submit('hold')).id, 'WORKING');
  const results = await Promise.allSettled(
    [1, 2, 3, 4, 5].map((n) => submit(`n${n}`, { messageId: `m${n}` })),
  );

  expect(results.map(({ status }) => status)).toEqual([
    'fulfilled',
    'fulfilled',
    'fulfilled',
    'rejected',
    'rejected',
  ]);
  expect(results[4].reason).toMatchObject({ code: 'SERVER_OVERLOADED', retryable: true });
  expect((await router.listTasks()).totalSize).toBe(4);
  backend.release('hold');
  await reach(results[2].value.id, 'COMPLETED');
  expect(answerOf(await send('n5', { messageId: 'm5' }))).toBe('n5');
});

test.each([
  ['no parts', { parts: [] }, 'INVALID_PARAMS'],
  ['a part with two contents', { parts: [{ text: 'a', url: 'b' }] }, 'INVALID_PARAMS'],
  ['the role of an agent', { role: 'ROLE_AGENT' }, 'INVALID_PARAMS'],
  ['a line break in an id', { contextId: 'a\nb' }, 'INVALID_PARAMS'],
  ['an unknown task', { taskId: 'none' }, 'TASK_NOT_FOUND'],
  [
    'a media type that the backend does not take',
    { parts: [{ raw: 'AAAA', mediaType: 'image/png' }] },
    'CONTENT_TYPE_NOT_SUPPORTED',
  ],
])('a message with %s is refused and creates nothing', async (_, fields, code) => {
  const { router, send } = await startRouter({
    backend: echoBackend({ describe: () => ({ inputModes: ['text/*'] }) }),
  });
  await expect(send('a', fields)).rejects.toMatchObject({ code });
  expect((await router.listTasks()).totalSize).toBe(0);
});

test('a message is refused if its task has ended, if it replies to no open question, and if it names another context', async () => {
  const { send, submit } = await startRouter({ backend: echoBackend() });
  const done = await send('a');
  const running = await submit('hold');
  await expect(send('b', { taskId: done.id })).rejects.toMatchObject({ code: 'TASK_NOT_ASKING' });
  await expect(
    send('b', { taskId: running.id, metadata: { inReplyTo: 'a-question' } }),
  ).rejects.toMatchObject({ code: 'TASK_NOT_ASKING' });
  await expect(send('b', { taskId: done.id, contextId: 'other' })).rejects.toMatchObject({
    code: 'TASK_CONTEXT_MISMATCH',
  });
});

test('a task carries the metadata that clients recover by', async () => {
  const { send, submit } = await startRouter({ backend: echoBackend() });
  const origin = { conversation_id: 'c', question_id: 7, secret: 'x' };
  expect((await send('a', { messageId: 'm', metadata: { origin } })).metadata).toEqual({
    agent: 'agent',
    requestMessageId: 'm',
    origin: { conversation_id: 'c' },
    resultDelivery: 'pull',
    createdAt: expect.stringMatching(/Z$/),
    resultId: expect.stringMatching(/^result-[0-9a-f]{64}$/),
  });
  expect((await submit('hold')).metadata).toMatchObject({ origin: {}, resultId: null });
});

test('tasks, contexts and message ids of one caller do not exist for another', async () => {
  const backend = echoBackend();
  const { router } = await startRouter({ backend });
  const ids = { messageId: 'm', contextId: 'c' };
  const configuration = { returnImmediately: true };
  const { task } = await router.send(
    { message: message('hold', ids), configuration },
    { agent: 'agent', caller: 'a' },
  );
  const other = { agent: 'agent', caller: 'b' };

  expect(answerOf((await router.send({ message: message('mine', ids) }, other)).task)).toBe('mine');
  const calls = await Promise.allSettled([
    router.getTask({ id: task.id }, other),
    router.cancelTask({ id: task.id }, other),
    router.subscribe({ id: task.id }, other).next(),
    router.send({ message: message('x', { taskId: task.id }) }, other),
    router.getTask({ id: task.id }, { caller: 'a', agent: 'another' }),
  ]);
  expect(calls.map(({ reason }) => reason?.code)).toEqual(Array(5).fill('TASK_NOT_FOUND'));
  expect((await router.listTasks({}, other)).totalSize).toBe(1);
  expect((await router.listTasks({}, { caller: OPERATOR })).totalSize).toBe(2);
});

test('a context can be closed once it is idle, and then takes no message', async () => {
  const closed = [];
  const backend = echoBackend({ closeContext: (_, { contextId }) => void closed.push(contextId) });
  const { router, submit, send, cancel, get } = await startRouter({ backend });
  const { id } = await submit('hold', { contextId: 'c' });
  await expect(router.contexts.close('c', { agent: 'agent' })).rejects.toMatchObject({
    code: 'CONTEXT_BUSY',
  });
  await cancel(id);
  await router.contexts.close('c', { agent: 'agent' });

  expect(closed).toEqual(['c']);
  await expect(send('a', { contextId: 'c' })).rejects.toMatchObject({ code: 'CONTEXT_NOT_OPEN' });
  expect((await get(id)).id).toBe(id);
});

test("a caller cannot mark its message as the operator's, and may use `sender` for a name of its own", async () => {
  const { router, send, get } = await startRouter({ backend: echoBackend() });
  const stored = async ({ id }) => [
    (await get(id)).history[0].metadata,
    (await router.logOf({ id }))[0].sender,
  ];
  for (const sender of ['operator', 'expiry', 'plugin'])
    expect(await stored(await send('a', { metadata: { sender, x: 1 } }))).toEqual([{ x: 1 }, 'caller']);
  expect(await stored(await send('a', { metadata: { sender: 'ann' } }))).toEqual([
    { sender: 'ann' },
    'caller',
  ]);
  const { task } = await router.send({ message: message('a') }, { agent: 'agent', byOperator: true });
  expect(await stored(task)).toEqual([{ sender: 'operator' }, 'operator']);
});
