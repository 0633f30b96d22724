import { expect, test } from 'vitest';
import { deferred } from '../control/index.js';
import { answerOf, chunk, collect, echoBackend, startRouter, streamedAnswer } from '../router.fixture.js';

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

test.each([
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
