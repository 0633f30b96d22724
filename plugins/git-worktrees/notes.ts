import { hash } from 'node:crypto';
import type { ContextKey } from '../../core/index.js';
import type { Place } from './worktree/worktree.js';

/** What is kept of a context that has a worktree or a branch. A note of store format 1 has only the required keys and `task`. */
export interface Note {
  place: Place;
  /** The workspace's path within the repository. */
  prefix: string;
  /** The commit up to which changes have been returned. */
  returned: string;
  context?: ContextKey;
  /** Its name in `repositories`. */
  repository?: string;
  /** The owner's folder, and the commit that the context began from. */
  origin?: { workspace: string; base: string };
  /** The newest task, and where its patch starts and ends. A crash may have it finish twice. */
  task?: { id: string; from: string; to?: string; previous?: string };
  /** The newest task that has changed something, or the one that the context began from. */
  changedBy?: string;
  /** While its worktree is removed, the commit that the router left the branch at. */
  left?: string;
  /** `setup` has not passed in this worktree. */
  awaitsSetup?: boolean;
  hasSetup?: boolean;
  /** When its newest task began or ended, in milliseconds. */
  usedAt?: number;
}

/** Names a context's note and its folder. */
export const idOf = ({ caller, agent, contextId }: ContextKey, routerId: string): string =>
  hash('sha256', JSON.stringify([routerId, caller, agent, contextId])).slice(0, 12);
