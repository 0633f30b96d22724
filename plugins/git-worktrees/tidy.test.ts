import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { filesInPatch, patchOf, repository, sh } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { ControlClient, errors } from '../../core/index.js';
import { contextsCommand } from './commands.js';
import { branchFor, commitMessageFor } from './names.js';
import { fixingBackend, withWorktrees } from './worktrees.fixture.js';

const mine = { contextId: 'cart' };

async function contexts({ stateDir }, args = [], options = {}) {
  const client = new ControlClient(stateDir);
  const lines = [];
  const call = {
    args,
    options,
    print: (line) => lines.push(line),
    client: async () => client,
    clients: async () => [client],
  };
  return { ...(await contextsCommand.run(call)).json, text: lines.join('\n') };
}

test('work that changed nothing leaves nothing, and its context goes on', async () => {
  const rig = await withWorktrees();
  expect((await rig.send('true', mine)).metadata.branch).toBeUndefined();
  await expect
    .poll(async () => [rig.worktrees(), rig.branches(), (await contexts(rig)).contexts])
    .toEqual([[], [], []]);
  expect(sh(rig.workspace, 'git worktree list').trim().split('\n')).toHaveLength(1);
  expect(patchOf(await rig.send('echo x > b.txt', mine))).toContain('+x');
});

test.each([[{}], [{ setup: 'echo ready > .env' }]])(
  'with %j, a router that stops at once leaves nothing of it',
  async (options) => {
    const rig = await withWorktrees(options);
    await rig.send('true');
    await rig.router.stop();
    expect([rig.worktrees(), rig.branches()]).toEqual([[], []]);
    expect(rig.logLines.join()).not.toContain('hook failed');
  },
);

test('the worktree of an agent that may still run stays, and the next task has what it writes', async () => {
  const workspace = repository();
  const shell = fixingBackend(workspace);
  const folders = [];
  const run = (turn) => {
    if (folders.push(turn.settings.workspace) === 1) throw errors.stopUnconfirmed();
    return shell.run(turn);
  };
  const { send } = await withWorktrees({}, { workspace, backend: { ...shell, run } });
  await send('true', mine);
  // Tidying has had its turn once a later context's worktree is gone.
  await send('true');
  await expect.poll(() => existsSync(folders[1])).toBe(false);
  sh(folders[0], 'echo late > late.txt');
  expect(patchOf(await send('true', mine))).toContain('+late');
});

test('a branch that the owner has checked out since its worktree was removed is not moved', async () => {
  const { send, workspace } = await withWorktrees({ idleSeconds: 0.2 });
  const { branch, commit } = (await send('echo one > b.txt', mine)).metadata;
  await expect.poll(() => sh(workspace, 'git worktree list').trim().split('\n')).toHaveLength(1);
  sh(workspace, `git switch -q ${branch}`);
  const next = await send('cp b.txt two', mine);
  expect(sh(workspace, 'git rev-parse HEAD; git status --short')).toBe(`${commit}\n`);
  expect([filesInPatch(next), sh(workspace, `git show ${next.metadata.branch}:two`)]).toEqual([
    ['two'],
    'one\n',
  ]);
});

test('a file that git ignores is kept for the next task', async () => {
  const { send } = await withWorktrees();
  await send('echo built > .env', mine);
  expect(patchOf(await send('cp .env seen', mine))).toContain('+built');
});

test('an idle worktree is removed, and made again from its branch with its setup; a waiting one is not', async () => {
  const rig = await withWorktrees({ idleSeconds: 0.2, setup: 'echo ready > .env' });
  const asked = await rig.send('echo kept > kept.txt\nask');
  const first = await rig.send('echo one > b.txt', mine);
  await expect.poll(rig.worktrees).toHaveLength(1);
  const second = await rig.send('cat .env >> b.txt', mine);
  expect(patchOf(second)).toMatch(/ one\n\+ready\n$/);
  expect(second.metadata).toMatchObject({ branch: first.metadata.branch, previousTask: first.id });
  expect(patchOf(await rig.send('yes', { taskId: asked.id }))).toContain('+kept');
});

test('what the owner commits to the branch of a removed worktree is in no patch', async () => {
  const rig = await withWorktrees({ idleSeconds: 0.2 });
  const { branch, baseCommit } = (await rig.send('echo one > b.txt', mine)).metadata;
  await expect
    .poll(async () => (await contexts(rig)).contexts[0].worktree ?? rig.worktrees()[0])
    .toBeUndefined();
  await expect.poll(() => sh(rig.workspace, 'git worktree list')).not.toContain(branch);
  expect(sh(rig.workspace, 'git rev-parse HEAD').trim()).toBe(baseCommit);
  sh(
    rig.workspace,
    `git switch -q ${branch}; touch owners; git add owners; git commit -qm mine; git switch -q -`,
  );
  expect(filesInPatch(await rig.send('cp owners seen', mine))).toEqual(['seen']);
});

test('after a prune, `contexts` still lists and closes a context, and deletes its work only if asked to', async () => {
  const rig = await withWorktrees();
  const [kept, deleted] = [await rig.send('echo one > b.txt', mine), await rig.send('echo two > b.txt')];
  await rig.router.prune(Date.now() + 1000);
  expect((await contexts(rig)).text).toMatch(/agent +default +cart .* kept +a2a\/echo-one-b-txt-\w{6} /);
  expect((await contexts(rig, ['close', 'cart'])).text).toContain(
    `stays on the branch ${kept.metadata.branch}`,
  );
  expect((await contexts(rig, ['close', deleted.metadata.branch], { deleteBranch: true })).text).toContain(
    deleted.metadata.commit,
  );
  expect([rig.worktrees(), rig.branches(), (await contexts(rig)).contexts]).toEqual([
    [],
    [kept.metadata.branch],
    [],
  ]);
  await expect(contexts(rig, ['close', 'cart'])).rejects.toMatchObject({ code: 'CONTEXT_NOT_FOUND' });
});

test('a commit says what the job was, unless its message is private', async () => {
  const { send, router, workspace } = await withWorktrees();
  const subjectOf = ({ metadata }) => sh(workspace, `git log -1 --format=%s ${metadata.commit}`).trim();
  expect(subjectOf(await send('echo one > b.txt'))).toBe('echo one > b.txt');
  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'echo hush > b.txt' }] };
  const { task } = await router.send({ message }, { agent: 'agent', private: true });
  expect([subjectOf(task), task.metadata.branch]).toEqual([
    'Work of agent',
    expect.stringMatching(/^a2a\/[\da-f]{12}$/),
  ]);
});

test.each([
  ['Raise the cart limit to 20', 'a2a/raise-the-cart-limit-to-20-012345'],
  ['\n  --force ../a.lock @{u}\nmore', 'a2a/force-a-lock-u-012345'],
  ['Sửa lỗi giỏ hàng', 'a2a/sửa-lỗi-giỏ-hàng-012345'],
  ['word '.repeat(30), `a2a/${'word-'.repeat(8)}012345`],
  ['x'.repeat(200), `a2a/${'x'.repeat(40)}-012345`],
  ['?!', 'a2a/0123456789ab'],
])('%j is on the branch %s', (title, branch) => {
  expect(branchFor(title, '0123456789ab')).toBe(branch);
});

test('a subject has no control characters', () => {
  expect(commitMessageFor('a\x1b[2J\0b\nc', { agent: 'x', taskId: 't' })).toBe(
    'a [2J b\n\nAgent: x\nTask: t',
  );
});
