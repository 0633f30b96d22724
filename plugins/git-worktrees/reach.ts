import type { diffs, Reach } from '../../adapters/kits/agent/index.js';
import { type ContextKey, DEFAULT_CALLER, type Host, type Router } from '../../core/index.js';
import type { Options } from './options.js';
import type { Worktree } from './worktree/worktree.js';

export interface Setting {
  router: Router;
  host: Host;
  options: Options;
  repositories: diffs.Repositories;
}

/** The router has several callers, so a repository may hold the work of others. */
export function isShared(router: Router, caller: string): boolean {
  return caller !== DEFAULT_CALLER || router.hooks.authenticate.taps.length > 0;
}

/** What a context's agent, its `setup` and its `check` may reach besides the worktree, and what they must not. */
export function reachOf(_setting: Setting, _context: ContextKey, _worktree: Worktree): Promise<Reach> {
  return Promise.resolve({ writable: [], readOnly: [], hidden: [], visible: [] });
}
