import { type Approval, approvalIn } from '../../../adapters/kits/agent/approvals/approval.js';
import { isAsking, RouterError, stateName, textOf } from '../../../core/control/index.js';
import type { Part, Task } from '../../../core/index.js';
import { EXIT } from '../../output/exit-status.js';
import { findTask } from '../../lookup/connection.js';
import { print, printJson } from '../../output/terminal.js';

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
  const parts: Part[] = [{ data: { decision, code } }, ...(options.reason ? [{ text: options.reason }] : [])];
  const answered = await router.client.answer({
    id: task.id,
    parts,
    inReplyTo: task.status.message?.messageId ?? '',
  });
  if (options.json) printJson(answered);
  else
    print(
      `${decision === 'approve' ? 'Approved' : 'Denied'}:\n${textOf(task.status.message?.parts).replace(/\n\n.*$/, '')}`,
    );
  return EXIT.ok;
}

export const approve = (id: string, code: string | undefined, options: Options) =>
  decide('approve', id, code, options);
export const deny = (id: string, code: string | undefined, options: Options) =>
  decide('deny', id, code, options);
