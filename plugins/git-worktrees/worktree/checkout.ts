import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { RouterError } from '../../../core/index.js';
import { fetchMissing, promisorOf } from './partial-clone.js';

export const CHECK_OUT = ['checkout-index', '--force', '--index', '-z', '--stdin'];

const WHILE_WRITING = {
  'checkout.workers': '0',
  // A file of Git LFS that cannot be had stays a pointer.
  'lfs.skipdownloaderrors': 'true',
};

/** A folder of files, and the router's git folder for them. */
export interface Checkout {
  top: string;
  gitDir: string;
  /** The commit whose attributes say which files have a filter. */
  base: string;
  /** Where new objects go, if not into `gitDir`. */
  objects?: string;
  excluded?: string[];
  signal?: AbortSignal;
}

export interface Gitlink {
  name: string;
  commit: string;
}

function refuse([name = '']: string[], why: string): never {
  throw new RouterError(
    'WORKTREE_FAILED',
    `Nothing was committed, since ${diffs.readable(name)} needs a filter. The worktree's files are left as they are. ${why}`,
  );
}

const patternsIn = (gitDir: string): string => join(gitDir, 'info', 'sparse-checkout');

export async function openFiles(
  git: diffs.Git,
  owners: diffs.Repository,
  { base, objects, ...checkout }: Checkout,
): Promise<diffs.WorkTree> {
  const { gitDir } = checkout;
  const env = { GIT_INDEX_FILE: join(gitDir, 'base-index') };
  const files: diffs.WorkTree = await diffs.WorkTree.open(git, owners, {
    ...checkout,
    env: objects === undefined ? {} : { GIT_OBJECT_DIRECTORY: objects },
    // With this, git notices a file that the agent writes outside of the sparse part.
    config: { 'core.sparseCheckout': String(existsSync(patternsIn(gitDir))) },
    // Those of the commit that the context began from, and those of the owner's checkout as it is now.
    async ownersAttributes() {
      if (!existsSync(env.GIT_INDEX_FILE)) await indexAttributes(files, base, env);
      return [
        { cached: true, env },
        { cached: false, env: { ...env, GIT_WORK_TREE: owners.top } },
      ];
    },
    onRefusal: refuse,
  });
  return files;
}

/** An index of nothing but a commit's attributes is quick to read for each task. */
async function indexAttributes(
  files: diffs.WorkTree,
  commit: string,
  env: Record<string, string>,
): Promise<void> {
  const entries = (await files.list('ls-tree', '-r', commit)).filter((entry) =>
    /[\t/]\.gitattributes$/.test(entry),
  );
  await files.run(['update-index', '-z', '--index-info'], { env, input: diffs.toInput(entries) });
  if (entries.length === 0) await files.run(['read-tree', '--empty'], { env });
}

/** Writes a commit's files, or those of them that the owner's sparse checkout has. */
export async function checkOut(
  git: diffs.Git,
  owners: diffs.Repository,
  checkout: Checkout,
  commit: string,
): Promise<{ gitlinks: Gitlink[]; filtered: string[] }> {
  const files = await openFiles(git, owners, checkout);
  const fetch = (ids: string[]): Promise<void> => fetchMissing(git, owners, files, ids, checkout.signal);
  if (promisorOf(owners) !== undefined)
    for (const one of new Set([commit, checkout.base]))
      await fetch(/(?<=^tree )\w+/.exec((await files.run(['cat-file', 'commit', one])).toString()) ?? []);
  await files.run(['read-tree', commit]);

  if (owners.settings['core.sparsecheckout'] === 'true' && existsSync(patternsIn(owners.gitDir))) {
    await writeFile(patternsIn(checkout.gitDir), await diffs.textOfFile(patternsIn(owners.gitDir)));
    const config = {
      ...diffs.pick(owners.settings, ['core.sparsecheckoutcone']),
      'core.sparseCheckout': 'true',
    };
    await files.run(['sparse-checkout', 'reapply'], { config });
  }

  const names: string[] = [];
  const blobs: string[] = [];
  const gitlinks: Gitlink[] = [];
  const listing = (await files.run(['ls-files', '-z', '--stage', '-t'])).toString('latin1');
  for (const [, tag, mode, id = '', name = ''] of listing.matchAll(/(.) (\d+) (\w+) \d\t([^\0]*)\0/g)) {
    if (mode === '160000') gitlinks.push({ name, commit: id });
    else if (tag !== 'S' || /(^|\/)\.git(attributes|ignore)$/.test(name)) blobs.push(id);
    if (tag !== 'S') names.push(name);
  }
  await fetch(blobs);
  return { gitlinks, filtered: await files.write(CHECK_OUT, names, WHILE_WRITING) };
}

/** Gives these files the versions that a tree has, in the index and on disk. */
export async function restoreFiles(files: diffs.WorkTree, tree: string, names: string[]): Promise<void> {
  const restore = [
    'restore',
    `--source=${tree}`,
    '--staged',
    '--worktree',
    '--ignore-skip-worktree-bits',
    '--pathspec-from-file=-',
    '--pathspec-file-nul',
  ];
  // The attributes come first, since they say how the other files are written.
  const isAttributes = (name: string): boolean => /(^|\/)\.gitattributes$/.test(name);
  for (const some of [names.filter(isAttributes), names.filter((name) => !isAttributes(name))])
    if (some.length > 0) await files.write(restore, some, WHILE_WRITING);
}

export const namesOf = (steps: diffs.Step[]): string[] => steps.map(({ name }) => name);

export async function treeOfIndex(files: diffs.WorkTree, env?: Record<string, string>): Promise<string> {
  return diffs.lineOf(await files.run(['write-tree', '--missing-ok'], { env }));
}
