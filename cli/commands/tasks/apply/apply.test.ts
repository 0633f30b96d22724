import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { a2aInbound } from '../../../../adapters/a2a-inbound/index.js';
import { a2aPeer } from '../../../../adapters/a2a-peer/index.js';
import {
  contentsOf,
  repository,
  requiringFilter,
  rot13,
  sh,
  shellBackend,
  shellRouter,
} from '../../../../adapters/kits/agent/diffs/git.fixture.js';
import { deferred } from '../../../../core/model/deferred.js';
import { promptOf, startRouter, tempFolder } from '../../../../core/router.fixture.js';
import { gitWorktrees } from '../../../../plugins/git-worktrees/index.js';
import { commandOf, shop, stateOf } from './apply.fixture.js';

const read = (folder, name) => readFileSync(join(folder, name), 'utf8');
const line = (number, text, file = 'a.txt') => `sed -i '${number}s/.*/${text}/' ${file}`;
const ALREADY = { status: 0, stdout: 'The checkout has this work already.\n' };

test('every kind of change reaches another clone that has moved on, from a subfolder, and only once', async () => {
  const { send, apply, clone } = await shop(
    'mkdir d; echo x > d/x; echo f > f; git add .; git commit -qm more',
  );
  const work = [
    line(2, 'task'),
    "printf '\\0\\377' > 'new ü\".bin'; printf 'x\\r\\ndiff --git a/q b/q \\n' > \"$(printf 'odd\\377 name')\"",
    'mv b.txt moved.txt; chmod +x sub/c.txt; ln -s a.txt link; touch empty',
    'rm -r d f; echo file > d; mkdir f; echo in > f/in',
  ].join('\n');
  const task = await send(work);
  const [mine, expected] = [clone(), clone()];
  const own = `${line(5, 'owner')}; git commit -qam on; echo draft >> .gitignore; echo u > untracked`;
  sh(mine, own);
  sh(expected, `${own}\n${work}`);

  expect(await apply(task, join(mine, 'sub'))).toMatchObject({ status: 0, stderr: '' });
  expect(contentsOf(mine)).toEqual(contentsOf(expected));
  expect(sh(mine, 'git status --short | grep -v "^[AMDR] "')).toBe(' M .gitignore\n?? untracked\n');
  expect(await apply(task, mine)).toMatchObject(ALREADY);
  expect(sh(mine, 'ls .git')).not.toContain('a2a-router-apply-');
});

test('a rename is one in the patch, and a later task builds on it where it is only staged', async () => {
  const { send, apply, clone, run } = await shop();
  const mine = { contextId: 'c' };
  const first = await send("mv a.txt 'z ü.txt'; mv b.txt run; chmod +x run", mine);
  const second = await send(`mv 'z ü.txt' y.txt; ${line(2, 'task', 'y.txt')}`, mine);
  expect((await run(['tasks', 'diff', first.id, '-c', 'any', '--stat'])).stdout).toMatch(
    /^b.txt => run +\| \+0 -0\na.txt => z ü.txt +\| \+0 -0\n/,
  );
  expect(JSON.parse((await run(['tasks', 'diff', second.id, '-c', 'any', '--json'])).stdout).files).toEqual([
    { path: 'y.txt', oldPath: 'z ü.txt', added: 1, removed: 1, isBinary: false },
  ]);

  const checkout = clone();
  sh(checkout, `${line(18, 'owner')}; git commit -qam on`);
  for (const task of [first, second]) expect(await apply(task, checkout)).toMatchObject({ status: 0 });
  expect(sh(checkout, 'git status --short; grep [a-z] y.txt; test -x run')).toBe(
    'R  b.txt -> run\nR  a.txt -> y.txt\ntask\nowner\n',
  );
  expect(await apply(second, checkout)).toMatchObject(ALREADY);
});

