import { randomBytes } from 'node:crypto';
import type { Metadata, Part } from '../../../../core/index.js';
import type { AgentMessage, FileChange, Item, ServerRequest } from '../protocol.js';

const SHOWN_CHARACTERS = 20_000;

export interface CodexQuestion {
  id: string;
  question: string;
  options?: { label: string; description?: string }[] | null;
}

/** What is asked, apart from how it is worded. */
export type Subject =
  | { kind: 'command' | 'file_change' | 'mcp_tool' | 'link' | 'tool' }
  | { kind: 'permissions'; permissions: unknown }
  | { kind: 'questions'; questions: CodexQuestion[] }
  | { kind: 'form'; schema: { properties?: Record<string, { type?: string }> } }
  /** The model asked in passing, and its turn went on. */
  | { kind: 'remark'; itemId: string };

/** Something that Codex asks. It is kept with the task's question, so that it can be decided after a restart. */
export type Prompt = Subject & {
  /** Names this request and no other. */
  code: string;
  summary: string;
  /** The same for programs. */
  details: Metadata;
  /** Codex's own id for the request. */
  requestId?: number | string;
};

export function isApproval({ kind }: Subject): boolean {
  return kind !== 'questions' && kind !== 'form' && kind !== 'remark';
}

const lines = (...all: unknown[]): string =>
  all.filter((line) => typeof line === 'string' && line !== '').join('\n');
const labelled = (label: string, value: unknown): string =>
  value === undefined || value === null
    ? ''
    : `${label}: ${typeof value === 'string' ? value : JSON.stringify(value)}`;

function describeChange({ path, kind, diff }: FileChange): string {
  return `${kind.type} ${path}${kind.move_path ? ` and move it to ${kind.move_path}` : ''}\n${diff.trimEnd()}`;
}

function describeQuestion({ question, options }: CodexQuestion): string {
  return lines(
    question,
    ...(options ?? []).map(({ label, description }) => `- ${label}${description ? `: ${description}` : ''}`),
  );
}

type Unnamed = Subject & Pick<Prompt, 'summary' | 'details'>;

function elicitation({
  serverName,
  mode,
  message,
  url,
  requestedSchema,
  _meta,
}: Metadata): Unnamed | undefined {
  const asker = `The MCP server "${String(serverName)}"`;
  const { codex_approval_kind: approves, tool_params: input } = (_meta ?? {}) as Metadata;
  const schema = requestedSchema as Extract<Subject, { kind: 'form' }>['schema'] | undefined;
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
): Unnamed | undefined {
  const {
    reason,
    command,
    cwd,
    additionalPermissions,
    networkApprovalContext: network,
    permissions,
    grantRoot,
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
      return { kind: 'command', summary, details: { command, cwd, additionalPermissions, network, reason } };
    }
    case 'item/fileChange/requestApproval': {
      const shown = changes?.map(describeChange) ?? [];
      const summary = lines(
        'Codex asks to change files:',
        ...shown,
        labelled('And to write under', grantRoot),
        why,
      );
      return { kind: 'file_change', summary, details: { changes, grantRoot, reason } };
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
      const questions = params.questions as CodexQuestion[];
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

export const newCode = (): string => randomBytes(3).toString('hex');

/** `undefined` for a request that the router does not know. `changes` are those of the request's item. */
export function promptFor(request: ServerRequest, changes?: FileChange[]): Prompt | undefined {
  const subject = subjectOf(request, changes);
  return subject && { ...subject, code: newCode(), requestId: request.id };
}

export function isRemark(item: Item): item is AgentMessage {
  return item.type === 'agentMessage' && Boolean(item.questions?.length);
}

export function remarkOf({ id: itemId, text, questions }: AgentMessage): Prompt {
  return {
    kind: 'remark',
    itemId,
    code: newCode(),
    summary: lines('Codex asks:', text),
    details: { questions },
  };
}

/** The reply to a remark goes into Codex's record under this id. */
export function replyIdOf(subject: Subject): string | undefined {
  return subject.kind === 'remark' ? `reply:${subject.itemId}` : undefined;
}

/** The remarks of a recorded turn that it has had no reply to. */
export function openRemarksIn(items: Item[]): AgentMessage[] {
  const replies = new Set<unknown>(items.map((item) => item.type === 'userMessage' && item.clientId));
  return items.filter(isRemark).filter((message) => !replies.has(replyIdOf(remarkOf(message))));
}

function howToReply(prompt: Prompt, approver: string, taskId: string): string {
  const { code } = prompt;
  if (isApproval(prompt)) {
    const grant =
      approver === 'operator'
        ? `Only the operator can allow it, with \`a2a-router tasks approve ${taskId} ${code}\`.`
        : `Reply "approve ${code}" to allow it once.`;
    return `${grant} Reply "deny ${code}" to refuse.`;
  }
  if (prompt.kind === 'form')
    return 'Reply with a JSON object of these fields (or, for a single field, its value), or with "deny".';
  return prompt.kind === 'questions' && prompt.questions.length > 1
    ? 'Reply with one line for each question.'
    : 'Reply with your answer.';
}

/** The question as the caller gets it: in words, and as data. */
export function partsFor(
  prompt: Prompt,
  { approver, taskId, note }: { approver: string; taskId: string; note?: string },
): Part[] {
  const { kind, code, summary, details } = prompt;
  const cut = `${summary.slice(0, SHOWN_CHARACTERS).toWellFormed()}\n(${summary.length - SHOWN_CHARACTERS} more characters are in the data part.)`;
  const text = [note, summary.length > SHOWN_CHARACTERS ? cut : summary, howToReply(prompt, approver, taskId)]
    .filter(Boolean)
    .join('\n\n');
  const replies = isApproval(prompt) && {
    approver,
    replies: ['approve', 'deny'].map((decision) => ({ decision, code })),
  };
  return [
    { text },
    { data: { type: isApproval(prompt) ? 'approval' : 'question', kind, code, ...details, ...replies } },
  ];
}
