import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { advance, create } from '../log/state-machine.js';
import { TaskReader } from './task-reader.js';
import { OPERATOR, Queries } from '../router/queries.js';

export const SEED = Number(process.env.SEED ?? 20261231);
const at = (ms) => new Date(ms).toISOString();
const KEY = { caller: 'alice', agent: 'a', contextId: 'c' };
export const END = { type: 'end', state: 'TASK_STATE_COMPLETED' };
export const chunk = (text) => ({
  type: 'artifact',
  artifact: { artifactId: 'r', parts: [{ text }] },
  append: true,
  lastChunk: false,
});

/** Admits a task as the core does. `seen` is given the facts. */
export async function add(
  store,
  { time = 1000, messageId = crypto.randomUUID(), label, privateParts, seen = () => {}, ...given } = {},
) {
  const key = { ...KEY, ...given };
  const change = await store.admit({ ...key, messageId, label, runsOn: key.agent }, (facts) => {
    seen(facts);
    if (facts.repeat) return { task: facts.repeat.task, entries: [] };
    const message = { messageId, role: 'ROLE_USER', parts: [{ text: 'hi' }] };
    const step = create(
      { ...key, runsOn: key.agent, id: crypto.randomUUID() },
      { message, isPrivate: !!privateParts },
      {},
      at(time),
    );
    const context = {
      ...key,
      label,
      ...facts.context,
      turns: (facts.context?.turns ?? 0) + 1,
      updatedAt: at(time),
    };
    return { ...step, context, privateParts, receipt: { messageId, hash: 'h', taskId: step.task.id } };
  });
  return change.task;
}

export const move = async (store, { id }, commands, time = 2000) =>
  (await store.append(id, (task) => advance(task, commands, at(time)))).task;

