import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { deferred } from '../control/index.js';
import { textOf } from '../index.js';
import {
  answerOf,
  chunk,
  echoBackend,
  fakeClock,
  message,
  promptOf,
  startRouter,
  statusTextOf,
  tempFolder,
} from '../router.fixture.js';

const WAITS = 'Waiting for the workspace, which another task is changing.';
const writing = (workspace, members, sandbox = 'workspace-write') =>
  echoBackend({ describe: () => ({ workspace, sandbox }), ...members });

async function serve(agents, options) {
  const started = await startRouter(null, { agents, ...options });
  const to = async (agent, text, fields) =>
    (await started.router.submit({ message: message(text, fields) }, { agent })).task.id;
  const waits = (id) => expect.poll(async () => statusTextOf(await started.get(id))).toBe(WAITS);
  return { ...started, to, waits };
}

test('no increment is lost among the contexts of several agents in one workspace', async () => {
  const workspace = tempFolder();
  const counter = join(workspace, 'counter');
  writeFileSync(counter, '0');
  async function* run() {
    const count = Number(readFileSync(counter, 'utf8'));
    await sleep(5);
    writeFileSync(counter, String(count + 1));
  }
  const { to, reach } = await serve({
    a: { backend: writing(workspace, { run }) },
    b: { backend: writing(workspace, { run }), concurrency: 1 },
  });
  const ids = await Promise.all([...'abababab'].map((agent) => to(agent, 'add one')));
  for (const id of ids) await reach(id, 'COMPLETED');
  expect(readFileSync(counter, 'utf8')).toBe('8');
});

test.each([
  ['the same folder', (folder) => folder],
  ['a folder inside', (folder) => mkdirSync(join(folder, 'sub'), { recursive: true })],
  [
    'a link to it',
    (folder) => {
      const link = join(tempFolder(), 'link');
      symlinkSync(folder, link);
      return link;
    },
  ],
])('tasks for %s say what they wait for, and can be canceled meanwhile', async (_, place) => {
  const workspace = tempFolder();
  const [first, second] = [writing(workspace), writing(place(workspace))];
  const { to, waits, reach, cancel } = await serve({ a: { backend: first }, b: { backend: second } });
  await reach(await to('a', 'hold'), 'WORKING');
  const queued = [await to('b', 'canceled'), await to('b', 'other agent'), await to('a', 'same agent')];
  for (const id of queued) await waits(id);
  expect((await cancel(queued.shift())).status.state).toBe('TASK_STATE_CANCELED');
  expect([first.runs, second.runs]).toEqual([['hold'], []]);

  first.release('hold');
  for (const id of queued) await reach(id, 'COMPLETED');
  expect(second.runs).toEqual(['other agent']);
});

test.each([
  ['read-only agents', (folder) => [{ backend: writing(folder, {}, 'read-only') }]],
  ['an explicit concurrency', (folder) => [{ backend: writing(folder), concurrency: 2 }]],
  ['isolated contexts', (folder) => [{ backend: writing(folder) }, [{ name: 'p', isolates: () => true }]]],
])('%s run side by side', async (_, configure) => {
  const [a, plugins] = configure(tempFolder());
  const { to, reach } = await serve({ a }, { plugins });
  for (const id of [await to('a', 'hold 1'), await to('a', 'hold 2')]) await reach(id, 'WORKING');
});

test('agents with workspaces of their own run side by side', async () => {
  const agents = { a: { backend: writing(tempFolder()) }, b: { backend: writing(tempFolder()) } };
  const { to, reach } = await serve(agents);
  for (const id of [await to('a', 'hold'), await to('b', 'hold')]) await reach(id, 'WORKING');
});

function noting(steps) {
  const setup = ({ hooks }) => {
    for (const name of ['prepare', 'pause', 'resume', 'finish'])
      hooks.task[name].tap('noting', (given) => void steps.push(`${name} ${promptOf(given.turn ?? given)}`));
  };
  return [{ name: 'noting', setup }];
}

