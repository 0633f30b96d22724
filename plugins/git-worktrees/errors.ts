import { diffs } from '../../adapters/kits/agent/index.js';
import { RouterError } from '../../core/index.js';

export function explained(error: unknown): RouterError {
  if (error instanceof RouterError) return error;
  return new RouterError(
    'WORKTREE_FAILED',
    `git failed in this context's worktree, whose files are left as they are. ${diffs.reasonOf(error)}`,
    { cause: error },
  );
}

export function explain(error: unknown): never {
  throw explained(error);
}
