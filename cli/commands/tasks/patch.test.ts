import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { offlineCodex, patient } from '../../../conformance/codex/codex.fixture.js';
import { commandIn } from '../../cli.fixture.js';
import { foldersOf } from '../../../plugins/git-worktrees/worktrees.fixture.js';

/** The README's `init` and `start`, on a repository that has uncommitted work. */
async function shop(edit = (config) => config) {
  const rig = await offlineCodex({ script: patient });
  const git = (args, input) =>
    execFileSync('git', ['-c', 'user.name=o', '-c', 'user.email=o@example.com', ...args], {
      cwd: rig.workspace,
      input,
    });
  writeFileSync(join(rig.workspace, 'cart.txt'), 'committed\n');
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'first'],
  ])
    git(args);
  writeFileSync(join(rig.workspace, 'cart.txt'), 'committed\nuncommitted\n');

  const cli = commandIn(rig.root, rig.env);
  await cli.run(['init', '--workspace', rig.workspace, '--sandbox', 'workspace-write']);
  const file = join(rig.root, '.config/a2a-router/a2a-router.config.ts');
  writeFileSync(file, edit(readFileSync(file, 'utf8').replace('9910', '0')));
  return { ...cli, rig, git, router: await cli.start() };
}

test('init, start and send change a repository, and tasks diff gives the whole patch for every ending', async () => {
  const { run, rig, git, router } = await shop();
  const sent = await run(['send', 'codex', "$ echo task >> cart.txt; printf '\\0\\377' > new.bin"]);
  const [, completed] = /tasks diff (\S+)/.exec(sent.stderr);
  const { id: canceled } = await router.client.submit('$ echo half > half.txt; sleep 50');
  await expect.poll(() => existsSync(join(rig.workspace, 'half.txt'))).toBe(true);
  expect(await run(['tasks', 'diff', canceled])).toMatchObject({ status: 2, stdout: '' });
  await run(['tasks', 'cancel', canceled]);

  for (const id of [canceled, completed]) {
    const { status, stdout } = await run(['tasks', 'diff', id]);
    expect(status).toBe(0);
    git(['apply', '--reverse'], stdout);
  }
  expect(readdirSync(rig.workspace).sort()).toEqual(['.git', 'cart.txt']);
  expect(readFileSync(join(rig.workspace, 'cart.txt'), 'utf8')).toBe('committed\nuncommitted\n');

  const { id: idle } = await router.client.send('hello');
  expect(await run(['tasks', 'diff', idle])).toMatchObject({ status: 1, stderr: 'The task has no patch.\n' });
});

test('a context whose tasks are pruned is closed by its id, which removes its worktree', async () => {
  const { run, rig } = await shop(
    (config) =>
      `import { gitWorktrees } from 'a2a-router/plugins';\n${config.replace('plugins: [', '$&gitWorktrees(), ')}`,
  );
  const worktrees = () => foldersOf(join(rig.root, '.local/state/a2a-router/main'));
  await run(['send', 'codex', '$ echo x > new.txt', '--context', 'cart']);
  await run(['tasks', 'prune', '--older-than', '0s']);
  expect(worktrees()).toHaveLength(1);
  expect([(await run(['tasks', 'close', 'cart'])).stdout, worktrees()]).toEqual([
    'Closed the context cart.\n',
    [],
  ]);
});
