import { writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { contentsOf, repository, sh } from '../../../../adapters/kits/agent/diffs/git.fixture.js';
import { tempFolder } from '../../../../core/router.fixture.js';
import { withWorktrees } from '../../../../plugins/git-worktrees/worktrees.fixture.js';
import { commandIn } from '../../../cli.fixture.js';

export const NO_GIT_CONFIG = { GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1' };

/** The command of the owner of a router that runs in this process. */
export function commandOf({ stateDir }) {
  const home = tempFolder();
  writeFileSync(join(home, 'a2a-router.config.json'), '{}');
  return commandIn(home, { ...NO_GIT_CONFIG, A2A_ROUTER_STATE_DIR: stateDir });
}

/** A router with worktrees, on a repository in which the owner has run `script`. Its agent runs shell lines. */
export async function shop(script = '', options = {}, more = {}) {
  const started = await withWorktrees(options, { workspace: repository(script), ...more });
  const { workspace } = started;
  const { run } = commandOf(started);
  return {
    ...started,
    run,
    apply: ({ id }, cwd = workspace, ...flags) => run(['tasks', 'apply', id, '-c', 'any', ...flags], { cwd }),
    /** Another clone, which has none of the router's objects. */
    clone(flags = '') {
      const folder = tempFolder();
      sh(folder, `git clone -q --single-branch ${flags} file://${workspace} .`);
      return folder;
    },
  };
}

/** All that an apply could change. */
export const stateOf = (folder) => [contentsOf(folder), sh(folder, 'git ls-files -s; git for-each-ref')];
