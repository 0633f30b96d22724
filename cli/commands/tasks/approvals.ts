import { type Approval, approvalIn } from '../../../adapters/kits/agent/approvals/approval.js';
import { Timeline } from '../../../adapters/kits/agent/timeline/timeline.js';
import { isAsking, RouterError, stateName, textOf } from '../../../core/control/index.js';
import type { Part, Task } from '../../../core/index.js';
import { EXIT } from '../../output/exit-status.js';
import { findTask } from '../../lookup/connection.js';
import { note, print, printJson, visible } from '../../output/terminal.js';

interface Options {
  config?: string;
  json?: boolean;
  reason?: string;
}

function pendingApproval({ status }: Task): Approval {
  const approval = approvalIn(status.message);
  if (approval && isAsking(status.state)) return approval;
  throw new RouterError('NO_APPROVAL', `The task is ${stateName(status.state)} and waits for no approval.`);
}

/** Whether the task waits for an approval that was asked for by an agent that has ended since. */
export function hasLapsed({ status }: Task, { lapsedCode }: Timeline): boolean {
  return (
    lapsedCode !== undefined && isAsking(status.state) && approvalIn(status.message)?.code === lapsedCode
  );
}

async function decide(
  decision: 'approve' | 'deny',
  id: string,
  seen: string | undefined,
  options: Options,
): Promise<number> {
  const { router, task } = await findTask(id, options);
  const { code } = pendingApproval(task);
  if (seen !== undefined && seen.toLowerCase() !== code) {
    throw new RouterError(
      'NO_APPROVAL',
      `The task now waits for another request. See it with \`a2a-router tasks show ${id}\`.`,
    );
  }
  const runsNothing =
    decision === 'approve' && hasLapsed(task, new Timeline(await router.client.logOf({ id: task.id })));
  const parts: Part[] = [{ data: { decision, code } }, ...(options.reason ? [{ text: options.reason }] : [])];
  const answered = await router.client.answer({
    id: task.id,
    parts,
    inReplyTo: task.status.message?.messageId ?? '',
  });
  const { caller } = task;
  const verdict = runsNothing ? 'Not run' : { approve: 'Approved', deny: 'Denied' }[decision];
  const request = textOf(task.status.message?.parts).replace(/\n\n.*$/, '');
  if (options.json) printJson({ ...answered, caller });
  else print(`${verdict}, in a task of the caller "${visible(caller)}":\n${request}`);
  if (runsNothing)
    note(
      `The agent that asked has ended since. It is told that you are willing, and asks again if it still needs this. Follow it with \`a2a-router tasks watch ${id}\`.`,
    );
  return EXIT.ok;
}

export const approve = (id: string, code: string | undefined, options: Options) =>
  decide('approve', id, code, options);
export const deny = (id: string, code: string | undefined, options: Options) =>
  decide('deny', id, code, options);
