import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { Refs } from './branch.js';
import { type Checkout, checkOut, openFiles } from './checkout.js';
import { copyIgnored } from './copies.js';
import { filesIn, ownIn, type Place, type Plan } from './place.js';
import { type Submodule, Submodules } from './submodules.js';

const LONG_MS = 1000;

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

/** Tells of a step only if it takes a while. */
async function step<T>(plan: Plan, text: string, work: () => Promise<T>): Promise<T> {
  plan.signal.throwIfAborted();
  const timer = setTimeout(() => void plan.progress(text).catch(() => undefined), LONG_MS);
  return work().finally(() => clearTimeout(timer));
}

/** Makes the branch, and an entry that has `git worktree list` show the folder and keeps the branch from a checkout elsewhere. */
export async function addEntry(
  git: diffs.Git,
  { commonDir: repository }: diffs.Repository,
  plan: Plan,
): Promise<{ place: Place; isNewBranch: boolean }> {
  const { folder, base } = plan;
  const refs = new Refs(git, repository);
  const path = filesIn(folder);
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return oneAtATime(async () => {
    const { branch, exists } = await refs.choose(plan);
    await refs.run(
      'worktree',
      'add',
      '--force',
      '--no-checkout',
      ...(exists ? [path, branch] : ['-b', branch, path, base]),
    );
    const entry = diffs.lineOf(await git(['rev-parse', '--absolute-git-dir'], { cwd: path }));
    return { place: { repository, branch, folder, entry }, isNewBranch: !exists };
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
  const { gitlinks, filtered } = await step(plan, 'Checking out the files', () =>
    checkOut(git, owners, checkout, commit),
  );
  const submodules = new Submodules(git, folder, plan.find, []);
  const parent = { owners, files: await openFiles(git, owners, checkout), commit, prefix: '' };
  await step(plan, 'Checking out the submodules', () => submodules.fill(parent, gitlinks, signal));
  const copied = await step(plan, 'Copying ignored files', () => copyIgnored(git, owners, plan));
  signal.throwIfAborted();
  return { copied, submodules: submodules.all, filtered };
}
