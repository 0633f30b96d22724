// The commands load this file, so it imports only types.
import type { Artifact, Part, Task } from '../../../../core/index.js';

/** The artifact of this id from each of the task's turns, whose later ones have their number after it. */
export function artifactsOf({ artifacts = [], metadata }: Task, id: string): Artifact[] {
  // A stream may tell of `turns` only after a fix's first artifact, but has told of the `branch`.
  const hasTurns = (metadata.turns ?? metadata.branch) !== undefined;
  return artifacts.filter(
    ({ artifactId }) => artifactId === id || (hasTurns && artifactId.replace(/-\d+$/, '') === id),
  );
}

/** That of the newest turn which has one. */
export const artifactOf = (task: Task, id: string): Artifact | undefined => artifactsOf(task, id).at(-1);

const bytesOf = ({ text = '', raw }: Part): Buffer =>
  raw === undefined ? Buffer.from(text) : Buffer.from(raw, 'base64');

/** Where a backend gives a patch for each turn, as a peer does, those apply in order and one at a time. */
export const patchesOf = (task: Task): Buffer[] =>
  artifactsOf(task, 'diff').flatMap(({ parts }) =>
    parts.length > 0 ? [Buffer.concat(parts.map(bytesOf))] : [],
  );

/** The task's patches as one, for reading. */
export function patchOf(task: Task): Buffer | undefined {
  const patches = patchesOf(task);
  return patches.length > 0 ? Buffer.concat(patches) : undefined;
}

/** Given several patches at once, git renames a file as it was before any of them. */
export function joiningWarningOf(task: Task): string | undefined {
  const [, ...later] = patchesOf(task);
  return later.some((patch) => patch.includes('\nrename from '))
    ? "A later turn renames a file, so `git apply` would lose an earlier turn's change to it. Use `tasks apply`."
    : undefined;
}

/** Whether the task has changed more than its patch holds. */
export const isPartial = (task: Task): boolean =>
  artifactOf(task, 'left-out') !== undefined ||
  artifactsOf(task, 'diff').some(({ metadata }) => metadata?.partial);

/** Whether `tasks apply` has work to bring. Without a worktree, that is in the workspace already. */
export function canApply(task: Task): boolean {
  const { commit, previousTask } = task.metadata;
  return (
    Boolean(commit) && (Boolean(previousTask) || artifactOf(task, 'diff') !== undefined || isPartial(task))
  );
}