/** What the core relies on. `open` gives an empty storage, and `reopen` the same data as another process would have it. */
export function storageContract(open) {
  describe('a store', () => {
    test('commits records with a change or not at all, and prunes those that name their task', async () => {
      const { store } = await open();
      const task = await add(store);
      const record = (key, taskId) => ({ space: 's', key, decide: () => key, taskId });
      const end = (records) =>
        store.append(task.id, (now) => ({ ...advance(now, [END], at(2000)), records }));
      await expect(end([record('a'), { ...record('b'), decide: () => 1n }])).rejects.toThrow();
      expect([await store.records('s', ''), (await store.task(task.id)).seq]).toEqual([[], task.seq]);
      await end([record('its own', task.id), record('other')]);
      expect(await store.records('s', '')).toHaveLength(2);
      await store.prune(3000, 10);
      expect(await store.records('s', '')).toEqual([['other', 'other']]);
    });

    test('counts the queued and the waiting tasks of an agent', async () => {
      const { store } = await open();
      const ask = { type: 'ask', state: 'TASK_STATE_INPUT_REQUIRED', question: { id: 'q', parts: [] } };
      await move(store, await add(store), [{ type: 'begin' }, ask]);
      await move(store, await add(store, { contextId: 'working' }), [{ type: 'begin' }]);
      await Promise.all([add(store), add(store), add(store, { agent: 'b' })]);
      const seen = vi.fn();
      await add(store, { seen });
      expect(seen.mock.calls[0][0]).toMatchObject({ queued: 2, waiting: 1 });
    });

    test('takes one of many equal messages, and keeps the order of a context', async () => {
      const { store } = await open();
      const same = await Promise.all(
        [1, 2, 3, 4, 5, 6].map((n) => add(store, { messageId: 'm', contextId: `c${n}` })),
      );
      expect(new Set(same.map(({ id }) => id)).size).toBe(1);
      await Promise.all([1, 2, 3, 4].map(() => add(store)));
      const [first, second] = [
        await add(store, { contextId: 'd', time: 9 }),
        await add(store, { contextId: 'd', time: 1 }),
      ];
      expect([(await store.context(KEY)).turns, (await store.head(first)).id]).toEqual([4, first.id]);
      await move(store, first, [END]);
      expect(
        (await store.heads()).map(({ contextId, id }) => (id === second.id ? 'second' : contextId)),
      ).toEqual([same[0].contextId, 'c', 'second']);
    });

    test('tells an admission what bears on it', async () => {
      const { store } = await open();
      const head = await add(store, { label: 'l' });
      await move(store, await add(store, { contextId: 'other' }), [{ type: 'begin' }]);
      await add(store, { agent: 'b' });
      const seen = vi.fn();
      await add(store, { label: 'l', seen });
      await add(store, { label: 'l', caller: 'bob', seen });
      expect(seen.mock.calls.flat()).toMatchObject([
        { context: { turns: 1 }, labelled: KEY, addressed: { id: head.id }, queued: 1 },
        { context: undefined, labelled: undefined, addressed: undefined, queued: 2 },
      ]);
      expect([
        await store.countContexts(KEY),
        await store.contexts({ ...KEY, label: 'other' }, 5),
      ]).toMatchObject([2, [{ contextId: 'other' }]]);
    });

    test('gives appends one at a time, wakes its watchers, and writes nothing of one that is refused', async () => {
      const { store } = await open();
      const task = await add(store);
      const woken = vi.fn();
      store.watch(task.id, woken);
      const refusal = new Error('refused');
      const refused = store
        .append(task.id, () => {
          throw refusal;
        })
        .catch((error) => error);
      await Promise.all(Array.from({ length: 20 }, () => move(store, task, [chunk('x')])));
      expect([await refused, (await store.task(task.id)).seq]).toEqual([refusal, task.seq + 20]);
      await expect.poll(() => woken.mock.calls.length).toBeGreaterThan(0);
      await expect(move(store, { id: 'none' }, [END])).rejects.toMatchObject({ code: 'TASK_NOT_FOUND' });
    });

    test('gives back any log whole, from any place, also to the next process', async () => {
      const storage = await open();
      const texts = fc.oneof(
        fc.string({ unit: 'binary' }),
        fc.constantFrom('\0', '\ud800', 'long'.repeat(3000)),
      );
      const logs = [];
      for (const commits of fc.sample(fc.array(fc.array(texts, { minLength: 1 }), { minLength: 1 }), {
        seed: SEED,
        numRuns: 25,
      })) {
        const task = await add(storage.store);
        for (const commit of commits) await move(storage.store, task, commit.map(chunk));
        logs.push([task, commits.flat()]);
      }
      async function check(store) {
        for (const [{ id, seq }, all] of logs) {
          for (const from of [0, all.length >> 1]) {
            const read = [];
            for (let page; (page = await store.entries(id, seq + from + read.length)).length > 0;)
              read.push(...page);
            expect(read.map(({ artifact }) => artifact.parts[0].text)).toEqual(all.slice(from));
            expect(await store.entries(id, seq + from, 1)).toMatchObject([{ seq: seq + from + 1 }]);
          }
        }
      }
      await check(storage.store);
      await check((await storage.reopen()).store);
    });

    test('pages through any filter with each task once, newest first, and counts them', async () => {
      const { store } = await open();
      const fields = {
        caller: fc.constantFrom('alice', 'bob'),
        agent: fc.constantFrom('a', 'b'),
        contextId: fc.constantFrom('c', 'd', 'e'),
      };
      const state = fc.constantFrom('TASK_STATE_SUBMITTED', 'TASK_STATE_COMPLETED', 'TASK_STATE_FAILED');
      const time = fc.integer({ min: 1, max: 8 });
      const all = [];
      for (const { ends, ...given } of fc.sample(fc.record({ ...fields, time, ends: state }), {
        seed: SEED,
        numRuns: 80,
      })) {
        const task = await add(store, given);
        all.unshift(
          ends === 'TASK_STATE_SUBMITTED'
            ? task
            : await move(store, task, [{ ...END, state: ends }], given.time + 1),
        );
      }
      const queries = new Queries(store, new TaskReader(store));
      const filters = fc.record(
        { ...fields, status: state, since: time, pageSize: fc.integer({ min: 1, max: 30 }) },
        { requiredKeys: ['pageSize'] },
      );
      const pagesRight = fc.asyncProperty(
        filters,
        async ({ caller, agent, contextId, status, since, pageSize }) => {
          const fits = (task) =>
            Object.entries({ caller, agent, contextId }).every(
              ([key, value]) => (value ?? task[key]) === task[key],
            ) &&
            (status ?? task.status.state) === task.status.state &&
            task.status.timestamp >= at(since ?? 0);
          const expected = all
            .filter(fits)
            .sort((a, b) => b.status.timestamp.localeCompare(a.status.timestamp))
            .map(({ id }) => id);
          const listed = [];
          for (let page; page?.nextPageToken !== ''; listed.push(...page.tasks.map(({ id }) => id))) {
            const params = {
              contextId,
              status,
              pageSize,
              statusTimestampAfter: since && at(since),
              pageToken: page?.nextPageToken,
            };
            page = await queries.listTasks(params, { caller: caller ?? OPERATOR, agent });
            expect(page.totalSize).toBe(expected.length);
          }
          expect(listed).toEqual(expected);
        },
      );
      await fc.assert(pagesRight, { seed: SEED, numRuns: 150 });
    });

    test('keeps a private message until its turn begins', async () => {
      const { store } = await open();
      const task = await add(store, { privateParts: [{ text: 'secret' }] });
      expect(await store.privateParts(task)).toEqual([{ text: 'secret' }]);
      await move(store, task, [{ type: 'begin' }]);
      expect(await store.privateParts(task)).toBeUndefined();
    });

    test('changes records and contexts atomically, and lists records by prefix in the order of their bytes', async () => {
      const { store } = await open();
      await add(store);
      const count = () => [
        store.updateRecords([{ space: 's', key: 'n', decide: (n = 0) => n + 1 }]),
        store.updateContext(KEY, (context) => ({ ...context, turns: context.turns + 1 })),
      ];
      await Promise.all(Array.from({ length: 10 }, count).flat());
      expect([
        await store.record('s', 'n'),
        await store.record('t', 'n'),
        (await store.context(KEY)).turns,
      ]).toEqual([10, undefined, 11]);
      for (const key of ['p%b', 'p%B', 'p%é', 'pq', 'p%gone'])
        await store.updateRecords([{ space: 's', key: key, decide: () => ['\0'] }]);
      await store.updateRecords([{ space: 's', key: 'p%gone', decide: () => undefined }]);
      expect(await store.records('s', 'p%')).toEqual(['p%B', 'p%b', 'p%é'].map((key) => [key, ['\0']]));
    });

    test('reads only so many large tasks at once, and a listing still reaches them all', async () => {
      const { store } = await open();
      const ids = [];
      for (let time = 0; time < 7; time++) {
        const ending = { ...END, parts: [{ text: 'é'.repeat(7_000_000) }] };
        ids.unshift((await move(store, await add(store), [ending], time)).id);
      }
      expect((await store.tasks({}, 100)).length).toBeLessThan(7);
      const queries = new Queries(store, new TaskReader(store));
      const pages = [];
      for (let pageToken; pageToken !== '';) {
        const page = await queries.listTasks({ pageToken }, { caller: OPERATOR });
        pages.push(page.tasks.map(({ id }) => id));
        pageToken = page.nextPageToken;
      }
      expect(pages).toEqual([ids.slice(0, 2), ids.slice(2, 4), ids.slice(4, 6), ids.slice(6)]);
    });

    test('prunes only tasks that ended in time, with their records, and keeps their receipts', async () => {
      const { store } = await open();
      const [old, late, waiting] = [await add(store, { messageId: 'm' }), await add(store), await add(store)];
      for (const { id } of [old, late])
        await store.updateRecords([{ space: 's', key: `${id}/x`, decide: () => 1 }]);
      await Promise.all([move(store, old, [END], 2000), move(store, late, [END], 3000)]);
      expect([await store.prune(3000, 10), await store.prune(3000, 10)]).toEqual([[old.id], []]);
      expect([await store.task(old.id), await store.entries(old.id, 0), await store.count({})]).toEqual([
        undefined,
        [],
        2,
      ]);
      expect([await store.records('s', ''), (await store.head(KEY)).id]).toEqual([
        [[`${late.id}/x`, 1]],
        waiting.id,
      ]);
      expect(await store.repeat('alice', 'a', 'm')).toEqual({
        receipt: { messageId: 'm', hash: 'h', taskId: old.id },
        task: undefined,
      });
    });
  });

  describe('a queue', () => {
    test("runs an agent's jobs in order, no more at once than its slots, and none after it has drained", async () => {
      const { queue, node } = await open();
      const [begun, ends] = [[], []];
      await queue.work('a', 2, (id) => new Promise((end) => ends.push(end) && begun.push(id)));
      await queue.add('b', 'of another agent');
      for (const id of ['1', '2', '3', '4', '4']) await queue.add('a', id, id === '2' ? { node } : {});
      await expect.poll(() => begun.toSorted()).toEqual(['1', '2']);
      ends[0]();
      await expect.poll(() => begun.slice(2)).toEqual(['3']);
      const drained = queue.drain();
      await new Promise(setImmediate);
      for (const end of ends) end();
      await drained;
      expect(begun).toHaveLength(3);
    });

    test('takes a job again while it runs, as an answer needs, and passes on a nudge without a slot', async () => {
      const { queue, node } = await open();
      const ends = [];
      const look = vi.fn();
      await Promise.all([queue.work('a', 1, () => new Promise((end) => ends.push(end))), queue.listen(look)]);
      await queue.add('a', 't');
      await expect.poll(() => ends).toHaveLength(1);
      await Promise.all([queue.add('a', 't', { node }), queue.nudge(node, KEY)]);
      await expect.poll(() => look.mock.calls).toEqual([[KEY]]);
      ends[0]();
      await expect.poll(() => ends).toHaveLength(2);
      ends[1]();
    });
  });
}
