import { expect, test } from 'vitest';
import { deferred } from '../control/index.js';
import { OPERATOR } from '../index.js';
import {
  answerOf,
  chunk,
  collect,
  echoBackend,
  message,
  startRouter,
  streamedAnswer,
} from '../router.fixture.js';

test('pages list every task once, newest first, without history or artifacts', async () => {
  const { router, send } = await startRouter({ backend: echoBackend() });
  const sent = await Promise.all(Array.from({ length: 25 }, (_, n) => send(`n${n}`)));
  const listed = [];
  let pageToken;
  do {
    const page = await router.listTasks({ pageSize: 5, pageToken });
    expect(page).toMatchObject({ pageSize: 5, totalSize: 25 });
    expect(page.tasks).toHaveLength(5);
    listed.push(...page.tasks);
    pageToken = page.nextPageToken;
  } while (pageToken);

  const times = listed.map((task) => task.status.timestamp);
  expect(listed.map((task) => task.id).sort()).toEqual(sent.map((task) => task.id).sort());
  expect(times).toEqual(times.toSorted().reverse());
  expect(Object.keys(listed[0])).toEqual(['id', 'contextId', 'status', 'metadata']);
});

test('a listing filters by context, state and inclusive time', async () => {
  const { router, send, submit, reach } = await startRouter({ backend: echoBackend() });
  const done = await send('a', { contextId: 'one' });
  await reach((await submit('hold')).id, 'WORKING');
  const count = async (params) => (await router.listTasks(params)).totalSize;
  const { timestamp } = done.status;

  expect(await count({ status: 'TASK_STATE_WORKING' })).toBe(1);
  expect(await count({ contextId: 'one', statusTimestampAfter: timestamp })).toBe(1);
  expect(await count({ contextId: 'one', statusTimestampAfter: timestamp.replace('Z', '001Z') })).toBe(0);
  expect(answerOf((await router.listTasks({ contextId: 'one', includeArtifacts: true })).tasks[0])).toBe('a');
});

async function withCallers() {
  const started = await startRouter({ backend: echoBackend() });
  const sendAs = async (caller, text, fields) =>
    (await started.router.send({ message: message(text, fields) }, { agent: 'agent', caller })).task;
  return { ...started, sendAs };
}

test("only the operator is told a task's caller, and no metadata changes that", async () => {
  const { router, sendAs, logLines } = await withCallers();
  const sent = await sendAs('alice', 'a', { metadata: { caller: 'bob' } });
  const seenBy = async (caller) => [
    await router.getTask(sent, { caller }),
    ...(await router.listTasks({}, { caller })).tasks,
  ];
  expect((await seenBy(OPERATOR)).map(({ caller }) => caller)).toEqual(['alice', 'alice']);
  for (const task of [sent, ...(await seenBy('alice'))]) expect(task).not.toHaveProperty('caller');
  await expect
    .poll(() => logLines.map((line) => JSON.parse(line)))
    .toContainEqual(expect.objectContaining({ msg: 'task settled', taskId: sent.id, caller: 'alice' }));
});

test("a filter by caller narrows a scope, and never shows another's tasks", async () => {
  const { router, sendAs } = await withCallers();
  for (const caller of ['bob', 'alice', 'bob']) await sendAs(caller, 'a');
  const count = async (scope) => (await router.listTasks({ caller: 'bob' }, { caller: scope })).totalSize;
  expect([await count(OPERATOR), await count('bob'), await count('alice')]).toEqual([2, 2, 0]);
});

test.each([
  { search: 'a'.repeat(1001) },
  { pageSize: 0 },
  { pageSize: 101 },
  { pageToken: 'nonsense' },
  { historyLength: -1 },
  { status: 'done' },
  { statusTimestampAfter: '2026-01-01T00:00:00' },
  { statusTimestampAfter: '2026-02-30T00:00:00Z' },
])('a listing refuses %o and names the field', async (params) => {
  const { router } = await startRouter({ backend: echoBackend() });
  await expect(router.listTasks(params)).rejects.toMatchObject({
    code: 'INVALID_PARAMS',
    field: Object.keys(params)[0],
  });
});

test('subscribers that join at any point see the whole text once, and one that leaves changes nothing', async () => {
  const words = Array.from({ length: 3000 }, (_, n) => `${n} `);
  const finish = deferred();
  const { router, submit, get } = await startRouter({
    backend: {
      name: 'counter',
      async *run() {
        for (const word of words) yield chunk(word, { append: true });
        await finish.promise;
      },
    },
  });
  const { id } = await submit('count');
  const leaver = router.subscribe({ id });
  await leaver.next();
  await leaver.return();

  const streams = [];
  for (let joined = ''; joined !== words.join('');) {
    const stream = router.subscribe({ id });
    const { value: first } = await stream.next();
    joined = answerOf(first.task);
    streams.push(collect(stream).then((rest) => [first, ...rest]));
    await new Promise(setImmediate);
  }
  finish.resolve();

  const all = await Promise.all(streams);
  expect(new Set(all.map(([first]) => answerOf(first.task))).size).toBeGreaterThan(5);
  for (const events of all) expect(streamedAnswer(events)).toBe(words.join(''));
  expect((await get(id)).artifacts).toEqual([{ artifactId: 'reply', parts: [{ text: words.join('') }] }]);
});

test('a task that has ended cannot be subscribed to', async () => {
  const { router, send } = await startRouter({ backend: echoBackend() });
  const { id } = await send('a');
  await expect(router.subscribe({ id }).next()).rejects.toMatchObject({ code: 'TASK_ENDED' });
});

test('a page of many small values ends early, since they take far more memory than their JSON', async () => {
  const { router, send } = await startRouter({ backend: echoBackend() });
  for (let n = 0; n < 4; n++) await send('', { parts: [{ data: Array(100_000).fill([1, 2]) }] });
  const first = await router.listTasks({ historyLength: 1 });
  const second = await router.listTasks({ historyLength: 1, pageToken: first.nextPageToken });
  expect([first.tasks.length, second.tasks.length]).toEqual([2, 2]);
});
