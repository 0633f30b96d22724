/** For a plugin that reads an agent's changes with git itself, as `git-worktrees` does. */
export { addChanges, addIfItFits, addLeftOut, noteOn } from './artifacts.js';
export { type Git, lineOf, readable, reasonOf } from './git.js';
export { Repositories, type Repository } from './repositories.js';
export { type AttributeSource, WorkTree } from './work-tree.js';