test("a peer's further turn renames a file, and the edit of the turn before stays in it", async () => {
  const workspace = repository();
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const [shell, begun, steered] = [shellBackend(workspace), deferred(), deferred()];
  async function* work(turn) {
    begun.resolve();
    await steered.promise;
    yield* shell.run(turn);
  }
  await startRouter({ backend: { ...shell, run: work } }, { plugins: [entry, gitWorktrees()] });
  const front = await startRouter({ backend: a2aPeer({ url: entry.url }) });
  const { id } = await front.submit(line(2, 'task'));
  await begun.promise;
  await front.submit('mv a.txt z.txt', { taskId: id });
  steered.resolve();
  expect((await front.router.waitForTask({ id })).metadata.turns).toBe(2);

  const { run } = commandOf(front);
  const inWorkspace = (...args) => run(['tasks', ...args, id, '-c', 'any'], { cwd: workspace });
  expect(await inWorkspace('apply')).toMatchObject({ status: 0 });
  expect(sh(workspace, 'git status --short; grep [a-z] z.txt || :')).toBe('R  a.txt -> z.txt\ntask\n');
  expect(await inWorkspace('apply')).toMatchObject(ALREADY);
  expect((await inWorkspace('diff')).stderr).toContain('`git apply` would lose');
});

test('an edit follows a file that the owner has renamed, and fits a shallow clone by its context', async () => {
  const { send, apply, clone, workspace } = await shop();
  const task = await send(line(2, 'task'));
  sh(workspace, `${line(19, 'owner')}; git commit -qam on`);
  const shallow = clone('--depth 1');
  expect((await apply(task, shallow)).status).toBe(0);
  expect(read(shallow, 'a.txt')).toMatch(/^1\ntask\n.*owner/s);
  expect(await apply(task, shallow)).toMatchObject(ALREADY);

  sh(workspace, 'git mv a.txt z.txt; git commit -qm rename');
  expect((await apply(task)).stdout).toMatch(/^M z.txt\n/);
  expect(read(workspace, 'z.txt')).toBe(read(shallow, 'a.txt'));
});

test('a conflict names its files and changes nothing', async () => {
  const { send, apply, workspace } = await shop();
  const task = await send(`${line(2, 'task')}; echo more >> b.txt; echo n > new.txt`);
  sh(workspace, `${line(2, 'owner')}; git rm -q b.txt; git commit -qam on`);
  const before = stateOf(workspace);
  for (const flags of [[], ['--branch', 'fix']]) {
    const { status, stdout } = await apply(task, workspace, '--json', ...flags);
    expect([status, JSON.parse(stdout).error]).toMatchObject([
      1,
      { code: 'CONFLICT', files: ['a.txt', 'b.txt'] },
    ]);
  }
  expect(stateOf(workspace)).toEqual(before);
});

test('nothing is written over work that git could not bring back, nor through a link', async () => {
  const { send, apply, clone } = await shop();
  const task = await send(`${line(2, 'task')}; echo n > new.txt; mkdir lib; echo l > lib/l; rm b.txt`);
  const outside = tempFolder();
  for (const [own, named] of [
    [line(19, 'unstaged'), 'a.txt'],
    [`${line(19, 'staged')}; git add a.txt; echo kept >> b.txt`, 'a.txt\n  b.txt'],
    ['echo new.txt > .git/info/exclude; echo mine > new.txt', 'new.txt'],
    ['mkdir new.txt; echo secret > new.txt/.env', 'new.txt/.env'],
    [`ln -s ${outside} lib`, 'lib'],
    [`git update-index --assume-unchanged a.txt; ${line(19, 'hidden')}`, 'a.txt'],
  ]) {
    const mine = clone();
    sh(mine, own);
    const before = stateOf(mine);
    const { status, stderr } = await apply(task, mine);
    expect([own, status > 0, stderr, stateOf(mine)]).toEqual([
      own,
      true,
      expect.stringContaining(named),
      before,
    ]);
  }
  expect(contentsOf(outside)).toEqual([]);
});

test('jobs on one file apply one after another, until the owner edits it', async () => {
  const { send, apply, workspace } = await shop();
  const [one, two, three] = [
    await send(line(2, 'one')),
    await send(line(10, 'two')),
    await send(line(19, 'three')),
  ];
  for (const task of [one, two]) expect((await apply(task)).status).toBe(0);
  expect(read(workspace, 'a.txt')).toMatch(/one.*two/s);
  sh(workspace, `${line(6, 'owner')}; git add a.txt`);
  expect((await apply(three)).stderr).toMatch(/^UNCOMMITTED_WORK/);
});

