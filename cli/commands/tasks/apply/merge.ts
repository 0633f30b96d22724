import { RouterError } from '../../../../core/control/index.js';
import { type Checkout, fieldsOf } from './checkout.js';
import { refusals } from './refusals.js';
import type { Steps } from './steps.js';

type Merged = { tree: string; conflicts?: undefined } | { tree?: undefined; conflicts: string[] };

/** The workbench's files are thrown away, and a filter may be a script that only the checkout has. */
async function withoutFilters(checkout: Checkout): Promise<string[]> {
  const { output } = await checkout.attempt(['config', '-z', '--name-only', '--get-regexp', '^filter\\.']);
  return ['merge.renormalize=false', ...fieldsOf(output).map((key) => `${key}=`)];
}

/** `git merge-tree` would do without a workbench, but only from git 2.38 on. */
async function merge(checkout: Checkout, base: string, ours: string, theirs: string): Promise<Merged> {
  if (base === ours) return { tree: theirs };
  if (base === theirs || ours === theirs) return { tree: ours };
  const [bench, config] = await Promise.all([checkout.workbench(ours), withoutFilters(checkout)]);
  const { ok, complaint } = await bench.attempt(['merge-recursive', base, '--', ours, theirs], { config });
  if (ok) return { tree: await bench.run(['write-tree'], { config }) };
  const unmerged = fieldsOf(await bench.run(['ls-files', '-z', '--unmerged']));
  if (unmerged.length === 0)
    throw new RouterError('GIT_FAILED', `Nothing was changed. Git cannot merge the work. ${complaint}`);
  return { conflicts: unmerged.map((entry) => entry.slice(entry.indexOf('\t') + 1)) };
}

/** The result of the newest earlier task that has been applied, or else the start. */
async function newestApplied(checkout: Checkout, steps: Steps, ours: string): Promise<string> {
  const [start] = steps;
  const has = async (from: string, to: string): Promise<boolean> =>
    (await merge(checkout, from, ours, to)).tree === ours;
  for (let at = steps.length - 2; at > 0; at--) {
    const [before = start, step = start] = steps.slice(at - 1);
    // Its own change is asked for too, since a task that undoes another adds nothing to the start.
    if ((await has(start, step)) && (before === start || (await has(before, step)))) return step;
  }
  return start;
}

/** The tree `ours` with the work merged in. */
export async function mergeWork(checkout: Checkout, steps: Steps, ours: string): Promise<string> {
  const base = await newestApplied(checkout, steps, ours);
  const { tree, conflicts } = await merge(checkout, base, ours, steps.at(-1) ?? base);
  if (conflicts) throw refusals.conflict(conflicts);
  return tree;
}
