import { expect, test } from 'vitest';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { a2aPeer } from '../../adapters/a2a-peer/index.js';
import { repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { startRouter } from '../../core/router.fixture.js';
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
