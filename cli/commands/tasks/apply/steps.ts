import { isRecord } from '../../../../core/control/index.js';
import type { Task } from '../../../../core/index.js';
import { filesIn, type PatchedFile, patchesOf } from '../../../output/patch.js';
import { note } from '../../../output/terminal.js';
import { textIn } from './chain.js';
import { type Checkout, fieldsOf } from './checkout.js';
import { refusals } from './refusals.js';

/** The work as git trees: where it began, and then the result of each task, or of each turn that has a patch. */
export type Steps = [start: string, ...results: string[]];

type Original = NonNullable<PatchedFile['before']>;

export const ROUTER_EMAIL = 'a2a-router@localhost';
const SUBMODULE = '160000';
/** The owner's settings for mailed patches must not change an agent's lines. */
export const APPLY = ['apply', '--whitespace=nowarn', '--no-ignore-whitespace'];

/** Metadata may come from a stranger's server, so it is never taken as a name or an option. */
async function commitIn(checkout: Checkout, id: string | undefined): Promise<string | undefined> {
  return id && /^[0-9a-f]{40,64}$/.test(id) ? checkout.find(`${id}^{commit}`) : undefined;
}

/** From the router's branch, if the checkout has it. The work starts at the router's first commit that HEAD lacks. */
export async function stepsOfCommits(checkout: Checkout, task: Task): Promise<Steps | undefined> {
  const tip = await commitIn(checkout, textIn(task.metadata, 'commit'));
  if (tip === undefined) return undefined;
  const head = await checkout.find('HEAD');
  const range = head ? `${head}..${tip}` : tip;
  const log = await checkout.run(['rev-list', '--first-parent', '--reverse', '--format=%T %ce', range]);
  const commits = [...log.matchAll(/^commit (\w+)\n(\w+) (.*)$/gm)];
  const first = commits.findIndex(([, , , email]) => email === ROUTER_EMAIL);
  const own = first < 0 ? [] : commits.slice(first);
  const start = await checkout.find(`${own[0] ? `${own[0][1] ?? ''}^` : tip}^{tree}`);
  return start === undefined ? undefined : [start, ...own.map(([, , tree = '']) => tree)];
}

/** Each file that the patches name, as it was before the first that does. One that they make has no version. */
function originalsIn(patches: Buffer[]): Map<string, Original | undefined> {
  const originals = new Map<string, Original | undefined>();
  for (const { name, before } of patches.flatMap(filesIn)) {
    if (before && !originals.has(before.name)) originals.set(before.name, before);
    if (!originals.has(name)) originals.set(name, undefined);
  }
  return originals;
}

async function blobsAtHand(checkout: Checkout, blobs: string[]): Promise<Set<string>> {
  const input = blobs.map((blob) => `${blob}\n`).join('');
  const found = await checkout.run(['cat-file', '--batch-check=%(objectname) %(objecttype)'], { input });
  return new Set(found.match(/^\w+(?= blob$)/gm));
}

function baseOf({ metadata }: Task): string | undefined {
  const { workspace } = metadata;
  return textIn(metadata, 'baseCommit') ?? (isRecord(workspace) ? textIn(workspace, 'base') : undefined);
}

/** For a checkout that has none of the versions that the patches start from. */
async function assertRepository(
  checkout: Checkout,
  first: Task,
  edited: Original[],
  files: Set<string>,
): Promise<void> {
  const [commit, base] = [textIn(first.metadata, 'commit'), baseOf(first)];
  if ((await commitIn(checkout, commit)) ?? (await commitIn(checkout, base))) return;
  // A shallow clone lacks old versions, and a task without a worktree may have begun from uncommitted ones.
  const isComplete = commit !== undefined && !checkout.isShallow;
  const lacksHistory = base !== undefined || edited.some(({ blob, mode }) => blob && mode !== SUBMODULE);
  const lacksFiles = edited.length > 0 && !edited.some(({ name }) => files.has(name));
  if ((isComplete && lacksHistory) || lacksFiles) throw refusals.wrongRepository(checkout.cwd);
  if (edited.length === 0)
    note('The work only adds files, and nothing shows that it is meant for this repository.');
}

/** A commit from before the checkout lost these files. Starting there, a merge follows their renames. */
async function beforeRemovalOf(checkout: Checkout, names: string[]): Promise<string | undefined> {
  if (names.length === 0) return undefined;
  const search = ['log', '--stdin', '--no-renames', '--no-follow', '--diff-filter=D', '--format=%P'];
  const { output } = await checkout.attempt(search, { input: `HEAD\n--\n${names.join('\n')}\n` });
  return output.match(/^[0-9a-f]{40,64}/gm)?.at(-1);
}

/**
 * From the patches, which need none of the router's commits. The start is the tree `ours` with each patched file put
 * back to the version that its patch names. Without that version, the patch has to fit the file as it is.
 */
export async function stepsOfPatches(checkout: Checkout, tasks: Task[], ours: string): Promise<Steps> {
  const patches = tasks.flatMap(patchesOf).filter(({ length }) => length > 0);
  const [first] = tasks;
  if (!first || patches.length === 0) throw refusals.noPatch();
  const originals = originalsIn(patches);
  const edited = [...originals.values()].flatMap((original) => original ?? []);
  const [atHand, files] = await Promise.all([
    blobsAtHand(
      checkout,
      edited.flatMap(({ blob }) => blob ?? []),
    ),
    checkout.run(['ls-tree', '-r', '-z', '--name-only', ours]).then((output) => new Set(fieldsOf(output))),
  ]);
  if (atHand.size === 0) await assertRepository(checkout, first, edited, files);

  const lost = edited.map(({ name }) => name).filter((name) => !files.has(name));
  const bench = await checkout.workbench((await beforeRemovalOf(checkout, lost)) ?? ours);
  const entries = [...originals].map(([name, original]) => {
    if (!original) return `0 ${'0'.repeat(ours.length)}\t${name}\0`;
    const { mode = '', blob = '' } = original;
    return atHand.has(blob) || mode === SUBMODULE ? `${mode} ${blob}\t${name}\0` : '';
  });
  await bench.run(['update-index', '-z', '--index-info'], { input: entries.join('') });

  const steps: Steps = [await bench.run(['write-tree'])];
  for (const input of patches) {
    // Between two tasks, the owner may have committed to the branch.
    const threeWay = steps.length > 1 ? ['--3way'] : [];
    const { ok, complaint } = await bench.attempt([...APPLY, '--cached', ...threeWay], { input });
    if (!ok) {
      const misfits = /(?<=^error: ).*(?=: (patch does not apply|does not exist in index)$)|(?<=^U ).*/gm;
      const found = Buffer.from(complaint).toString('latin1').match(misfits);
      throw found ? refusals.conflict(found) : refusals.badPatch(complaint);
    }
    steps.push(await bench.run(['write-tree']));
  }
  return steps;
}
