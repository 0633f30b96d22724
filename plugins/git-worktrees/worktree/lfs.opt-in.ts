import { expect, test } from 'vitest';
import { filesInPatch, patchOf, repository, sh } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { withWorktrees } from '../worktrees.fixture.js';

const WITH_LFS = `git lfs install --local; git lfs track '*.bin'; echo large > here.bin; git add .; git commit -qm lfs`;

test("the owner's LFS files are there, one that they lack stays a pointer, and a new one is stored in their LFS", async () => {
  const workspace = repository(`${WITH_LFS}; echo lost > lost.bin; git add .; git commit -qm lost
    find .git/lfs/objects -name "$(sha256sum lost.bin | cut -c1-64)" -delete`);
  const { send } = await withWorktrees({ check: 'grep large here.bin && git status --short' }, { workspace });
  const task = await send('(cat here.bin; head -c7 lost.bin; git status -s) > seen; echo fresh > new.bin');
  expect([task.metadata.check.passed, filesInPatch(task)]).toEqual([true, ['new.bin', 'seen']]);
  expect(patchOf(task)).toContain('+oid sha256:');
  expect(sh(workspace, 'git apply; cat seen new.bin', patchOf(task))).toBe('large\nversion?? seen\nfresh\n');
});

test("a submodule's LFS files are there", async () => {
  const workspace = repository(
    `git clone -q ${repository()} lib; (cd lib; ${WITH_LFS}); git submodule -q add ./lib; git commit -qm lib`,
  );
  const { send } = await withWorktrees({}, { workspace });
  expect(patchOf(await send('cp lib/here.bin seen'))).toMatch(/\+large\n$/);
});
