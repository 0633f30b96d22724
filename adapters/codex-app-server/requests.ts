import type { Reply } from './connection.js';
import type { ServerRequest } from './protocol.js';

const REFUSALS: Record<string, object> = {
  'item/commandExecution/requestApproval': { decision: 'decline' },
  'item/fileChange/requestApproval': { decision: 'decline' },
  'item/permissions/requestApproval': { permissions: {}, scope: 'turn' },
  'item/tool/requestUserInput': { answers: {} },
  'mcpServer/elicitation/request': { action: 'decline' },
};

/** Says no to a request of Codex's, in the way that lets its turn go on. */
export function refusalOf({ method }: ServerRequest): Reply {
  const result = REFUSALS[method];
  return result ? { result } : { error: { code: -32601, message: 'a2a-router does not take this request.' } };
}
