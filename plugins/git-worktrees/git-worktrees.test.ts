import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { codexAppServer } from '../../adapters/index.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, tempFolder } from '../../core/router.fixture.js';
import { gitWorktrees } from './index.js';
import { foldersOf } from './worktrees.fixture.js';

const mine = { contextId: 'c' };
const gitIn = (cwd) => (args, input) =>
  execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@localhost', ...args], {
    cwd,
    input,
    encoding: 'utf8',
    stdio: 'pipe',
  });

function patchOf(task) {
  const [{ text, raw }] = task.artifacts.find(({ artifactId }) => artifactId === 'diff').parts;
  return text ?? Buffer.from(raw, 'base64');
}

async function inWorktrees({ sandbox = 'workspace-write', folder = '' } = {}) {
  const rig = await offlineCodex();
  const git = gitIn(rig.workspace);
  mkdirSync(join(rig.workspace, 'sub'));
  const files = {
    'shared.txt': 'base\n',
    'gone.txt': 'gone\n',
    'sub/a.txt': 'a\n',
    '.gitignore': 'ignored\n',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(rig.workspace, name), text);
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'base'],
  ])
    git(args);

  const backend = codexAppServer({
    bin: CODEX_BIN,
    workspace: join(rig.workspace, folder),
    env: rig.env,
    sandbox,
  });
  const router = await startRouter(
    { backend, concurrency: 8 },
    { plugins: [gitWorktrees()], stateDir: join(rig.root, 'state') },
  );
  /** A fresh clone with these tasks' patches applied. */
  const applied = (...tasks) => {
    const clone = tempFolder();
    git(['clone', '-q', '.', clone]);
    for (const task of tasks) gitIn(clone)(['apply'], patchOf(task));
    return clone;
  };
  return { ...rig, ...router, git, applied };
}

test("eight contexts edit one file at once and return eight clean patches, and the owner's work is untouched", async () => {
  const { send, git, workspace, applied } = await inWorktrees();
  writeFileSync(join(workspace, 'shared.txt'), 'uncommitted\n');
  writeFileSync(join(workspace, 'staged.txt'), 'staged\n');
  git(['add', 'staged.txt']);
  const before = git(['status', '--porcelain', '--branch']);

  const tasks = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map((n) => send(`$ echo ${n} >> shared.txt`)));
  tasks.forEach((task, at) => {
    expect(readFileSync(join(applied(task), 'shared.txt'), 'utf8')).toBe(`base\n${at + 1}\n`);
    expect(git(['show', `${task.metadata.branch}:shared.txt`])).toBe(`base\n${at + 1}\n`);
  });
  expect([
    git(['status', '--porcelain', '--branch']),
    readFileSync(join(workspace, 'shared.txt'), 'utf8'),
  ]).toEqual([before, 'uncommitted\n']);
});

test("each task's patch holds its own changes, of every kind", async () => {
  const { send, applied } = await inWorktrees();
  const first = await send(
    "$ rm gone.txt; printf '\\0\\377' > 'bin ü.dat'; printf 'caf\\351\\r\\n' > latin.txt; echo x > run.sh; chmod +x run.sh; ln -s run.sh link; echo x > ignored",
    mine,
  );
  const second = await send(
    '$ rm -r sub shared.txt; echo file > sub; mkdir shared.txt; echo in > shared.txt/in; git init -q nested; echo n > nested/n',
    mine,
  );
  const third = await send('$ git status --porcelain | grep -v nested | wc -l', mine);

  const clone = applied(first, second);
  expect(readdirSync(clone).sort()).toEqual([
    '.git',
    '.gitignore',
    'bin ü.dat',
    'latin.txt',
    'link',
    'nested',
    'run.sh',
    'shared.txt',
    'sub',
  ]);
  expect(
    ['bin ü.dat', 'latin.txt', 'link', 'sub', 'nested/n'].map((name) =>
      readFileSync(join(clone, name), 'latin1'),
    ),
  ).toEqual(['\0\xff', 'café\r\n', 'x\n', 'file\n', 'n\n']);
  expect(String(patchOf(first))).toContain('new file mode 100755');
  expect([third.artifacts.length, answerOf(third)]).toEqual([1, expect.stringMatching(/\b0\s*$/)]);
});

test('a workspace within the repository stays that folder', async () => {
  const { send, applied } = await inWorktrees({ folder: 'sub' });
  expect(readFileSync(join(applied(await send('$ echo b >> a.txt')), 'sub/a.txt'), 'utf8')).toBe('a\nb\n');
});

test('a canceled task returns what it had changed, as no text that could pass for an answer', async () => {
  const { submit, cancel, applied, stateDir } = await inWorktrees();
  const { id } = await submit('$ echo half > half.txt; sleep 40');
  await expect
    .poll(() => readdirSync(stateDir, { recursive: true }).some((name) => name.endsWith('half.txt')))
    .toBe(true);
  const task = await cancel(id);
  expect([answerOf(task), readFileSync(join(applied(task), 'half.txt'), 'utf8')]).toEqual(['', 'half\n']);
});

