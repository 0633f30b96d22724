import type { Metadata } from '../../../../core/index.js';
import type { Choice, Decision, FormSchema, Prompt } from '../../../kits/agent/index.js';
import type { Reply } from '../../client/connection.js';
import type { AgentMessage, FileChange, Item, ServerRequest } from '../../client/protocol.js';

export type CodexPrompt = Prompt & {
  /** Codex's own id for the request. */
  requestId?: number | string;
  /** What a request of the kind `permissions` asks for. */
  permissions?: unknown;
  /** The message in which a remark was made. */
  itemId?: string;
};

const lines = (...all: unknown[]): string =>
  all.filter((line) => typeof line === 'string' && line !== '').join('\n');
const labelled = (label: string, value: unknown): string =>
  value === undefined || value === null
    ? ''
    : `${label}: ${typeof value === 'string' ? value : JSON.stringify(value)}`;

function describeChange({ path, kind, diff }: FileChange): string {
  return `${kind.type} ${path}${kind.move_path ? ` and move it to ${kind.move_path}` : ''}\n${diff.trimEnd()}`;
}

function describeQuestion({ question, options }: Choice): string {
  return lines(
    question,
    ...(options ?? []).map(({ label, description }) => `- ${label}${description ? `: ${description}` : ''}`),
  );
}

function elicitation({
  serverName,
  mode,
  message,
  url,
  requestedSchema,
  _meta,
}: Metadata): CodexPrompt | undefined {
  const asker = `The MCP server "${String(serverName)}"`;
  const { codex_approval_kind: approves, tool_params: input } = (_meta ?? {}) as Metadata;
  const schema = requestedSchema as FormSchema | undefined;
  if (mode === 'url') {
    return {
      kind: 'link',
      summary: lines(`${asker} asks you to open a page.`, message, url),
      details: { serverName, message, url },
    };
  }
  if (mode !== 'form' || !schema) return undefined;
  if (approves !== undefined || Object.keys(schema.properties ?? {}).length === 0) {
    const summary = lines(
      approves ? 'Codex asks to call an MCP tool.' : `${asker} asks for your consent.`,
      message,
      labelled('Input', input),
    );
    return { kind: 'mcp_tool', summary, details: { serverName, message, input } };
  }
  const summary = lines(`${asker} asks:`, message, labelled('Fields', schema.properties));
  return { kind: 'form', schema, summary, details: { serverName, message, schema } };
}

function subjectOf(
  { method, params }: ServerRequest,
  changes: FileChange[] | undefined,
): CodexPrompt | undefined {
  const {
    reason,
    command,
    cwd,
    additionalPermissions,
    networkApprovalContext: network,
    permissions,
    grantRoot,
    itemId,
  } = params;
  const why = labelled('Its reason', reason);
  switch (method) {
    case 'item/commandExecution/requestApproval': {
      const extras = [
        labelled('In', cwd),
        labelled('With access to', additionalPermissions),
        labelled('Reaching', network),
      ];
      const summary = lines(
        'Codex asks to run a command, which may then reach past its sandbox:',
        command,
        ...extras,
        why,
      );
      // A command that asks to reach a host is running already, whatever is decided.
      const stepId = network ? undefined : itemId;
      const details = { command, cwd, additionalPermissions, network, reason };
      return { kind: 'command', summary, stepId, details };
    }
    case 'item/fileChange/requestApproval': {
      const shown = changes?.map(describeChange) ?? [];
      const summary = lines(
        'Codex asks to change files:',
        ...shown,
        labelled('And to write under', grantRoot),
        why,
      );
      return { kind: 'file_change', summary, stepId: itemId, details: { changes, grantRoot, reason } };
    }
    case 'item/permissions/requestApproval': {
      const summary = lines(
        'Codex asks for further permissions for this turn:',
        JSON.stringify(permissions),
        why,
      );
      return { kind: 'permissions', permissions, summary, details: { permissions, reason } };
    }
    case 'item/tool/requestUserInput': {
      const questions = params.questions as Choice[];
      return {
        kind: 'questions',
        questions,
        summary: lines('Codex asks:', ...questions.map(describeQuestion)),
        details: { questions },
      };
    }
    case 'mcpServer/elicitation/request':
      return elicitation(params);
    default:
      return undefined;
  }
}

/** `undefined` for a request that the router does not know. `changes` are those of the request's item. */
export function promptFor(request: ServerRequest, changes?: FileChange[]): CodexPrompt | undefined {
  const subject = subjectOf(request, changes);
  return subject && { ...subject, requestId: request.id };
}

export function isRemark(item: Item): item is AgentMessage {
  return item.type === 'agentMessage' && Boolean(item.questions?.length);
}

export function remarkOf({ id: itemId, text, questions }: AgentMessage): CodexPrompt {
  return {
    kind: 'remark',
    itemId,
    summary: lines('Codex asks:', text),
    details: { questions },
  };
}

/** The reply to a remark goes into Codex's record under this id. */
export function replyIdOf(subject: CodexPrompt): string | undefined {
  return subject.kind === 'remark' ? `reply:${subject.itemId}` : undefined;
}

/** The remarks of a recorded turn that it has had no reply to. */
export function openRemarksIn(items: Item[]): AgentMessage[] {
  const replies = new Set<unknown>(items.map((item) => item.type === 'userMessage' && item.clientId));
  return items.filter(isRemark).filter((message) => !replies.has(replyIdOf(remarkOf(message))));
}

/** The decision in the terms of the request that it answers. A refusal lets the turn go on. */
export function replyFor(prompt: CodexPrompt, decision: Decision): Reply {
  const refuses = decision.type === 'refuse';
  const value = decision.type === 'answer' ? decision.value : {};
  switch (prompt.kind) {
    case 'command':
    case 'file_change':
      return { result: { decision: refuses ? 'decline' : 'accept' } };
    case 'permissions':
      return { result: { permissions: refuses ? {} : prompt.permissions, scope: 'turn' } };
    case 'questions':
      return { result: { answers: value } };
    default:
      return { result: refuses ? { action: 'decline' } : { action: 'accept', content: value } };
  }
}
