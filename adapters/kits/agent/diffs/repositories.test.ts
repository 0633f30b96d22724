import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { answerOf, startRouter, tempFolder } from '../../../../core/router.fixture.js';
import {
  applied,
  artifactOf,
  contentsOf,
  copyOf,
  filesInPatch,
  patchOf,
  repository,
  sh,
  shellBackend,
  shellRouter,
  snapshotsIn,
} from './git.fixture.js';
import { gitDiff } from './plugin.js';

const UNCOMMITTED =
  'sed -i.bak s/^20$/OWNERS/ a.txt; rm a.txt.bak; echo OWNERS > staged; git add staged; echo OWNERS > loose; echo OWNERS > .env';
const EDIT = "printf 'first\\n' | cat - a.txt > t; mv t a.txt; rm b.txt; echo new > new.txt";
const SUBMODULE = 'git -c protocol.file.allow=always submodule -q add "$PWD" lib; git commit -qm lib';

test.each([
  ['a clean checkout', '', EDIT],
  ['no commit', 'rm -rf .git; git init -q', EDIT],
  ['SHA-256 objects', 'rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm a', EDIT],
  ['a split index', 'git update-index --split-index', EDIT],
  [
    'a sparse index',
    'git sparse-checkout set --sparse-index other',
    `${EDIT}; mkdir other; echo o > other/o`,
  ],
  [
    'files that the index hides',
    'git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo mine >> b.txt',
    EDIT,
  ],
  ['a file that is to be added', 'echo 1 > later; git add -N later', 'echo 2 >> later'],
  [
    'a merge in conflict',
    'git checkout -qb x; echo x > b.txt; git commit -qam x; git checkout -q -; echo y > b.txt; git commit -qam y; git merge x || true',
    'echo both > b.txt',
  ],
  [
    'a task that commits and stashes',
    'echo mine >> b.txt',
    'git stash -q; echo new > new.txt; git add .; git commit -qm new',
  ],
  ['an edit that keeps size and second', '', 'echo B > b.txt'],
  ['modes and links', 'ln -s a.txt old', 'chmod +x a.txt; ln -sf b.txt old; rm b.txt; ln -s /nowhere b.txt'],
  ['files and folders that swap', '', 'rm -r sub b.txt; echo f > sub; mkdir b.txt; echo in > b.txt/in'],
  ['a folder that becomes a link', '', 'mv sub moved; ln -s moved sub'],
  [
    'odd names',
    '',
    `for name in 'a b' '"q"' -r '*' ü ':(top)x' "$(printf 'n\\nl')" "$(printf 'caf\\351')"; do echo x > "./$name"; done`,
  ],
  [
    'binary, Latin-1 and empty files',
    "printf '\\0\\1' > bin",
    "printf '\\0\\377' >> bin; printf 'caf\\351' > latin; touch empty",
  ],
  ['CRLF as it is', "printf 'a\\r\\nb\\r\\n' > dos; git add dos", "printf 'c\\r\\n' >> dos"],
  [
    'autocrlf',
    'git config core.autocrlf true; rm a.txt; git checkout -q a.txt; touch -t 200001010000 a.txt; git add a.txt',
    "printf '21\\r\\n' >> a.txt",
  ],
  [
    'eol=crlf',
    "echo 'a.txt text eol=crlf' > .gitattributes; rm a.txt; git checkout -q a.txt",
    "printf '21\\r\\n' >> a.txt",
  ],
  [
    'a submodule',
    `${SUBMODULE}; echo mine >> lib/b.txt`,
    'echo more >> lib/a.txt; echo n > lib/n; rm lib/sub/c.txt',
  ],
  [
    'nested repositories',
    'git init -q old; echo 1 > old/f',
    'echo 2 >> old/f; git init -q n/m; echo f > n/m/f',
  ],
  [
    'many files',
    'mkdir old; for n in $(seq 150); do echo $n > old/$n; done',
    'for n in $(seq 150); do echo x >> old/$n; done',
  ],
])('with %s, the patch turns the starting state into the end state', async (_, setUp, work) => {
  const workspace = repository(setUp);
  const { send } = await shellRouter(workspace);
  const start = copyOf(workspace);
  const task = await send(work);
  expect(applied(task, start)).toEqual(contentsOf(workspace));
  expect([task.artifacts.length, artifactOf(task, 'diff').metadata]).toEqual([2, undefined]);
});

test("the owner's uncommitted work is in no patch, their .git is as it was, and no snapshot is left", async () => {
  const workspace = repository(UNCOMMITTED);
  const { send, stateDir } = await shellRouter(workspace);
  const gitFolder = () => contentsOf(join(workspace, '.git'));
  const [start, before] = [copyOf(workspace), gitFolder()];
  const task = await send(EDIT);
  expect(snapshotsIn(stateDir)).toEqual([]);
  expect(patchOf(task)).not.toContain('OWNERS');
  expect([gitFolder(), applied(task, start)]).toEqual([before, contentsOf(workspace)]);
  expect((await send('true')).artifacts).toHaveLength(1);
});

