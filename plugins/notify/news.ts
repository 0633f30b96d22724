import { isAsking, NOT_STORED, OPERATOR, type Router, textOf } from '../../core/index.js';
import type { Notice } from './notice.js';
import type { Texts } from './notification.js';

/**
 * Reads what a notice leaves in its task: the texts to go with it, or `undefined` if it is of a question that has
 * closed, and so no news.
 */
export async function textsIfNews(
  { taskId: id, event, question, caller }: Notice,
  router: Router,
  includeText: boolean,
): Promise<Texts | undefined> {
  if (!question && !includeText) return {};
  const scope = { caller: OPERATOR } as const;
  const { status, contextId } = await router.getTask(
    { id, historyLength: 0, includeArtifacts: false },
    scope,
  );
  if (question && !(isAsking(status.state) && status.message?.messageId === question.messageId))
    return undefined;
  if (!includeText) return {};
  const prompt = await router.titleOf({ id }, scope);
  // An agent's words may repeat its prompt.
  if (prompt === NOT_STORED) return { caller, contextId };
  // A task that was parked may have another status by now.
  const statusText = event === 'parked' ? undefined : textOf(status.message?.parts);
  return { caller, contextId, prompt, statusText };
}
