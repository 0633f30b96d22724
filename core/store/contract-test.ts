import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { hasCode } from '../api/errors.js';
import type { RecordChange } from '../api/records.js';
import type { Arrival, LogEntry, TaskRecord } from '../log/records.js';
import { advance, type Command } from '../log/state-machine.js';
import { contextKeyOf } from '../model/context.js';
import {
  type AdmissionFacts,
  FULL_LISTING_BYTES,
  type Job,
  type Storage,
  type Store,
  type TaskFilter,
} from './contract.js';
import { add, at, chunk, END, KEY, move } from './sample-tasks.js';

/** One thing that the core relies on in a `Store` or a `Queue`. */
export interface StorageCheck {
  name: string;
  /**
   * Rejects if the storage breaks the contract. Each call of `open` has to give the same data, which is empty at
   * first. The check closes whatever it opens.
   */
  run(open: () => Promise<Storage> | Storage): Promise<void>;
}

/** `reopen` closes the storage, and gives its data as the next process would have it. */
type Body = (storage: Storage, reopen: () => Promise<Storage>) => Promise<void>;

function check(name: string, body: Body): StorageCheck {
  const close = ({ queue, store }: Storage): Promise<void> => queue.close().finally(() => store.close());
  return {
    name,
    async run(open) {
      let storage = await open();
      const reopen = async (): Promise<Storage> => (storage = await close(storage).then(open));
      await body(storage, reopen).finally(() => close(storage));
    },
  };
}

const WAIT_MS = 30_000;

async function eventually(holds: () => boolean, what: string): Promise<void> {
  const deadline = Date.now() + WAIT_MS;
  while (!holds()) {
    assert(Date.now() < deadline, `Expected ${what} within ${WAIT_MS / 1000} seconds.`);
    await setTimeout(10);
  }
}

const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));

/** Picks that look random, and are the same in every run. */
function picker(): <T>(choices: readonly T[]) => T {
  let count = 0;
  return (choices) => {
    const choice =
      choices[createHash('sha256').update(String(count++)).digest().readUInt32BE() % choices.length];
    assert(choice !== undefined);
    return choice;
  };
}

const idsOf = (tasks: { id: string }[]): string[] => tasks.map(({ id }) => id);

/** A store may refuse a search while it has much to index. */
async function untilIndexed(store: Store): Promise<void> {
  try {
    await store.count({ search: 'any' });
  } catch (error) {
    if (!hasCode(error, 'SEARCH_NOT_READY')) throw error;
    await untilIndexed(store);
  }
}

/** The ids that a search gives, a few at a time. Their number has to be its total. */
async function foundBy(store: Store, search: string, filter: TaskFilter = {}): Promise<string[]> {
  await untilIndexed(store);
  const ids = idsOf((await pagesOf(store, { ...filter, search }, 4)).flat());
  assert.equal(await store.count({ ...filter, search }), ids.length);
  return ids;
}

async function factsFor(store: Store, sample: Parameters<typeof add>[1] = {}): Promise<AdmissionFacts> {
  let facts: AdmissionFacts | undefined;
  await add(store, { ...sample, seen: (given) => (facts = given) });
  assert(facts, 'Expected `admit` to call `decide`.');
  return facts;
}

async function pagesOf(store: Store, filter: TaskFilter, limit: number): Promise<TaskRecord[][]> {
  const pages = [];
  for (let page = await store.tasks(filter, limit), last; (last = page.at(-1));) {
    assert(page.length <= limit, `Expected at most ${limit} tasks in a page.`);
    pages.push(page);
    page = await store.tasks(filter, limit, { time: Date.parse(last.status.timestamp), id: last.id });
    assert(!idsOf(page).includes(last.id), 'Expected a page to begin after its cursor.');
  }
  return pages;
}

async function entriesAfter(store: Store, taskId: string, seq: number): Promise<LogEntry[]> {
  const read: LogEntry[] = [];
  for (let page; (page = await store.entries(taskId, seq + read.length)).length > 0;) read.push(...page);
  return read;
}