test("a context's work applies whole, or after an earlier task of it", async () => {
  const { send, apply, clone } = await shop();
  const inContext = (text) => send(text, { contextId: 'c' });
  const first = await inContext(`${line(2, 'first')}; echo 1 > new.txt`);
  await inContext(`${line(2, 'second')}; rm new.txt`);
  const last = await inContext(':');
  const [whole, stepwise] = [clone(), clone()];
  for (const [task, folder] of [
    [last, whole],
    [first, stepwise],
    [last, stepwise],
  ])
    expect((await apply(task, folder)).stdout).toContain('Applied');
  expect(read(whole, 'a.txt')).toMatch(/^1\nsecond\n/);
  expect(contentsOf(stepwise)).toEqual(contentsOf(whole));
  expect(await apply(last, stepwise)).toMatchObject(ALREADY);
});

test('a context applies whole after the owner has reworded a commit of its idle branch', async () => {
  const { send, apply, workspace } = await shop('', { idleSeconds: 0.2 });
  const { branch } = (await send('echo 1 > first.txt', { contextId: 'c' })).metadata;
  await expect.poll(() => sh(workspace, 'git worktree list').trim().split('\n')).toHaveLength(1);
  sh(workspace, `git switch -q ${branch}; git commit -q --amend -m Better; git switch -q -`);
  await apply(await send('echo 2 > second.txt', { contextId: 'c' }));
  expect(sh(workspace, 'git status --short')).toBe('A  first.txt\nA  second.txt\n');
});

test('a context that version 0.1.0 began applies whole', async () => {
  let host;
  let isOld = true;
  const workspace = repository();
  const asOld = {
    name: 'as-old',
    setup({ hooks }, given) {
      host = given;
      hooks.task.finish.tap('as-old', ({ metadata }) => {
        if (isOld) Object.assign(metadata, { commit: undefined, previousTask: undefined });
      });
    },
  };
  const started = await startRouter(
    { backend: shellBackend(workspace) },
    { plugins: [gitWorktrees(), asOld] },
  );
  const inContext = (text) => started.send(text, { contextId: 'c' });
  await inContext('echo 1 > first.txt');
  await inContext('echo 2 > second.txt');
  const notes = host.records('git-worktrees');
  const [[id, { place, prefix, returned, task }]] = await notes.list();
  await notes.update(id, () => ({ place, prefix, returned, task: { id: task.id, from: task.from } }));
  isOld = false;
  const last = await inContext('echo 3 > third.txt');
  await commandOf(started).run(['tasks', 'apply', last.id, '-c', 'any'], { cwd: workspace });
  expect(sh(workspace, 'git status --short')).toBe('A  first.txt\nA  second.txt\nA  third.txt\n');
});

test('with a link pruned or a patch left out, the commits are used, or else nothing', async () => {
  const { send, apply, clone, router, workspace } = await shop('', {}, { agent: { maxOutputBytes: 20_000 } });
  await send('echo 1 > first.txt', { contextId: 'c' });
  await router.prune(Date.now() + 1);
  const afterPruned = await send('echo 2 > second.txt', { contextId: 'c' });
  const large = await send('seq 20000 > large.txt');
  const other = clone();
  for (const task of [afterPruned, large])
    expect(await apply(task, other)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/INCOMPLETE_WORK.*Fetch the branch a2a/),
    });
  expect(sh(other, 'git status --short')).toBe('');
  for (const task of [afterPruned, large]) expect((await apply(task)).stderr).toContain("router's commits");
  expect(sh(workspace, 'git status --short')).toBe('A  first.txt\nA  large.txt\nA  second.txt\n');
});