test("the owner's ignored files stay out of the patch, also when the task stops ignoring them", async () => {
  const home = tempFolder();
  sh(home, `echo '*.key' > ignore; git config -f config core.excludesFile ${home}/ignore`);
  vi.stubEnv('GIT_CONFIG_GLOBAL', join(home, 'config'));
  const workspace = repository(
    'echo local > .git/info/exclude; mkdir conf venv; echo "*" > venv/.gitignore; touch .env conf/.env venv/lib; git init -q n; touch n/f n/.env',
  );
  const { send } = await shellRouter(workspace);
  const task = await send(
    'rm .gitignore venv/.gitignore; echo x > new.key; echo x > local; echo x > conf/app',
  );
  expect(filesInPatch(task)).toEqual(['.gitignore', 'conf/app']);
});

test('a workspace within the repository has its own changes only, named from the top', async () => {
  const top = repository();
  const { send } = await shellRouter(join(top, 'sub'));
  expect(filesInPatch(await send('echo d >> c.txt; echo e > e.txt; echo x >> ../b.txt'))).toEqual([
    'sub/c.txt',
    'sub/e.txt',
  ]);
});

test('a linked worktree starts from its own state', async () => {
  const linked = join(tempFolder(), 'linked');
  const main = repository(`git worktree add -q ${linked}`);
  sh(linked, 'echo mine > staged; git add staged');
  const { send } = await shellRouter(linked);
  const task = await send(EDIT);
  sh(linked, 'rm staged');
  expect(applied(task, main)).toEqual(contentsOf(linked));
});

test('a huge file is named if it changes, and the rest is in the patch', async () => {
  const huge = (name) => `dd if=/dev/null of=${name} bs=1048576 seek=4096`;
  const { send } = await shellRouter(repository(`${huge('kept')}; ${huge('grown')}; ${huge('gone')}`));
  const task = await send(`${huge('made')}; echo x >> grown; rm gone; echo x >> b.txt`);
  expect([filesInPatch(task), artifactOf(task, 'diff').metadata]).toEqual([['b.txt'], { partial: true }]);
  expect(artifactOf(task, 'left-out').parts[0].data.files.sort()).toEqual(['gone', 'grown', 'made']);
});

test.each([
  ['32 MiB', {}, 'seq 2500000 | tee one > two'],
  ["the agent's maxOutputBytes", { maxOutputBytes: 10_000 }, 'seq 2000 | tee one > two'],
])(
  'a patch over %s leaves the task completed, with its answer and the names of its files',
  async (_, agent, work) => {
    const task = await (await shellRouter(repository(), agent)).send(work);
    expect([task.status.state, answerOf(task), task.artifacts.length]).toEqual([
      'TASK_STATE_COMPLETED',
      'done',
      2,
    ]);
    expect(artifactOf(task, 'left-out').parts[0].data).toEqual({
      files: ['one', 'two'],
      note: 'The patch is too large to return. The work is in the workspace.',
    });
  },
);

test('a task that deletes the repository completes, and says that it has no patch', async () => {
  const task = await (await shellRouter(repository())).send('rm -rf .git; echo x > b.txt');
  expect(task.status.state).toBe('TASK_STATE_COMPLETED');
  expect(artifactOf(task, 'left-out').parts[0].data.note).toMatch(
    /^No patch could be made.*not a git repository/,
  );
});

function reporting(workspace) {
  const backend = shellBackend(workspace);
  return {
    ...backend,
    async *run(turn) {
      yield* backend.run(turn);
      yield { artifact: { artifactId: 'diff', parts: [{ text: 'my edits' }] }, lastChunk: true };
    },
  };
}

test.each([
  ['no repository', () => tempFolder()],
  ['a folder that its repository ignores', () => join(repository('mkdir .env'), '.env')],
  ['no git', () => repository(), true],
])("with %s, the backend's own edits are returned, and marked as partial", async (_, folder, hidesGit) => {
  const backend = reporting(folder());
  const { PATH } = process.env;
  if (hidesGit) vi.stubEnv('PATH', tempFolder());
  const { send } = await startRouter({ backend }, { plugins: [gitDiff()] });
  vi.stubEnv('PATH', PATH);
  expect(artifactOf(await send('echo x > x'), 'diff')).toMatchObject({
    name: 'Changes (partial)',
    description: expect.stringMatching(/^Partial/),
    metadata: { partial: true },
    parts: [{ text: 'my edits' }],
  });
});

test('a backend that insists on its own diff keeps it under another id', async () => {
  const { send } = await startRouter({ backend: reporting(repository()) }, { plugins: [gitDiff()] });
  const task = await send('echo x > x');
  expect([artifactOf(task, 'edits').parts, filesInPatch(task)]).toEqual([[{ text: 'my edits' }], ['x']]);
});

test('git is not run for a read-only agent until it asks, and what it is then allowed to write is in its patch', async () => {
  const [workspace, bin] = [repository(), tempFolder()];
  sh(
    bin,
    `printf '#!/bin/sh\\necho >> ${bin}/calls\\nexec %s "$@"\\n' "$(command -v git)" > git; chmod +x git`,
  );
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
  const { send } = await shellRouter(workspace, {
    backend: shellBackend(workspace, { sandbox: 'read-only' }),
  });
  await send('true');
  expect(readdirSync(bin)).toEqual(['git']);

  const { id } = await send('ask\necho x > allowed');
  expect(filesInPatch(await send('yes', { taskId: id }))).toEqual(['allowed']);
  expect(readdirSync(bin)).toEqual(['calls', 'git']);
});
