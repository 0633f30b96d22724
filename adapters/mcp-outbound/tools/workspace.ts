import { hasCode, type Metadata } from '../../../core/index.js';
import { isPeer, WORKSPACE_URI } from '../../kits/agent/index.js';
import { taskIdOf } from '../job.js';
import { factsOf } from '../task-facts.js';
import { type Call, text } from './tool.js';

/** The arguments with which a chat picks where its job is done. */
export const PICK = {
  repository: text("The name of a repository to work in, in place of the agent's own."),
  base: text('The branch, tag or commit to start from.', 1024),
  from: text(
    'A job that has ended, of any agent. Its result is the starting point, to review or continue it.',
  ),
};

/** What a chat tool's description says of those arguments. */
export function offerOf(repositories: string[] | undefined): string {
  if (!repositories) return '';
  const named = repositories.length > 0 ? `repository (one of: ${repositories.join(', ')}), and ` : '';
  return ` It works in a git worktree, without uncommitted changes, and returns a patch. A new conversation may pick ${named}base or from.`;
}

/** A peer knows a job by its own id. What names no job here is passed on, to be found or refused there. */
async function idFor(from: string, { shared, scope, backend }: Call): Promise<string> {
  const id = taskIdOf(from);
  if (!isPeer(backend)) return id;
  const task = await shared.router
    .getTask({ id, historyLength: 0, includeArtifacts: false }, { caller: scope.caller })
    .catch((error: unknown) => {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
    });
  return (task && factsOf(task).peerTaskId) ?? id;
}

/** What the message's metadata gets. */
export async function pickOf(
  { repository, base, from }: Partial<Record<keyof typeof PICK, string>>,
  call: Call,
): Promise<Metadata> {
  if ((repository ?? base ?? from) === undefined) return {};
  return { [WORKSPACE_URI]: { repository, base, from: from && (await idFor(from, call)) } };
}
