import {
  isAsking,
  isRecord,
  type Metadata,
  OPERATOR,
  type Part,
  problemsOf,
  type Router,
  type Static,
  type TaskStatus,
  Type,
} from '../../core/index.js';
import type { Approval, Question, Reply, Request } from './api.js';
import { blocksOf } from './blocks.js';
import { consoleErrors } from './errors.js';

export const Answer = Type.Object({
  inReplyTo: Type.String(),
  reply: Type.Union([
    Type.Object({
      decision: Type.Enum(['approve', 'deny']),
      code: Type.String(),
      reason: Type.Optional(Type.String()),
    }),
    Type.Object({ text: Type.String({ minLength: 1 }) }),
    Type.Object({ answers: Type.Record(Type.String(), Type.String()) }),
  ]),
});

const Changes = Type.Array(
  Type.Object({
    path: Type.String(),
    diff: Type.String(),
    kind: Type.Object({
      type: Type.String(),
      move_path: Type.Optional(Type.Union([Type.String(), Type.Null()])),
    }),
  }),
);
const Questions = Type.Array(
  Type.Object({
    id: Type.String(),
    question: Type.String(),
    options: Type.Optional(Type.Union([Type.Array(Type.Object({ label: Type.String() })), Type.Null()])),
  }),
);

/** For a new or a deleted file, Codex gives its content and no diff. */
const SIGNS = new Map<string, '+' | '-'>([
  ['add', '+'],
  ['delete', '-'],
]);

/** A peer can send any data. Whatever has no shape that the page knows is shown among the facts. */
function approvalOf(data: Metadata): Approval {
  const command = typeof data.command === 'string' ? data.command : undefined;
  const hasChanges = problemsOf(Changes, data.changes).length === 0;
  const changes = hasChanges ? (data.changes as Static<typeof Changes>) : [];
  const shown = [
    'type',
    'kind',
    'code',
    'replies',
    'approver',
    command && 'command',
    hasChanges && 'changes',
  ];
  const facts = Object.entries(data)
    .filter(([key, value]) => !shown.includes(key) && value !== null && value !== undefined)
    .map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)] as const);
  return {
    type: 'approval',
    code: String(data.code),
    kind: String(data.kind),
    command,
    changes: changes.map(({ path, kind, diff }) => ({
      title: `${kind.type} ${path}${kind.move_path ? ` and move it to ${kind.move_path}` : ''}`,
      diff,
      sign: SIGNS.get(kind.type),
    })),
    facts: Object.fromEntries(facts),
  };
}

function questionOf(data: Metadata | undefined): Question {
  const hasFields = data?.kind === 'questions' && problemsOf(Questions, data.questions).length === 0;
  const questions = hasFields ? (data.questions as Static<typeof Questions>) : [];
  return {
    type: 'question',
    fields: questions.map(({ id, question, options }) => ({
      id,
      question,
      options: (options ?? []).map(({ label }) => label),
    })),
  };
}

export function requestOf({ state, message }: TaskStatus): Request | undefined {
  if (!isAsking(state) || !message) return undefined;
  const data = message.parts
    .map((part) => part.data)
    .filter(isRecord)
    .find(({ type }) => type === 'approval' || type === 'question');
  return {
    ...(data?.type === 'approval' ? approvalOf(data) : questionOf(data)),
    inReplyTo: message.messageId,
    blocks: blocksOf(message.parts),
  };
}

function partsOf(reply: Reply): Part[] {
  if (!('decision' in reply))
    return ['text' in reply ? { text: reply.text } : { data: { answers: reply.answers } }];
  const { decision, code, reason } = reply;
  return [{ data: { decision, code } }, ...(reason ? [{ text: reason }] : [])];
}

/** An approval takes only a decision with its code. The router refuses a reply to a request that has closed. */
export async function answer(
  router: Router,
  id: string,
  { inReplyTo, reply }: Static<typeof Answer>,
): Promise<void> {
  const brief = { id, historyLength: 0, includeArtifacts: false };
  const open = requestOf((await router.getTask(brief, { caller: OPERATOR })).status);
  const wanted = open?.type === 'approval' ? open.code : undefined;
  const given = 'decision' in reply ? reply.code : undefined;
  if (open?.inReplyTo === inReplyTo && given !== wanted) throw consoleErrors.wrongReply();
  await router.answerAsOperator({ id, inReplyTo, parts: partsOf(reply) });
}