test('a task that asks gives way, and its answer waits for the workspace', async () => {
  const [workspace, steps] = [tempFolder(), []];
  const asker = writing(workspace, {
    async *run(turn) {
      yield chunk(textOf((await turn.ask('Sure?')).parts));
    },
  });
  const other = writing(workspace);
  const agents = { a: { backend: asker }, b: { backend: other } };
  const { to, waits, reach } = await serve(agents, { plugins: noting(steps) });
  const asking = await reach(await to('a', 'ask'), 'INPUT_REQUIRED');
  await reach(await to('b', 'hold'), 'WORKING');
  await waits(await to('a', 'yes', { taskId: asking.id }));
  other.release('hold');
  expect(answerOf(await reach(asking.id, 'COMPLETED'))).toBe('yes');
  expect(steps).toEqual([
    'prepare ask',
    'pause ask',
    'prepare hold',
    'finish hold',
    'resume ask',
    'finish ask',
  ]);
});

test('a turn that withdraws its question goes on once it has the workspace again, and that wait is no work', async () => {
  const [workspace, steps, withdrawal] = [tempFolder(), [], new AbortController()];
  const asker = writing(workspace, {
    async *run(turn) {
      await turn.ask('Sure?', { signal: withdrawal.signal }).catch(() => steps.push('goes on'));
      // A deadline that is overdue would stop the turn here.
      vi.advanceTimersByTime(1);
    },
  });
  const other = writing(workspace);
  const agents = { a: { backend: asker, deadlineSeconds: 2 }, b: { backend: other } };
  const { to, reach } = await serve(agents, { plugins: noting(steps) });
  fakeClock();
  const { id } = await reach(await to('a', 'ask'), 'INPUT_REQUIRED');
  await reach(await to('b', 'hold'), 'WORKING');
  withdrawal.abort();
  await reach(id, 'WORKING');
  await vi.advanceTimersByTimeAsync(2100);
  other.release('hold');
  await reach(id, 'COMPLETED');
  expect(steps.slice(-4)).toEqual(['finish hold', 'resume ask', 'goes on', 'finish ask']);
});

test.each(['is answered', 'falls idle'])(
  'a turn that asks in passing keeps the workspace until it %s',
  async (ending) => {
    const idle = deferred();
    const backend = writing(tempFolder(), {
      async *run(turn) {
        if (promptOf(turn) === 'ask') await turn.ask('By the way?', { idle: idle.promise });
      },
    });
    const { to, waits, reach, get } = await serve({ a: { backend } });
    const asking = await reach(await to('a', 'ask'), 'INPUT_REQUIRED');
    const next = await to('a', 'next');
    await waits(next);
    if (ending === 'falls idle') {
      idle.resolve();
      await reach(next, 'COMPLETED');
      expect((await get(asking.id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    }
    await to('a', 'yes', { taskId: asking.id });
    for (const id of [asking.id, next]) await reach(id, 'COMPLETED');
  },
);

test('after a restart, a turn that had begun has the workspace before any that was queued', async () => {
  const [workspace, recovered] = [tempFolder(), deferred()];
  const recover = async function* () {
    await recovered.promise;
  };
  const agents = () => ({
    a: { backend: writing(workspace) },
    b: { backend: writing(workspace, { recover }) },
  });
  const before = await serve(agents());
  const began = await before.reach(await before.to('b', 'hold'), 'WORKING');
  const queued = await before.to('a', 'queued');
  await before.router.stop();

  const next = agents();
  const early = (router) => router.submit({ message: message('while it starts') }, { agent: 'b' });
  const after = await serve(next, { stateDir: before.stateDir, plugins: [{ name: 'entry', start: early }] });
  await after.waits(await after.to('a', 'later'));
  expect(next.a.backend.runs).toEqual([]);
  recovered.resolve();
  for (const id of [began.id, queued]) await after.reach(id, 'COMPLETED');
});
