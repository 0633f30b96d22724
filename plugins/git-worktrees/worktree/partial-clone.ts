import { diffs } from '../../../adapters/kits/agent/index.js';
import { RouterError } from '../../../core/index.js';

/** The remote that has what a partial clone lacks. */
export function promisorOf({ settings }: diffs.Repository): string | undefined {
  const remotes = Object.entries(settings).flatMap(([key, value]) =>
    value === 'true' ? (/^remote\.(.+)\.promisor$/.exec(key)?.[1] ?? []) : [],
  );
  return settings['extensions.partialclone'] ?? remotes[0];
}

/** Fetches those of these objects that a partial clone lacks, as the owner's own git would. A tree comes with all trees in it. */
export async function fetchMissing(
  git: diffs.Git,
  owners: diffs.Repository,
  files: diffs.WorkTree,
  ids: string[],
  signal?: AbortSignal,
): Promise<void> {
  const remote = promisorOf(owners);
  if (remote === undefined) return;
  const found = await files.run(['cat-file', '--batch-check'], { input: diffs.toLines(ids) });
  const missing = found.toString().match(/^\w*[1-9a-f]\w*(?= missing$)/gm);
  if (!missing) return;
  if (owners.isExposed)
    throw new RouterError(
      'WORKTREE_FAILED',
      'This partial clone lacks files, and they are not fetched, since an agent can write its git config.',
    );
  const options = ['--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--no-auto-gc'];
  await git(
    [`--git-dir=${owners.commonDir}`, 'fetch', ...options, '--filter=blob:none', '--stdin', '--', remote],
    {
      cwd: owners.top,
      asOwner: true,
      config: { 'fetch.negotiationAlgorithm': 'noop' },
      input: diffs.toLines(missing),
      signal,
    },
  );
}
