import type { Item, Notification, TurnError } from '../client/protocol.js';

interface ExecItem {
  id: string;
  type: string;
  text?: string;
  phase?: 'commentary' | 'final_answer' | null;
  command?: string;
  status?: string;
  exit_code?: number | null;
  aggregated_output?: string;
  server?: string;
  tool?: string;
  changes?: { path: string; kind: 'add' | 'delete' | 'update' }[];
  items?: { text: string; completed: boolean }[];
}

/** A line of `codex exec --json`. */
export interface ExecEvent {
  type: string;
  thread_id?: string;
  item?: ExecItem;
  message?: string;
  error?: { message: string };
}

function itemOf({
  id,
  type,
  text = '',
  phase = null,
  command = '',
  server = '',
  tool = '',
  changes = [],
  status = '',
  exit_code: exitCode,
  aggregated_output: output,
}: ExecItem): Item | undefined {
  if (type === 'agent_message') return { type: 'agentMessage', id, text, phase };
  if (type === 'command_execution')
    return {
      type: 'commandExecution',
      id,
      command,
      status,
      exitCode,
      aggregatedOutput: output === '' ? null : output,
    };
  if (type === 'mcp_tool_call') return { type: 'mcpToolCall', id, server, tool, status };
  if (type === 'web_search') return { type: 'webSearch', id };
  if (type !== 'file_change') return undefined;
  return {
    type: 'fileChange',
    id,
    status,
    changes: changes.map(({ path, kind }) => ({ path, kind: { type: kind }, diff: '' })),
  };
}

/** How Codex's own messages begin, with the code that its app-server gives for each. A provider's words come later. */
const KINDS: [RegExp, string][] = [
  [/^(You.ve hit your usage limit|Quota exceeded|To use Codex with your ChatGPT plan)/, 'usageLimitExceeded'],
  [/^rate limit exceeded/, 'rateLimitExceeded'],
  [/^Selected model is at capacity/, 'serverOverloaded'],
  [/^We.re currently experiencing high demand/, 'internalServerError'],
  [/^Codex ran out of room in the model.s context window/, 'contextWindowExceeded'],
];

/** `codex exec` gives no error codes, so they are read from its words. */
export function errorOf(message: string): TurnError {
  const cause = message.replace(/^Reconnecting[^(]{0,30}\(/, '');
  const [, kind] = KINDS.find(([words]) => words.test(cause)) ?? [];
  if (kind) return { message, codexErrorInfo: kind };
  const status = Number(/\bstatus:? (\d{3})\b/.exec(message)?.[1] ?? 0);
  if (status > 0 || /error sending request|connection failed/i.test(message)) {
    return { message, codexErrorInfo: { httpConnectionFailed: { httpStatusCode: status } } };
  }
  return { message, codexErrorInfo: 'other' };
}

/** The event as the app-server would have told it, so that both backends share one transcript. */
export function notificationOf(event: ExecEvent): Notification | undefined {
  const { type, item, message = '' } = event;
  const threadId = '';
  if (item?.type === 'todo_list') {
    const plan = (item.items ?? []).map(({ text, completed }) => ({
      step: text,
      status: completed ? 'completed' : 'pending',
    }));
    return { method: 'turn/plan/updated', params: { threadId, plan } };
  }
  if (type === 'item.started' || type === 'item.completed') {
    const known = item && itemOf(item);
    return (
      known && {
        method: type === 'item.started' ? 'item/started' : 'item/completed',
        params: { threadId, item: known },
      }
    );
  }
  if (type === 'error') {
    return {
      method: 'error',
      params: { threadId, error: errorOf(message), willRetry: message.startsWith('Reconnecting') },
    };
  }
  return undefined;
}
