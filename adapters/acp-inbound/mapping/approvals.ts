/** Approvals as ACP's permission requests. */
import type {
  PermissionOption,
  RequestPermissionResponse,
  ToolCall,
  ToolKind,
} from '@agentclientprotocol/sdk';
import { type Message, textOf } from '../../../core/index.js';
import type { Approval, ApprovalActivity } from '../../kits/agent/index.js';
import { fenced, toolTextOf } from './content.js';
import { titleOf, toolCallIdOf } from './tool-calls.js';

export type Decision = 'approve' | 'deny';

/** The router grants a request once, so there is no "always". */
export const PERMISSION_OPTIONS: (PermissionOption & { optionId: Decision })[] = [
  { optionId: 'approve', name: 'Allow once', kind: 'allow_once' },
  { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
];

/** Never `read` or `search`, which clients allow without asking. */
const KINDS = new Map<string, ToolKind>([
  ['command', 'execute'],
  ['file_change', 'edit'],
]);

/** The request's last line, which tells a caller without buttons how to reply. */
const HOW_TO_REPLY = /\n\n(?:Reply "approve|Only the operator can allow it,) [^\n]*" to refuse\.$/;

const VERDICTS = {
  granted: { status: 'completed', label: 'Allowed' },
  refused: { status: 'failed', label: 'Denied' },
  expired: { status: 'failed', label: 'Expired' },
  withdrawn: { status: 'failed', label: 'Withdrawn' },
  /** The task has gone on, and has not said how the request was decided. A peer never does. */
  closed: { status: 'completed', label: 'Closed' },
} as const;
export type Verdict = keyof typeof VERDICTS;

export function decisionIn({ outcome }: RequestPermissionResponse): Decision | undefined {
  const chosen = outcome.outcome === 'selected' ? outcome.optionId : undefined;
  return PERMISSION_OPTIONS.find(({ optionId }) => optionId === chosen)?.optionId;
}

export function permissionCallOf(taskId: string, approval: Approval, { parts }: Message): ToolCall {
  const { code, kind, command, changes, details } = approval;
  const text = textOf(parts).replace(HOW_TO_REPLY, '');
  // A long request is cut, and a peer's words need not be what its data asks for.
  const unsaid = [command ?? '', ...changes.flatMap(({ path, diff }) => [path, diff])].filter(
    (piece) => !text.includes(piece.trimEnd()),
  );
  return {
    toolCallId: toolCallIdOf(taskId, 'approval', code),
    title: titleOf(command ?? (text || kind)),
    kind: KINDS.get(kind) ?? 'other',
    status: 'pending',
    content: [text, ...unsaid].map((piece) => toolTextOf(fenced(piece))),
    rawInput: { ...details, command, ...(changes.length > 0 && { changes }) },
  };
}

/** An approval that is known only from the task's activities, as in a replay. */
export function pastCallOf(taskId: string, { id, subject, summary }: ApprovalActivity): ToolCall {
  return {
    toolCallId: toolCallIdOf(taskId, 'approval', id),
    title: titleOf(summary),
    kind: KINDS.get(subject) ?? 'other',
    content: [toolTextOf(fenced(summary))],
  };
}

export function withVerdict(call: ToolCall, verdict: Verdict): ToolCall {
  const { status, label } = VERDICTS[verdict];
  return { ...call, status, title: `${label}: ${call.title}` };
}
