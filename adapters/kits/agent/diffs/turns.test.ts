import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { flakyStore } from '../../../../core/router.fixture.js';
import { DEADLINE, holdDeadline } from '../ending.fixture.js';
import {
  applied,
  artifactOf,
  contentsOf,
  copyOf,
  filesInPatch,
  patchOf,
  repository,
  sh,
  shellRouter,
  snapshotsIn,
} from './git.fixture.js';
import { gitDiff } from './plugin.js';

const written = (workspace, name) => expect.poll(() => existsSync(join(workspace, name))).toBe(true);
const replacing = (line, text) => `sed 's/^${line}$/${text}/' a.txt > t; mv t a.txt`;

test.each([
  ['fails', 'FAILED', 'fail', {}],
  ['is canceled', 'CANCELED', 'hold', {}],
  ['runs out of time', 'FAILED', 'hold', DEADLINE],
])('a task that %s returns what it had changed', async (_, state, last, agent) => {
  const workspace = repository('echo mine >> b.txt');
  const passDeadline = holdDeadline();
  const { submit, cancel, reach, stateDir } = await shellRouter(workspace, agent);
  const start = copyOf(workspace);
  const { id } = await submit(`echo half > half.txt\n${last}`);
  await written(workspace, 'half.txt');
  if (state === 'CANCELED') await cancel(id);
  if (agent === DEADLINE) passDeadline();
  const task = await reach(id, state);
  expect([filesInPatch(task), applied(task, start)]).toEqual([['half.txt'], contentsOf(workspace)]);
  expect(snapshotsIn(stateDir)).toEqual([]);
});

test('what another task and the owner change while a task waits is not in its patch, even in the same file', async () => {
  const workspace = repository();
  const { send } = await shellRouter(workspace);
  const [start, alone] = [copyOf(workspace), copyOf(workspace)];
  const steps = [
    `${replacing(1, 'one')}; echo x > brief`,
    `${replacing(5, 'five')}; rm brief b.txt`,
    'echo d >> sub/c.txt',
  ];
  const { id } = await send(steps.join('\nask\n'));
  const other = await send(`${replacing(3, 'other')}; echo other > other.txt`);
  await send('yes', { taskId: id });
  sh(workspace, `${replacing(20, 'owner')}; echo owner > owner.txt`);
  const task = await send('yes', { taskId: id });

  sh(alone, steps.join('\n'));
  expect([applied(task, start), artifactOf(task, 'diff').metadata]).toEqual([contentsOf(alone), undefined]);
  expect([filesInPatch(other), artifactOf(other, 'diff').metadata]).toEqual([
    ['a.txt', 'other.txt'],
    undefined,
  ]);
});

test("a task that goes on from another's lines says so, and its patch applies on top of those", async () => {
  const workspace = repository();
  const { send } = await shellRouter(workspace);
  const { id } = await send('ask\necho mine >> b.txt; echo mine >> theirs');
  await send('echo other >> b.txt; echo other > theirs');
  const between = copyOf(workspace);
  const task = await send('yes', { taskId: id });
  expect(patchOf(task)).not.toContain('+other');
  expect(applied(task, between)).toEqual(contentsOf(workspace));
  expect(artifactOf(task, 'diff').metadata).toEqual({ buildsOnOthersChanges: true });
});

test.each([
  ['canceled', false, ['before']],
  ['canceled after a restart', true, ['before']],
  ['answered after a restart', true, ['after', 'before']],
])('a waiting task that is %s has its own changes only', async (how, restarts, files) => {
  const workspace = repository();
  let router = await shellRouter(workspace);
  const { id } = await router.send('echo x > before\nask');
  if (restarts) {
    await router.router.stop();
    router = await shellRouter(workspace, {}, { stateDir: router.stateDir });
  }
  sh(workspace, 'echo owner >> b.txt');
  const task = await (how.startsWith('canceled')
    ? router.cancel(id)
    : router.send('echo x > after', { taskId: id }));
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([files, undefined]);
});

test('a task that was still at work on its question when the router stopped keeps its earlier changes', async () => {
  const workspace = repository();
  const { send, router, stateDir } = await shellRouter(workspace);
  const { id } = await send('echo x > before\nask in passing');
  await router.stop();
  const task = await (await shellRouter(workspace, {}, { stateDir })).send('echo x > after', { taskId: id });
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([
    ['after', 'before'],
    { mayHoldOthersChanges: true },
  ]);
});

test('a task whose earlier snapshot is not here, as on another node, says that its patch is partial', async () => {
  const workspace = repository();
  const { send, router, stateDir } = await shellRouter(workspace);
  const { id } = await send('echo x > before\nask');
  await router.stop();
  rmSync(join(stateDir, 'files'), { recursive: true });
  const task = await (await shellRouter(workspace, {}, { stateDir })).send('echo x > after', { taskId: id });
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([['after'], { partial: true }]);
  expect(artifactOf(task, 'left-out').parts[0].data.note).toContain('before its question');
});

test("turns that overlap in one workspace say that their patches may hold others' changes", async () => {
  const workspace = repository();
  const { submit, send, cancel } = await shellRouter(workspace, { concurrency: 2 });
  const { id } = await submit('echo x > first\nhold');
  await written(workspace, 'first');
  const tasks = [await send('echo x > second'), await cancel(id), await send('echo x > third')];
  const flagged = { mayHoldOthersChanges: true };
  expect(tasks.map((task) => artifactOf(task, 'diff').metadata)).toEqual([flagged, flagged, undefined]);
  expect(artifactOf(tasks[0], 'diff').description).toContain("may hold others' changes");
});

test('a snapshot that a crash left after its task had ended is removed at the next start', async () => {
  const workspace = repository();
  const { send, router, stateDir } = await shellRouter(workspace);
  const [ended, waiting] = [await send('true'), await send('ask')];
  await router.stop();
  for (const id of [ended.id, 'pruned']) mkdirSync(join(stateDir, 'files', `${id}.snapshot`));
  await shellRouter(workspace, {}, { stateDir });
  expect(snapshotsIn(stateDir)).toEqual([waiting.id]);
});

test('a task keeps its patch when the store is away as it ends', async () => {
  const workspace = repository();
  let calls = 0;
  const store = flakyStore(
    ['record', 'records'],
    () => existsSync(join(workspace, 'new.txt')) && calls++ < 6,
  );
  const { send } = await shellRouter(workspace, {}, { plugins: [gitDiff(), store] });
  const task = await send('echo new > new.txt');
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([['new.txt'], undefined]);
  expect(calls).toBeGreaterThan(1);
});

test('the search for renames is bounded: of many files, it pairs only those with the same content or name', async () => {
  const many = (name, first) => `for n in $(seq 101); do seq ${first} 20 | sed "s/$/ $n/" > ${name}$n; done`;
  const workspace = repository(`mkdir old; ${many('old/kept', 1)}; ${many('x', 4)}; ${many('same', 7)}`);
  const { send } = await shellRouter(workspace);
  const before = copyOf(workspace);
  const work = `rm -r old x* same*; mkdir new; ${many('new/kept', 2)}; ${many('y', 5)}; ${many('moved', 7)}`;
  const task = await send(work);
  const renamed = String(patchOf(task)).match(/(?<=^rename to )\D+/gm);
  expect([renamed.length, new Set(renamed)]).toEqual([202, new Set(['moved', 'new/kept'])]);
  expect(applied(task, before)).toEqual(contentsOf(workspace));
});
