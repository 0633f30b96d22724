import { type Approval as AskedApproval, approvalIn } from '../../../adapters/kits/agent/index.js';
import {
  hasCode,
  isAsking,
  OPERATOR,
  type Part,
  matches,
  type Router,
  RouterError,
  type Static,
  type TaskStatus,
  Type,
} from '../../../core/index.js';
import type { Approval, Question, Reply, Request } from '../api/index.js';
import { blocksOf } from './blocks.js';
import { consoleErrors } from '../errors.js';

const CLOSED =
  'The request had closed: someone else replied, it expired, or the task moved on. The timeline shows what happened.';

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

const Option = Type.Object({ label: Type.String(), description: Type.Optional(Type.Unknown()) });

/** The data part of a question that has several fields. */
const Form = Type.Object({
  type: Type.Literal('question'),
  kind: Type.Literal('questions'),
  questions: Type.Array(
    Type.Object({
      id: Type.String(),
      question: Type.String(),
      options: Type.Optional(Type.Union([Type.Array(Option), Type.Null()])),
      isSecret: Type.Optional(Type.Unknown()),
    }),
  ),
});

/** For a new or a deleted file, Codex gives its content and no diff. */
const SIGNS = new Map<string, '+' | '-'>([
  ['add', '+'],
  ['delete', '-'],
]);

/** A peer can send any data. Whatever has no shape that the page knows is shown among the facts. */
function approvalOf({ code, kind, command, changes, details }: AskedApproval, lapsed?: string): Approval {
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
    isLapsed: code === lapsed,
  };
}

function questionOf(parts: Part[]): Question {
  const { questions = [] } = parts.map(({ data }) => data).find((data) => matches(Form, data)) ?? {};
  return {
    type: 'question',
    fields: questions.map(({ id, question, options, isSecret }) => ({
      id,
      question,
      options: (options ?? []).map(({ label, description }) => ({
        label,
        description: typeof description === 'string' ? description : undefined,
      })),
      isSecret: isSecret === true,
    })),
  };
}

/** The form shows each of its questions, so a text that has them all would say them twice. */
function partsBeside({ fields }: Question, parts: Part[]): Part[] {
  if (fields.length === 0) return parts;
  return parts.filter(
    ({ text }) => text !== undefined && !fields.every(({ question }) => text.includes(question)),
  );
}

/** `lapsed` is the code of the task's newest approval that has lapsed. */
export function requestOf(
  { state, message }: TaskStatus,
  { caller, lapsed }: { caller?: string; lapsed?: string } = {},
): Request | undefined {
  if (!isAsking(state) || !message) return undefined;
  const approval = approvalIn(message);
  const asked = approval ? approvalOf(approval, lapsed) : questionOf(message.parts);
  const parts = asked.type === 'question' ? partsBeside(asked, message.parts) : message.parts;
  return { ...asked, inReplyTo: message.messageId, caller, blocks: blocksOf(parts) };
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
  try {
    await router.answerAsOperator({ id, inReplyTo, parts: partsOf(reply) });
  } catch (error) {
    // The router's own words tell an A2A client what to send next.
    throw hasCode(error, 'TASK_NOT_ASKING') ? new RouterError('TASK_NOT_ASKING', CLOSED) : error;
  }
}
