/** For a plugin that reads an agent's changes with git itself, as `git-worktrees` does, or that shows a task's patch. */
export { addChanges, addIfItFits, addLeftOut, noteOn } from './artifacts.js';
export {
  type Config,
  type Git,
  gitIn,
  environmentFor,
  lineOf,
  namesIn,
  readable,
  reasonOf,
  toInput,
  toLines,
  withFolders,
  withoutMereFolders,
} from './git.js';
export { Repositories, type Repository } from './repositories.js';
export { artifactOf, artifactsOf, canApply, isPartial, joiningWarningOf, patchOf } from './task-patch.js';
export {
  type AttributeSource,
  copyIndex,
  OWNERS_KEYS,
  pick,
  type Step,
  textOfFile,
  WorkTree,
} from './work-tree.js';
