import type { diffs } from '../../adapters/kits/agent/index.js';
import { hasCode, type Host, isRecord, type Router, RouterError } from '../../core/index.js';
import { type Contexts, hasFiles } from './contexts.js';
import { explain } from './errors.js';
import type { Note } from './notes.js';
import { Refs } from './worktree/branch.js';
import { filesIn } from './worktree/worktree.js';

/** A context that has a worktree or a branch, as `a2a-router contexts` shows it. */
export interface Listed {
  id: string;
  agent?: string;
  caller?: string;
  contextId?: string;
  /** The owner's folder. */
  repository: string;
  branch: string;
  /** Missing while it is removed. */
  worktree?: string;
  usedAt?: string;
}

function listed([id, note]: [string, Note]): Listed {
  const { context, place, origin, usedAt } = note;
  return {
    id,
    ...context,
    repository: origin?.workspace ?? place.repository,
    branch: place.branch,
    worktree: hasFiles(note) ? filesIn(place.folder) : undefined,
    usedAt: usedAt === undefined ? undefined : new Date(usedAt).toISOString(),
  };
}

/** Lets the owner list and close contexts, whoever's they are, and also once their tasks have been pruned. */
export function offerContexts(router: Router, host: Host, contexts: Contexts, git: diffs.Git): void {
  host.command('worktree-contexts', async () => (await contexts.notes.list()).map(listed));
  host.command('close-worktree-context', async (params) => {
    const { id, deleteBranch } = isRecord(params) ? params : {};
    const note = typeof id === 'string' ? await contexts.notes.get(id) : undefined;
    if (!note || typeof id !== 'string')
      throw new RouterError('CONTEXT_NOT_FOUND', 'No context with a worktree or a branch has this id.');
    const { context, place } = note;
    if (context)
      await router.contexts.close(context.contextId, context).catch((error: unknown) => {
        if (!hasCode(error, 'CONTEXT_NOT_FOUND')) throw error;
      });
    await contexts.close(id).catch(explain);

    const refs = new Refs(git, place.repository);
    const tip = await refs.tipOf(place.branch).catch(explain);
    // Unlike `update-ref`, this refuses a branch that the owner has checked out.
    if (tip !== undefined && deleteBranch === true)
      await refs.run('branch', '-D', place.branch).catch(explain);
    return { tip };
  });
}
