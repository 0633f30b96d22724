import { basename, join } from 'node:path';
import { repository, sh, shellBackend } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { chunk, promptOf, startRouter } from '../../core/router.fixture.js';
import { gitWorktrees } from './index.js';
import { foldersIn } from './slots.js';

/** The folder of each context, and the files in it. */
export const foldersOf = (stateDir) => [...foldersIn(join(stateDir, 'worktrees')).values()];
export const topsOf = (stateDir) => foldersOf(stateDir).map((folder) => join(folder, basename(folder)));

/** Runs a prompt as `shellBackend` does. When it is asked to fix a check, it runs the next of `fixes`. */
export function fixingBackend(workspace, fixes = []) {
  const shell = shellBackend(workspace);
  const prompts = [];
  return {
    ...shell,
    prompts,
    async *run(turn) {
      prompts.push(promptOf(turn));
      if (!promptOf(turn).startsWith('Your changes do not pass')) return yield* shell.run(turn);
      sh(turn.settings.workspace, fixes.shift() ?? ':');
      yield chunk('fixed', { lastChunk: true });
    },
  };
}

/** A router with worktrees on a new repository. `restart` stops it, and resolves with another on the same state. */
export async function withWorktrees(
  options,
  { workspace = repository(), fixes, backend = fixingBackend(workspace, fixes), agent, stateDir } = {},
) {
  const started = await startRouter({ backend, ...agent }, { plugins: [gitWorktrees(options)], stateDir });
  return {
    ...started,
    workspace,
    backend,
    worktrees: () => foldersOf(started.stateDir).map((folder) => basename(folder)),
    branches: () =>
      sh(workspace, "git branch --list 'a2a*' --format='%(refname:short)'").split('\n').filter(Boolean),
    async restart(changes) {
      await started.router.stop();
      return withWorktrees(
        { ...options, ...changes },
        { workspace, backend, agent, stateDir: started.stateDir },
      );
    },
  };
}
