import { expect, test } from 'vitest';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { a2aPeer } from '../../adapters/a2a-peer/index.js';
import { repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { promptOf, startRouter } from '../../core/router.fixture.js';
import { gitWorktrees } from '../git-worktrees/index.js';
import { fixingBackend } from '../git-worktrees/worktrees.fixture.js';
import { routerWithConsole, sessionOn } from './console.fixture.js';

test("a peer's check and patch are its task's changes, and no other artifacts", async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const worktrees = gitWorktrees({ check: 'echo wrong; false', fixRounds: 0, sandbox: 'danger-full-access' });
  await startRouter({ backend: fixingBackend(repository()) }, { plugins: [entry, worktrees] });
  const router = await routerWithConsole({ backend: a2aPeer({ url: entry.url }) });
  const { id } = await router.send('echo new > b.txt');

  const { read, feed } = await sessionOn(router);
  expect(await read(`tasks/${id}/changes`)).toEqual({
    patch: { text: expect.stringContaining('-b\n+new\n') },
    caveats: [],
    omissions: [],
    check: expect.objectContaining({ passed: false, output: 'wrong', isReported: true, isStale: false }),
  });
  // A conversation has no room to say that this is only the peer's word.
  expect(await read(`tasks/${id}/exchange`)).not.toHaveProperty('hasPassed');
  const { task } = (await feed(id).next()).value;
  expect(task.artifacts.filter((artifact) => ['diff', 'check'].includes(artifact.id))).toEqual([]);
});

test('patches of several turns that `git apply` cannot take as one say so', async () => {
  const patches = {
    edit: 'diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+rename from b\n',
    rename: 'diff --git a/a b/z\nsimilarity index 100%\nrename from a\nrename to z\n',
  };
  function* run(turn) {
    for (const [n, name] of promptOf(turn).split(' ').entries())
      yield { artifact: { artifactId: n ? `diff-${n + 1}` : 'diff', parts: [{ text: patches[name] }] } };
    yield { status: {}, metadata: { branch: 'work' } };
  }
  const router = await routerWithConsole({ backend: { name: 'patching', run } });
  const { read } = await sessionOn(router);
  const caveatsOf = async (turns) => (await read(`tasks/${(await router.send(turns)).id}/changes`)).caveats;
  expect(await caveatsOf('edit rename')).toEqual([expect.stringContaining('`git apply` would lose')]);
  expect(await caveatsOf('rename edit')).toEqual([]);
});