test("the owner's filters and line endings hold, and a filter that fails leaves every file as it was", async () => {
  const { send, apply, workspace } = await shop(requiringFilter());
  const task = await send(`${line(2, 'task')}; rm -r sub; mkdir n; echo n > n/n; echo plain > vault/old.txt`);
  sh(workspace, `${line(19, 'owner')}; git commit -qam on; git config filter.scramble.smudge false`);
  const before = stateOf(workspace);
  expect(await apply(task)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('all are as they were'),
  });
  expect([stateOf(workspace), existsSync(join(workspace, 'n'))]).toEqual([before, false]);

  sh(workspace, `echo 'tr a-z n-za-m' > smudge.sh; git config filter.scramble.smudge 'sh smudge.sh'`);
  sh(workspace, 'echo "a.txt text eol=crlf" > .git/info/attributes');
  expect((await apply(task)).status).toBe(0);
  expect([read(workspace, 'vault/old.txt'), sh(workspace, 'git show :vault/old.txt')]).toEqual([
    'plain\n',
    rot13('plain\n'),
  ]);
  expect(read(workspace, 'a.txt')).toMatch(/^1\r\ntask\r\n/);
});

test('--branch commits on HEAD, leaves the checkout alone, and tells of a task that failed', async () => {
  const { send, apply, workspace } = await shop();
  const task = await send(`${line(2, 'task')}\nfail`);
  sh(workspace, line(2, 'uncommitted'));
  const files = contentsOf(workspace);
  expect(await apply(task, workspace, '--branch', 'fix')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('did not complete (failed)'),
  });
  expect(sh(workspace, 'git log --format=%s --name-only HEAD..fix')).toBe(`${line(2, 'task')}\n\na.txt\n`);
  expect((await apply(task, workspace, '--branch', 'fix')).stderr).toMatch(/'fix' already exists/);
  expect(contentsOf(workspace)).toEqual(files);
});

test('another repository, no repository and no changes are errors', async () => {
  const { send, apply } = await shop();
  const [task, idle] = [await send(line(2, 'task')), await send(':')];
  const other = tempFolder();
  expect((await apply(task, other)).stderr).toMatch(/^NOT_A_CHECKOUT/);
  sh(other, 'git init -q; seq 19 > a.txt; git add .; git commit -qm other');
  expect(await apply(task, other)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^WRONG_REPOSITORY/),
  });
  expect(await apply(idle)).toMatchObject({ status: 1, stderr: expect.stringMatching(/^NO_PATCH/) });
});

test('a change of mode alone, which names no version, applies to another clone', async () => {
  const { send, apply, clone } = await shop();
  expect((await apply(await send('chmod +x a.txt'), clone())).stdout).toMatch(/^M a.txt\n/);
});

test('a task that had no worktree is in its workspace already', async () => {
  const workspace = repository();
  const started = await shellRouter(workspace);
  const { id } = await started.send(`${line(2, 'task')}; echo n > new.txt`);
  expect(await commandOf(started).run(['tasks', 'apply', id, '-c', 'any'], { cwd: workspace })).toMatchObject(
    ALREADY,
  );
});

const newFile = (name, text, mode = '100644') =>
  `diff --git a/${name} b/${name}\nnew file mode ${mode}\n--- /dev/null\n+++ b/${name}\n@@ -0,0 +1 @@\n+${text}\n`;
const patcher = {
  name: 'patcher',
  run: (turn) => [{ artifact: { artifactId: 'diff', parts: [{ text: promptOf(turn) }] } }],
};

test("a patch cannot write in git's folder or outside the checkout", async () => {
  const started = await startRouter({ backend: patcher });
  const parent = tempFolder();
  sh(parent, 'mkdir repo');
  const cwd = repository('', join(parent, 'repo'));
  const before = contentsOf(parent, /\.git\/(objects|index)$/);
  for (const patch of [
    newFile('.git/hooks/pre-commit', 'x'),
    newFile('../escaped', 'x'),
    `${newFile('link', '..', '120000')}\\ No newline at end of file\n${newFile('link/escaped', 'x')}`,
  ]) {
    const { id } = await started.send(newFile('harmless', 'x') + patch);
    const { stderr } = await commandOf(started).run(['tasks', 'apply', id, '-c', 'any'], { cwd });
    expect(stderr).toMatch(/^INVALID_PATCH/m);
  }
  expect(contentsOf(parent, /\.git\/(objects|index)$/)).toEqual(before);
});
