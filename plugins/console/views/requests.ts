import { type Approval as AskedApproval, approvalIn } from '../../../adapters/kits/agent/index.js';
import {
  isAsking,
  OPERATOR,
  type Part,
  problemsOf,
  type Router,
  type Static,
  type TaskStatus,
  Type,
} from '../../../core/index.js';
import type { Approval, Question, Reply, Request } from '../api/index.js';
import { blocksOf } from './blocks.js';
import { consoleErrors } from '../errors.js';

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

/** The data part of a question that has several fields. */
const Form = Type.Object({
  type: Type.Literal('question'),
  kind: Type.Literal('questions'),
  questions: Type.Array(
    Type.Object({
      id: Type.String(),
      question: Type.String(),
      options: Type.Optional(Type.Union([Type.Array(Type.Object({ label: Type.String() })), Type.Null()])),
    }),
  ),
});

const isForm = (data: unknown): data is Static<typeof Form> => problemsOf(Form, data).length === 0;

/** For a new or a deleted file, Codex gives its content and no diff. */
const SIGNS = new Map<string, '+' | '-'>([
  ['add', '+'],
  ['delete', '-'],
]);

/** A peer can send any data. Whatever has no shape that the page knows is shown among the facts. */
function approvalOf({ code, kind, command, changes, details }: AskedApproval): Approval {
  const facts = Object.entries(details).map(
    ([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)] as const,
  );
  return {
    type: 'approval',
    code,
    kind,
    command,
    changes: changes.map(({ path, type, movedTo, diff }) => ({
      title: `${type} ${path}${movedTo ? ` and move it to ${movedTo}` : ''}`,
      diff,
      sign: SIGNS.get(type),
    })),
    facts: Object.fromEntries(facts),
  };
}

function questionOf(parts: Part[]): Question {
  const { questions = [] } = parts.map(({ data }) => data).find(isForm) ?? {};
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
  const approval = approvalIn(message);
  return {
    ...(approval ? approvalOf(approval) : questionOf(message.parts)),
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
