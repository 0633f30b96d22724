import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tempFolder } from '../../../../core/router.fixture.js';
import {
  AGE,
  applied,
  artifactOf,
  contentsOf,
  copyOf,
  filesInPatch,
  patchOf,
  repository,
  requiringFilter,
  ROT13,
  rot13,
  sh,
  shellBackend,
  shellRouter,
  trap,
} from './git.fixture.js';

const planting = (path, config = 'git config') =>
  ['core.fsmonitor', 'filter.x.clean', 'filter.x.smudge', 'diff.x.textconv', 'diff.external']
    .map((key) => `${config} ${key} ${path}`)
    .concat(
      'echo "* filter=x diff=x" > .gitattributes',
      'mkdir -p .git/hooks',
      `cp ${path} .git/hooks/post-index-change`,
    )
    .join('; ');

test("the patch holds filtered files as the owner's git stores them, and so applies in their checkout", async () => {
  const workspace = repository(`${requiringFilter()}; echo mine > vault/loose.txt`);
  const { send } = await shellRouter(workspace);
  const start = copyOf(workspace);
  const task = await send(
    `echo secret | tee -a vault/old.txt vault/loose.txt > vault/word.txt; echo plain >> b.txt; ${AGE}`,
  );
  expect(patchOf(task)).toContain(`+${rot13('secret')}`);
  expect(patchOf(task)).not.toContain('secret');
  expect(applied(task, start)).toEqual(contentsOf(workspace));
});

test.each([
  ['a nested repository', () => repository(), (path) => `git init -q n; cd n; ${planting(path)}`],
  ["the owner's repository", () => repository(), planting],
  ['a repository where there was none', tempFolder, (path) => `git init -q; ${planting(path)}`],
  [
    'a repository in a subfolder',
    () => join(repository(), 'sub'),
    (path) => `git init -q; ${planting(path)}`,
  ],
  [
    "a file that the owner's config includes",
    () => repository('git config include.path ../shared'),
    (path) => planting(path, 'git config -f shared'),
  ],
])('nothing that an agent defines in %s runs, then or after a restart', async (_, folder, plant) => {
  const [workspace, { path, isSprung }] = [folder(), trap()];
  const first = await shellRouter(workspace);
  await first.send(`mkdir -p n; ${plant(path)}; echo a > a`);
  const tasks = [await first.send('echo b >> n/a')];
  await first.router.stop();
  tasks.push(await (await shellRouter(workspace, {}, { stateDir: first.stateDir })).send('echo c >> n/a'));
  expect([tasks.map(filesInPatch), isSprung()]).toEqual([[['n/a'], ['n/a']], false]);

  sh(join(workspace, 'n'), 'git add a');
  expect(isSprung()).toBe(true);
});

test.each([
  ['a relative path', 'sh tools/run'],
  ['an absolute path', `'"$PWD"'/tools/run`],
  ['a path that the shell builds', '$GIT_DIR/../tools/run'],
])(
  'a filter that names a script of the workspace by %s does not run, and the patch says so',
  async (_, command) => {
    const { path, isSprung } = trap();
    const script = `export GIT_DIR=$PWD/.git; mkdir tools; echo '${ROT13}' > tools/run; chmod +x tools/run`;
    const { send } = await shellRouter(repository(`${script}; ${requiringFilter(command)}`));
    const task = await send(`cp ${path} tools/run; echo more >> vault/old.txt`);
    expect([isSprung(), artifactOf(task, 'diff').metadata]).toEqual([false, { unfiltered: true }]);
    expect(artifactOf(task, 'diff').description).toContain('"scramble" was not run');
    expect(patchOf(task)).toContain(' old\n+more\n');
  },
);

test("a file that is called like a word of the filter's command, or a read-only agent beside it, does not stop it", async () => {
  const tools = tempFolder();
  sh(tools, `echo '${ROT13}' > run`);
  const workspace = repository(requiringFilter(`sh ${tools}/run clean -- %f`));
  const agents = {
    agent: { backend: shellBackend(workspace) },
    reader: { backend: shellBackend(tools, { sandbox: 'read-only' }) },
  };
  const { send } = await shellRouter(workspace, {}, { agents });
  const task = await send('touch clean ./-- %f; echo secret > vault/word.txt');
  expect(patchOf(task)).toContain(`+${rot13('secret')}`);
});

test('a git that an agent puts on the PATH does not run', async () => {
  const [workspace, { path, isSprung }] = [repository('mkdir bin'), trap()];
  vi.stubEnv('PATH', `${workspace}/bin:.:${process.env.PATH}`);
  const task = await (await shellRouter(workspace)).send(`cp ${path} bin/git; cp ${path} git`);
  expect([filesInPatch(task), isSprung()]).toEqual([['bin/git', 'git'], false]);
});