/** A worker whose jobs last until they are ended. */
function heldJobs() {
  const [begun, ends]: [Job[], (() => void)[]] = [[], []];
  const run = (job: Job): Promise<void> =>
    new Promise((end) => {
      begun.push(job);
      ends.push(end);
    });
  const reach = (count: number): Promise<void> =>
    eventually(() => begun.length >= count, `${count} jobs to begin`);
  return { begun, ends, run, reach };
}

/**
 * The contract of `Store` and `Queue`, for any test runner.
 *
 * @example
 * for (const { name, run } of storageChecks) {
 *   test(name, async () => {
 *     const url = await emptyDatabase();
 *     await run(() => openMyStorage(url));
 *   });
 * }
 */
export const storageChecks: readonly StorageCheck[] = [
  check(
    'a store commits records with a change or not at all, and prunes those that name their task',
    async ({ store }) => {
      const task = await add(store);
      const record = (key: string, taskId?: string): RecordChange => ({
        space: 's',
        key,
        decide: () => key,
        taskId,
      });
      const end = (records: RecordChange[]): Promise<unknown> =>
        store.append(task.id, (now) => ({ ...advance(now, [END], at(2000)), records }));
      await assert.rejects(end([record('a'), { ...record('b'), decide: () => 1n }]));
      assert.deepEqual([await store.records('s', ''), (await store.task(task.id))?.seq], [[], task.seq]);
      await end([record('its own', task.id), record('other')]);
      assert.equal((await store.records('s', '')).length, 2);
      await store.prune(3000, 10);
      assert.deepEqual(await store.records('s', ''), [['other', 'other']]);
    },
  ),

  check('a store that finds ids by their range finds new and old ones', async ({ store }, reopen) => {
    const ids = idsOf([await add(store), await add(store), await add(store), await add(store)]).sort();
    const [, first = '', , last = ''] = ids;
    const findsThem = async (one: Store): Promise<void> => {
      if (!one.taskIds) return;
      assert.deepEqual(await one.taskIds(first, last, 5), ids.slice(1));
      assert.deepEqual(await one.taskIds(first, last, 2), ids.slice(1, 3));
    };
    await findsThem(store);
    await findsThem((await reopen()).store);
  }),

  check('a store counts the queued and the waiting tasks of an agent', async ({ store }) => {
    const ask: Command = {
      type: 'ask',
      state: 'TASK_STATE_INPUT_REQUIRED',
      question: { id: 'q', parts: [] },
    };
    await move(store, await add(store), [{ type: 'begin' }, ask]);
    await move(store, await add(store, { contextId: 'working' }), [{ type: 'begin' }]);
    await Promise.all([add(store), add(store), add(store, { agent: 'b' })]);
    const { queued, waiting } = await factsFor(store);
    assert.deepEqual({ queued, waiting }, { queued: 2, waiting: 1 });
  }),

  check('a store takes one of many equal messages, and keeps the order of a context', async ({ store }) => {
    const same = await Promise.all(times(6, (n) => add(store, { messageId: 'm', contextId: `c${n}` })));
    assert.equal(new Set(idsOf(same)).size, 1);
    await Promise.all(times(4, () => add(store)));
    const first = await add(store, { contextId: 'd', time: 9 });
    const second = await add(store, { contextId: 'd', time: 1 });
    assert.deepEqual([(await store.context(KEY))?.turns, (await store.head(first))?.id], [4, first.id]);
    await move(store, first, [END]);
    const heads = (await store.heads()).map(({ contextId, id }) => (id === second.id ? 'second' : contextId));
    assert.deepEqual(heads, [same[0]?.contextId, 'c', 'second']);
  }),

  check('a store tells an admission what bears on it', async ({ store }) => {
    const head = await add(store, { label: 'l' });
    await move(store, await add(store, { contextId: 'other' }), [{ type: 'begin' }]);
    await add(store, { agent: 'b' });
    const { context, labelled, addressed, queued } = await factsFor(store, { label: 'l' });
    assert.deepEqual(
      [context?.turns, labelled && contextKeyOf(labelled), addressed?.id, queued],
      [1, KEY, head.id, 1],
    );
    const bob = await factsFor(store, { label: 'l', caller: 'bob' });
    assert.deepEqual(
      [bob.context, bob.labelled, bob.addressed, bob.queued],
      [undefined, undefined, undefined, 2],
    );
    const found = await store.contexts({ ...KEY, label: 'other' }, 5);
    assert.deepEqual(
      [await store.countContexts(KEY), found.map(({ contextId }) => contextId)],
      [2, ['other']],
    );
  }),

  check(
    'a store gives appends one at a time, wakes its watchers, and writes nothing of one that is refused',
    async ({ store }) => {
      const task = await add(store);
      let isWoken = false;
      store.watch(task.id, () => (isWoken = true));
      const refusal = new Error('refused');
      const refused = store.append(task.id, () => {
        throw refusal;
      });
      await Promise.all([
        assert.rejects(refused, (error) => error === refusal),
        ...times(20, () => move(store, task, [chunk('x')])),
      ]);
      assert.equal((await store.task(task.id))?.seq, task.seq + 20);
      await eventually(() => isWoken, 'a watcher to be woken');
      await assert.rejects(move(store, { id: 'none' }, [END]), { code: 'TASK_NOT_FOUND' });
    },
  ),

  check(
    'a store gives back any log whole, from any place, also to the next process',
    async ({ store }, reopen) => {
      const pick = picker();
      const some = <T>(make: () => T): T[] => times(pick([1, 2, 3, 5, 10]), make);
      const characters = [
        'a',
        ' ',
        '"',
        '\\',
        '\n',
        '\0',
        '\x01',
        '\x7f',
        'é',
        '\u2028',
        '\uffff',
        '😀',
        '\ud800',
        '\udc00',
      ];
      const text = (): string =>
        pick([
          '',
          '\0',
          '\ud800',
          'long'.repeat(3000),
          ...times(4, () => some(() => pick(characters)).join('')),
        ]);
      const logs = new Map<TaskRecord, string[]>();
      for (const commits of times(25, () => some(() => some(text)))) {
        const task = await add(store);
        for (const commit of commits) await move(store, task, commit.map(chunk));
        logs.set(task, commits.flat());
      }
      async function readFrom(source: Store): Promise<void> {
        for (const [{ id, seq }, all] of logs) {
          for (const from of [0, all.length >> 1]) {
            const parts = (await entriesAfter(source, id, seq + from)).flatMap<object>((entry) =>
              entry.kind === 'artifact' ? entry.artifact.parts : [entry],
            );
            assert.deepEqual(
              parts,
              all.slice(from).map((text) => ({ text })),
            );
            assert.deepEqual(
              (await source.entries(id, seq + from, 1)).map((entry) => entry.seq),
              [seq + from + 1],
            );
          }
        }
      }
      await readFrom(store);
      await readFrom((await reopen()).store);
    },
  ),

  check(
    'a store pages through any filter with each task once, newest first, and counts them',
    async ({ store }) => {
      const pick = picker();
      const someKey = () => ({
        caller: pick(['alice', 'bob']),
        agent: pick(['a', 'b']),
        contextId: pick(['c', 'd', 'e']),
      });
      const someState = () =>
        pick(['TASK_STATE_SUBMITTED', 'TASK_STATE_COMPLETED', 'TASK_STATE_FAILED'] as const);
      const someTime = (): number => pick(times(8, (n) => n + 1));
      const all: TaskRecord[] = [];
      while (all.length < 80) {
        const [time, state] = [someTime(), someState()];
        const task = await add(store, { ...someKey(), time });
        all.unshift(
          state === 'TASK_STATE_SUBMITTED' ? task : await move(store, task, [{ ...END, state }], time + 1),
        );
      }
      all.sort((a, b) => b.status.timestamp.localeCompare(a.status.timestamp));

      const maybe = <T>(value: T): T | undefined => (pick([true, false]) ? value : undefined);
      for (const { caller, agent, contextId } of times(150, someKey)) {
        const filter = {
          caller: maybe(caller),
          agent: maybe(agent),
          contextId: maybe(contextId),
          state: maybe(someState()),
          since: maybe(someTime()),
        };
        const expected = all.filter(
          (task) =>
            (['caller', 'agent', 'contextId'] as const).every(
              (key) => (filter[key] ?? task[key]) === task[key],
            ) &&
            (filter.state ?? task.status.state) === task.status.state &&
            task.status.timestamp >= at(filter.since ?? 0),
        );
        const listed = (await pagesOf(store, filter, pick([1, 2, 3, 7, 30]))).flat();
        assert.deepEqual(
          { filter, ids: idsOf(listed), count: await store.count(filter) },
          { filter, ids: idsOf(expected), count: expected.length },
        );
      }
    },
  ),

  check('a store that can search takes what is typed as words, and never as syntax', async ({ store }) => {
    if (!store.canSearch) return;
    const long = 'f0'.repeat(2000);
    const manyWords = times(999, (n) => String.fromCodePoint(0x5000 + n)).join('');
    const text = `Fix foo.bar() in src/a.ts AND snake_case: Café Straße ΟΔΟΣ don't nul\0byte 修复登录错误 ログイン 로그인을 🎉❤️`;
    const { id } = await add(store, { text: `${text} ${long} ${manyWords}` });
    await add(store, { text: 'something else' });
    const found = [
      ...['FIX', '"fix', '-fix', 'fix*', 'AND', 'foo.bar()', 'src/a.ts', 'case snake', 'snake_case'],
      ...['cafe', 'CAFE\u0301', 'STRASSE', 'οδός', "don't", 'nul\0byte', 'ｆｉｘ'],
      ...['登录', '错', 'ログ', '로그인', '🎉', '❤', long, manyWords],
    ];
    for (const search of found) assert.deepEqual(await foundBy(store, search), [id], search);
    const missed = [
      ...['', '*', '"', "'", '\0', '\ud800', '\\', '?!-:', 'fi', 'fi*', 'fi:*', '录登', 'ロク', 'fix 🐛'],
      ...['fix else', 'fix OR else', 'fix | else', 'NOT fix', 'NEAR(fix foo)', 'words:fix'],
    ];
    for (const search of missed) assert.deepEqual(await foundBy(store, search), [], search);
  }),

  check('a store that can search finds a task by its messages and its answer', async ({ store }, reopen) => {
    if (!store.canSearch) return;
    const task = await add(store, { text: 'prompt' });
    const hidden = await add(store, { contextId: 'd', text: 'secret', isPrivate: true });
    const saying = (text: string, isPrivate?: boolean): Arrival => ({
      message: { messageId: text, role: 'ROLE_USER', parts: [{ text }] },
      isPrivate,
    });
    const question = { id: 'q', parts: [{ text: 'question' }] };
    const steps: [string, Command[]][] = [
      ['prompt', []],
      ['steering', [{ type: 'begin' }, { type: 'steer', arrival: saying('steering') }, chunk('stre')]],
      ['streamed question', [chunk('amed '), { type: 'ask', state: 'TASK_STATE_INPUT_REQUIRED', question }]],
      ['reply', [{ type: 'answer', arrival: saying('reply') }]],
      ['prompt', [{ type: 'begin' }, { type: 'steer', arrival: saying('secret', true) }, chunk('last')]],
      ['last failure', [{ type: 'end', state: 'TASK_STATE_FAILED', parts: [{ text: 'failure' }] }]],
    ];
    for (const [search, commands] of steps) {
      const { state } = (await move(store, task, commands)).status;
      assert.deepEqual(await foundBy(store, search, { state }), [task.id], search);
    }
    await move(store, hidden, [{ type: 'begin' }, chunk('last'), END], 3000);
    store = (await reopen()).store;
    for (const search of ['secret', 'stored']) assert.deepEqual(await foundBy(store, search), [], search);
    assert.deepEqual(await foundBy(store, 'prompt steering streamed question reply last'), [task.id]);
    while ((await store.prune(9000, 10)).length > 0);
    await add(store);
    assert.deepEqual(await foundBy(store, 'last'), []);
  }),

  check('a store that can search pages through what it finds, under any filter', async ({ store }) => {
    if (!store.canSearch) return;
    const pick = picker();
    const odd = new Set<string>();
    for (let n = 0; n < 30; n++) {
      const key = { caller: pick(['alice', 'bob']), agent: pick(['a', 'b']), contextId: pick(['c', 'd']) };
      const task = await add(store, { ...key, text: n % 2 ? 'odd' : 'even' });
      if (n % 2) odd.add(task.id);
      if (n % 5 === 0) await store.count({ search: 'odd' });
      await move(store, task, pick([[], [{ type: 'begin' }], [END]]), pick([2000, 3000]));
    }
    const filters: TaskFilter[] = [{}, { caller: 'bob', agent: 'a' }, { contextId: 'd' }, { since: 3000 }];
    for (const filter of [...filters, { state: 'TASK_STATE_WORKING' } as const]) {
      const expected = idsOf(await store.tasks(filter, 100)).filter((id) => odd.has(id));
      assert.deepEqual(await foundBy(store, 'odd', filter), expected);
    }
  }),

  check('a store that can search takes a task of more words than it indexes', async ({ store }) => {
    if (!store.canSearch) return;
    const han = (n: number): string => String.fromCodePoint(0x4e00 + (n % 20_000));
    const huge = (step: number): string =>
      times(120_000, (n) => han(n * step + Math.floor(n / 20_000) * n)).join('');
    const task = await add(store, { text: `first ${huge(7)}` });
    await move(store, task, [{ type: 'begin' }, chunk(huge(101)), { ...END, parts: [{ text: huge(1009) }] }]);
    assert.deepEqual(await foundBy(store, 'first'), [task.id]);
  }),

  check('a store keeps a private message until its turn begins', async ({ store }) => {
    const task = await add(store, { text: 'secret', isPrivate: true });
    assert.deepEqual(await store.privateParts(task), [{ text: 'secret' }]);
    await move(store, task, [{ type: 'begin' }]);
    assert.equal(await store.privateParts(task), undefined);
  }),

  check('a store keeps each private steering message until it is delivered', async ({ store }, reopen) => {
    const { id } = await move(store, await add(store), [{ type: 'begin' }]);
    const steer = async (text: string): Promise<number> => {
      const arrival: Arrival = {
        message: { messageId: text, role: 'ROLE_USER', parts: [{ text }] },
        isPrivate: true,
      };
      const { entries } = await store.append(id, (task) => advance(task, [{ type: 'steer', arrival }]));
      return entries[0]?.seq ?? 0;
    };
    const [first, second] = [await steer('first'), await steer('second')];
    const { task } = await store.append(id, (current) =>
      advance(current, [{ type: 'delivery', messages: [first], state: 'delivered' }]),
    );
    const { store: again } = await reopen();
    assert.equal(await again.privateParts(task, first), undefined);
    assert.deepEqual(await again.privateParts(task, second), [{ text: 'second' }]);
  }),

  check(
    'a store changes records and contexts atomically, and lists records by prefix in the order of their bytes',
    async ({ store }) => {
      await add(store);
      const count = (): Promise<unknown>[] => [
        store.updateRecords([{ space: 's', key: 'n', decide: (n = 0) => Number(n) + 1 }]),
        store.updateContext(KEY, (context) => ({ ...context, turns: context.turns + 1 })),
      ];
      await Promise.all(times(10, count).flat());
      assert.deepEqual(
        [await store.record('s', 'n'), await store.record('t', 'n'), (await store.context(KEY))?.turns],
        [10, undefined, 11],
      );
      for (const key of ['p%b', 'p%B', 'p%é', 'pq', 'p%gone'])
        await store.updateRecords([{ space: 's', key, decide: () => ['\0'] }]);
      await store.updateRecords([{ space: 's', key: 'p%gone', decide: () => undefined }]);
      assert.deepEqual(
        await store.records('s', 'p%'),
        ['p%B', 'p%b', 'p%é'].map((key) => [key, ['\0']]),
      );
    },
  ),

  check(
    'a store reads only so many large tasks at once, and a listing still reaches them all',
    async ({ store }) => {
      const ending = { ...END, parts: [{ text: 'é'.repeat(7_000_000) }] };
      const ids: string[] = [];
      for (let time = 0; time < 7; time++)
        ids.unshift((await move(store, await add(store), [ending], time)).id);
      const pages = await pagesOf(store, {}, 100);
      assert(pages.length > 1, 'Expected a page to end before it holds 98 MB.');
      assert.deepEqual(idsOf(pages.flat()), ids);
      // The core takes a page that is short of both its limit and this size for the last one.
      for (const page of pages.slice(0, -1))
        assert(
          Buffer.byteLength(JSON.stringify(page)) >= FULL_LISTING_BYTES,
          'Expected no page to end early unless it is full.',
        );
    },
  ),

  check(
    'a store prunes only tasks that ended in time, with their records, and keeps their receipts',
    async ({ store }) => {
      const [old, late, waiting] = [await add(store, { messageId: 'm' }), await add(store), await add(store)];
      for (const { id } of [old, late])
        await store.updateRecords([{ space: 's', key: `${id}/x`, decide: () => 1 }]);
      await Promise.all([move(store, old, [END], 2000), move(store, late, [END], 3000)]);
      assert.deepEqual([await store.prune(3000, 10), await store.prune(3000, 10)], [[old.id], []]);
      assert.deepEqual(
        [await store.task(old.id), await store.entries(old.id, 0), await store.count({})],
        [undefined, [], 2],
      );
      assert.deepEqual(
        [await store.records('s', ''), (await store.head(KEY))?.id],
        [[[`${late.id}/x`, 1]], waiting.id],
      );
      const repeat = await store.repeat('alice', 'a', 'm');
      assert.deepEqual(
        [repeat?.receipt, repeat?.task],
        [{ messageId: 'm', hash: 'h', taskId: old.id }, undefined],
      );
    },
  ),

  check(
    "a queue runs an agent's jobs in order, no more at once than its slots, and none after it has drained",
    async ({ store, queue }) => {
      const { begun, ends, run, reach } = heldJobs();
      await queue.work('a', 2, run);
      await queue.add(await add(store, { agent: 'b' }));
      const tasks = await Promise.all(times(4, (n) => add(store, { contextId: `c${n}` })));
      for (const task of [...tasks, ...tasks.slice(-1)]) await queue.add(task);
      await reach(2);
      assert.deepEqual(idsOf(begun).sort(), idsOf(tasks.slice(0, 2)).sort());
      ends[0]?.();
      await reach(3);
      const drained = queue.drain();
      await setImmediate();
      for (const end of ends) end();
      await drained;
      assert.deepEqual(idsOf(begun.slice(2)), [tasks[2]?.id]);
    },
  ),

  check('a queue takes a job again while it runs, as an answer needs', async ({ store, queue }) => {
    const { begun, ends, run, reach } = heldJobs();
    await queue.work('a', 1, run);
    const task = await add(store);
    await queue.add(task);
    await reach(1);
    await queue.add(task);
    ends[0]?.();
    await reach(2);
    ends[1]?.();
    assert.deepEqual(
      begun.map((job) => [job.id, contextKeyOf(job)]),
      times(2, () => [task.id, KEY]),
    );
  }),
];
