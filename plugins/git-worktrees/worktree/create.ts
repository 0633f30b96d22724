import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { Refs } from './branch.js';
import { type Checkout, checkOut, openFiles } from './checkout.js';
import { copyIgnored, moveIn } from './copies.js';
import { longStep } from './long-step.js';
import { filesIn, ownIn, type Place, type Plan } from './place.js';
import { type Submodule, Submodules } from './submodules.js';
import { removeFolder } from './system-tools.js';

/** What a worktree was filled with. Names are as git has them. */
export interface Contents {
  copied: string[];
  submodules: Submodule[];
  /** The files that have a filter. */
  filtered: string[];
}

/** Git reads the entries of all worktrees while it adds one, and fails on one that is half made. */
export const oneAtATime = pLimit(1);

export const checkoutAt = ({ folder, repository }: Place, base: string): Checkout => ({
  top: filesIn(folder),
  gitDir: ownIn(folder),
  objects: join(repository, 'objects'),
  base,
});

/** Makes the branch, and an entry that has `git worktree list` show the folder and keeps the branch from a checkout elsewhere. */
export async function addEntry(
  git: diffs.Git,
  { commonDir: repository }: diffs.Repository,
  plan: Plan,
): Promise<{ place: Place; isNewBranch: boolean }> {
  const { folder } = plan;
  const refs = new Refs(git, repository);
  const path = filesIn(folder);
  // A crash may have left something. The folder itself stays, and keeps its slot.
  for (const name of await readdir(folder)) await removeFolder(join(folder, name));
  return oneAtATime(async () => {
    const { branch, start } = await refs.choose(plan);
    await refs.run(
      'worktree',
      'add',
      '--force',
      '--no-checkout',
      ...(start ? ['-b', branch, path, start] : [path, branch]),
    );
    const entry = diffs.lineOf(await git(['rev-parse', '--absolute-git-dir'], { cwd: path }));
    return { place: { repository, branch, folder, entry }, isNewBranch: start !== undefined };
  });
}

/** Writes the files of `commit`, its submodules, and the copies. */
export async function fill(
  git: diffs.Git,
  owners: diffs.Repository,
  plan: Plan,
  place: Place,
  commit: string,
): Promise<Contents> {
  const { folder, signal, base } = plan;
  const checkout = { ...checkoutAt(place, base), signal };
  await diffs.WorkTree.init(git, owners, checkout.gitDir);
  const submodules = new Submodules(git, folder, (source) => plan.find(source), []);
  const writeTracked = async (): Promise<string[]> => {
    const { gitlinks, filtered } = await longStep(plan, 'Checking out the files', () =>
      checkOut(git, owners, checkout, commit),
    );
    const parent = { owners, files: await openFiles(git, owners, checkout), commit, prefix: '' };
    await longStep(plan, 'Checking out the submodules', () => submodules.fill(parent, gitlinks, signal));
    return filtered;
  };
  const steps = [
    writeTracked(),
    longStep(plan, 'Copying ignored files', () => copyIgnored(git, owners, plan)),
  ] as const;
  // If one fails, the other has to end before the folder can be removed.
  await Promise.allSettled(steps);
  const [filtered, copies] = await Promise.all(steps);
  const copied = await moveIn(copies, owners, plan);
  signal.throwIfAborted();
  return { copied, submodules: submodules.all, filtered };
}
