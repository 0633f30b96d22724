import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import {
  AGE,
  artifactOf,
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
} from '../../adapters/kits/agent/diffs/git.fixture.js';
import { gitDiff } from '../../adapters/kits/agent/diffs/plugin.js';
import { answerOf, statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { gitWorktrees } from './index.js';
import { topsOf } from './worktrees.fixture.js';

const mine = { contextId: 'c' };
const SCRIPT = `mkdir tools; echo '${ROT13}' > tools/run`;

async function inWorktrees(setUp, agent) {
  const workspace = repository(setUp);
  const router = await shellRouter(workspace, agent, { plugins: [gitDiff(), gitWorktrees()] });
  return {
    ...router,
    workspace,
    onBranch: ({ metadata }, name) => sh(workspace, `git cat-file blob ${metadata.branch}:${name}`),
    /** Every file of the owner's repository, whether a branch has it or not. */
    objects: () =>
      sh(
        workspace,
        `git cat-file --batch-all-objects --batch-check | awk '$2 == "blob" { print $1 }' | git cat-file --batch`,
      ),
  };
}

test("the owner's filter runs both ways, and the patch applies in their checkout", async () => {
  const { send, onBranch, objects, workspace } = await inWorktrees(requiringFilter());
  const task = await send(
    `cp vault/old.txt seen.txt; echo secret | tee -a vault/old.txt > vault/word.txt; ${AGE}`,
  );
  expect([onBranch(task, 'vault/word.txt'), onBranch(task, 'seen.txt')]).toEqual([
    rot13('secret\n'),
    'old\n',
  ]);
  expect(objects() + patchOf(task)).not.toContain('secret');
  expect(sh(workspace, 'git apply; cat vault/old.txt vault/word.txt', patchOf(task))).toBe(
    'old\nsecret\nsecret\n',
  );
});

test("a filter of the global config runs, and finds its key in the owner's git folder", async () => {
  const config = join(tempFolder(), 'config');
  vi.stubEnv('GIT_CONFIG_GLOBAL', config);
  const setUp = requiringFilter('sh "$(git rev-parse --git-dir)/key"').replaceAll(
    'git config',
    'git config --global',
  );
  const { send, onBranch } = await inWorktrees(`echo '${ROT13}' > .git/key; ${setUp}`);
  expect(onBranch(await send('echo secret > vault/word.txt'), 'vault/word.txt')).toBe(rot13('secret\n'));
});

test.each([
  'rm .gitattributes',
  'echo "* -filter" > vault/.gitattributes',
  'echo "vault/** filter=none" >> .gitattributes',
])(
  'after `%s` the filter still runs, in that task, the next, and a worktree that is made again',
  async (edit) => {
    const { send, router, objects, stateDir, onBranch } = await inWorktrees(requiringFilter());
    await send(`${edit}; echo secret > vault/1`, mine);
    await send('echo secret > vault/2', mine);
    rmSync(join(stateDir, 'worktrees'), { recursive: true });
    const task = await send('cp vault/1 vault/3', mine);
    await router.contexts.close('c', { agent: 'agent' });
    expect(onBranch(task, 'vault/3')).toBe(rot13('secret\n'));
    expect(objects()).not.toContain('secret');
  },
);

test("the owner's filter also runs where their uncommitted attributes, or the agent's, ask for it", async () => {
  const { send, objects } = await inWorktrees(
    `${requiringFilter()}; echo '*.key filter=scramble' >> .gitattributes`,
  );
  const task = await send('echo "*.pem filter=scramble" >> .gitattributes; echo secret | tee a.key > a.pem');
  expect(filesInPatch(task)).toEqual(['.gitattributes', 'a.key', 'a.pem']);
  expect(objects()).not.toContain('secret');
});

test('a filter that is a script of the repository runs as the owner has it, not as the agent left it', async () => {
  const { path, isSprung } = trap();
  const { send, onBranch } = await inWorktrees(`${SCRIPT}; ${requiringFilter('sh tools/run')}`);
  const task = await send(`cp ${path} tools/run; echo secret > vault/word.txt`);
  expect([onBranch(task, 'vault/word.txt'), isSprung()]).toEqual([rot13('secret\n'), false]);
});

test("that script does not run if another agent works in the owner's checkout, and no branch is left", async () => {
  const workspace = repository(`${SCRIPT}; ${requiringFilter('sh tools/run')}`);
  const agents = { agent: { backend: shellBackend(workspace) }, other: { backend: shellBackend(workspace) } };
  const { send } = await shellRouter(
    workspace,
    {},
    { agents, plugins: [gitWorktrees({ agents: ['agent'] })] },
  );
  expect(statusTextOf(await send('true'))).toMatch(
    /vault\/old.txt needs a filter.*"scramble" was not run.*Install it outside/,
  );
  expect(sh(workspace, 'git branch --list "a2a/*"; git worktree list | wc -l').trim()).toBe('1');
});

test.each([
  ['required', 'true'],
  ['optional', 'false'],
])(
  'if a filter that is %s fails, nothing is committed, the task says why, and no work is lost',
  async (_, required) => {
    const { send, objects, workspace, onBranch } = await inWorktrees(
      `${SCRIPT}; ${requiringFilter('sh tools/run')}; git config filter.scramble.required ${required}`,
    );
    await send('echo kept > b.txt', mine);
    sh(workspace, 'echo "exit 1" > tools/run');
    const completed = await send('echo secret > vault/word.txt', mine);
    const failed = await send('fail', mine);
    expect(statusTextOf(completed)).toMatch(/^WORKTREE_FAILED.*vault\/\w+.txt: clean filter .* failed/);
    expect(artifactOf(failed, 'left-out').parts[0].data.note).toMatch(/clean filter .* failed/);
    expect(objects()).not.toContain('secret');

    sh(workspace, 'git checkout tools/run');
    const next = await send('true', mine);
    expect([filesInPatch(next), onBranch(next, 'vault/word.txt')]).toEqual([
      ['vault/word.txt'],
      rot13('secret\n'),
    ]);
  },
);

test('a filter that changed during a task runs only once the owner has vouched for it', async () => {
  const { path, isSprung } = trap();
  const { send, workspace, objects } = await inWorktrees(requiringFilter());
  const tasks = [
    await send(
      `git -C ${workspace} config filter.scramble.clean ${path}; echo secret > vault/word.txt`,
      mine,
    ),
    await send('true', mine),
  ];
  const [, command] = /run "(.*)" there/.exec(statusTextOf(tasks[1]));
  expect(statusTextOf(tasks[0])).toContain('Nothing was committed');
  expect([isSprung(), objects().includes('secret')]).toEqual([false, false]);

  sh(workspace, command);
  expect([(await send('true', mine)).status.state, isSprung()]).toEqual(['TASK_STATE_COMPLETED', true]);
});

test("the owner's global ignore file and line endings count", async () => {
  const home = tempFolder();
  sh(
    home,
    `echo '*.key' > ignore; git config -f config core.excludesFile ${home}/ignore; git config -f config core.autocrlf input`,
  );
  vi.stubEnv('GIT_CONFIG_GLOBAL', join(home, 'config'));
  const { send, onBranch, objects } = await inWorktrees();
  const task = await send("echo secret > a.key; printf 'dos\\r\\n' > dos");
  expect([filesInPatch(task), onBranch(task, 'dos'), objects().includes('secret')]).toEqual([
    ['dos'],
    'dos\n',
    false,
  ]);
});

test("the owner's commit during a task is merged and is not in its patch, and a conflict is named", async () => {
  const { send, workspace, onBranch, stateDir } = await inWorktrees();
  const { id, metadata } = await send('echo 21 >> a.txt; echo agent > b.txt\nask');
  sh(
    tempFolder(),
    `git clone -q -b ${metadata.branch} ${workspace} .; (echo 0; seq 20) > a.txt; echo owner | tee b.txt > sub/c.txt
    git commit -qam mine; git -C ${workspace} fetch -q "$PWD"; git -C ${workspace} update-ref refs/heads/${metadata.branch} $(git rev-parse HEAD)`,
  );
  const task = await send('yes', { taskId: id });
  const merged = sh('.', 'seq 0 21');
  expect(['a.txt', 'b.txt', 'sub/c.txt'].map((name) => onBranch(task, name))).toEqual([
    merged,
    'agent\n',
    'owner\n',
  ]);
  expect(patchOf(task).match(/^\+\w+/gm)).toEqual(['+21', '+agent']);
  expect(artifactOf(task, 'conflicts').parts[0].data.files).toEqual(['b.txt']);
  expect(readFileSync(join(topsOf(stateDir)[0], 'a.txt'), 'utf8')).toBe(merged);
});

test('a patch that is too large leaves the task completed, and names the branch', async () => {
  const { send, onBranch } = await inWorktrees('', { maxOutputBytes: 5000 });
  const task = await send('seq 2000 > many');
  expect([task.status.state, answerOf(task), onBranch(task, 'many')]).toEqual([
    'TASK_STATE_COMPLETED',
    'done',
    sh('.', 'seq 2000'),
  ]);
  expect(artifactOf(task, 'left-out').parts[0].data.note).toContain(task.metadata.branch);
});
