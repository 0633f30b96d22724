import { rm } from 'node:fs/promises';
import { lineOf } from './git.js';
import type { Step, WorkTree } from './work-tree.js';

export interface OwnChanges {
  /** Pairs of trees whose patches apply in order. */
  trees: [from: string, to: string][];
  /** The task changed lines that others had changed while it waited, so its patch applies only on top of theirs. */
  buildsOnOthers: boolean;
}

async function treeOf(files: WorkTree, index: string, versions: [string, string][]): Promise<string> {
  const env = { GIT_INDEX_FILE: index };
  await rm(index, { force: true });
  await files.put(versions, env);
  return lineOf(await files.run(['write-tree', '--missing-ok'], { env }));
}

/**
 * What a task has changed, without what others did while it waited. `snapshots` are the trees at its start, at each pause
 * and resume, and at its end. `index` is a file that this may use.
 */
export async function ownChanges(files: WorkTree, snapshots: string[], index: string): Promise<OwnChanges> {
  const [first = '', last = first] = snapshots;
  if (snapshots.length <= 2) return { trees: [[first, last]], buildsOnOthers: false };

  // For each file, the task's steps. A second one begins only where a change cannot be moved past those of others.
  const histories = new Map<string, Step[]>();
  for (const [at, to] of snapshots.slice(1).entries()) {
    const isOwn = at % 2 === 0;
    for (const step of await files.steps(snapshots[at] ?? '', to)) {
      const history = histories.get(step.name) ?? [{ ...step, to: step.from }];
      histories.set(step.name, history);
      const latest = history.at(-1);
      if (!isOwn || !latest) continue;
      const merged = await files.merge(latest.to, step);
      if (merged) latest.to = merged;
      else history.push(step);
    }
  }

  const changed = [...histories.values()].map((history) => history.filter(({ from, to }) => from !== to));
  const trees: OwnChanges['trees'] = [];
  for (let round = 0; changed.some((history) => history[round]); round++) {
    const steps = changed.flatMap((history) => history[round] ?? []);
    const side = (key: 'from' | 'to'): Promise<string> =>
      treeOf(
        files,
        index,
        steps.map((step) => [step.name, step[key]]),
      );
    trees.push([await side('from'), await side('to')]);
  }
  return { trees, buildsOnOthers: [...histories.values()].some((history) => history.length > 1) };
}