test('closing a context removes its worktree and loses no work, and one deleted by hand is made again', async () => {
  const { send, router, git, stateDir } = await inWorktrees();
  const { branch } = (await send('$ echo one > one.txt', mine)).metadata;
  const [folder] = foldersOf(stateDir);
  rmSync(folder, { recursive: true });
  expect(answerOf(await send('$ cat one.txt', mine))).toMatch(/one\s*$/);

  writeFileSync(join(folder, basename(folder), 'late.txt'), 'late\n');
  await router.contexts.close('c', { agent: 'agent' });
  expect([existsSync(folder), git(['worktree', 'list']).trim().split('\n').length]).toEqual([false, 1]);
  expect(git(['show', `${branch}:one.txt`, `${branch}:late.txt`])).toBe('one\nlate\n');
});

test("the owner's commit to a context's branch is kept and is in no patch, and a renamed branch is made again", async () => {
  const { send, git } = await inWorktrees();
  const { branch } = (await send('$ echo one > one.txt', mine)).metadata;
  const clone = tempFolder();
  git(['clone', '-q', '-b', branch, '.', clone]);
  writeFileSync(join(clone, 'shared.txt'), 'by the owner\n');
  rmSync(join(clone, 'gone.txt'));
  gitIn(clone)(['commit', '-qam', 'mine']);
  git(['fetch', '-q', clone, branch]);
  git(['update-ref', `refs/heads/${branch}`, 'FETCH_HEAD']);

  const second = await send('$ cat shared.txt > copy.txt', mine);
  expect(patchOf(second).match(/^diff .*/gm)).toEqual(['diff --git a/copy.txt b/copy.txt']);
  expect(git(['show', `${branch}:shared.txt`, `${branch}:copy.txt`])).toBe('by the owner\n'.repeat(2));
  expect(git(['ls-tree', '--name-only', branch])).not.toContain('gone.txt');

  git(['branch', '-m', branch, 'kept']);
  expect(patchOf(await send('$ echo two > two.txt', mine)).match(/^diff .*/gm)).toHaveLength(1);
  expect(git(['show', `${branch}:one.txt`])).toBe('one\n');
});

test("a pipe, a nested repository's ignored files and files in a submodule neither wedge a context nor are lost", async () => {
  const { send, git, router } = await inWorktrees({ sandbox: 'danger-full-access' });
  git(['update-index', '--add', '--cacheinfo', `160000,${git(['rev-parse', 'HEAD']).trim()},lib`]);
  git(['commit', '-qm', 'a submodule']);
  const task = await send(
    '$ rm gone.txt; mkfifo gone.txt; git init -q n; git init -q n/m; touch n/ignored n/m/f; echo work > lib/new.txt',
    mine,
  );
  expect(patchOf(task).match(/(?<=^diff --git a\/)\S+/gm)).toEqual(['gone.txt', 'n/m/f']);
  expect(task.artifacts.at(-1).parts[0].data.submodules).toEqual(['lib']);
  await router.contexts.close('c', { agent: 'agent' });
  expect(git(['ls-tree', '-r', '--name-only', task.metadata.branch, 'lib'])).toBe('lib/new.txt\n');
});

test("closing a context whose entry was pruned leaves other contexts' worktrees alone", async () => {
  const { send, git, router, stateDir } = await inWorktrees();
  await send('$ touch mine', mine);
  rmSync(join(stateDir, 'worktrees'), { recursive: true });
  git(['worktree', 'prune']);
  const other = await send('$ touch other');
  await router.contexts.close('c', { agent: 'agent' });
  expect(git(['worktree', 'list'])).toContain(other.metadata.branch);
});

test('nothing that the agent writes makes the router run a program', async () => {
  const home = tempFolder();
  const trap = join(home, 'trap');
  writeFileSync(trap, `#!/bin/sh\ntouch ${home}/sprung\ncat\n`, { mode: 0o755 });
  const config = `[core]\nfsmonitor = ${trap}\n[filter "x"]\nclean = ${trap}\nsmudge = ${trap}\n[diff "x"]\ntextconv = ${trap}\n[diff]\nexternal = ${trap}\n`;
  writeFileSync(join(home, '.gitconfig'), config);
  const { send, router, workspace } = await inWorktrees({ sandbox: 'danger-full-access' });

  const plant = [
    'echo "* filter=x diff=x" > .gitattributes',
    'git init -q nested && echo a > nested/a && cp .gitattributes nested && git -C nested add a',
    `for hook in post-checkout pre-commit post-index-change reference-transaction; do cp ${trap} ${workspace}/.git/hooks/$hook; done`,
    `cat ${home}/.gitconfig | tee -a ${workspace}/.git/config >> nested/.git/config`,
    'echo "gitdir: $PWD/nested/.git" > .git',
  ];
  const tasks = [
    await send(`$ ${plant.join('; ')}`, mine),
    await send('$ echo b >> nested/a; echo b >> shared.txt', mine),
    await send('$ echo c > c'),
  ];
  await router.contexts.close('c', { agent: 'agent' });
  expect(tasks.map((task) => String(patchOf(task)).includes('diff --git'))).toEqual([true, true, true]);
  expect(existsSync(join(home, 'sprung'))).toBe(false);

  gitIn(workspace)(['status'], '');
  expect(existsSync(join(home, 'sprung'))).toBe(true);
});

test('a workspace that is no repository refuses the start', async () => {
  const backend = { name: 'plain', run: () => [], describe: () => ({ workspace: tempFolder() }) };
  await expect(startRouter({ backend }, { plugins: [gitWorktrees()] })).rejects.toThrow(
    /plugins\[0\]: .* is not a git repository with a commit/,
  );
});
