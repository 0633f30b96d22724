import {
  isRecord,
  type LogEvent,
  type Metadata,
  OPERATOR,
  type Part,
  type Router,
} from '../../../../core/index.js';
import { type Block, type Exchange, isAnswer, type Remark, type Request } from '../../api/index.js';
import { blocksOf } from '../blocks.js';
import { checkOf, totalsOfTask } from '../changes.js';
import { requestOf } from '../requests.js';
import { artifactOf, headOf } from '../task.js';

const DECISIONS = new Map<unknown, string>([
  ['approve', 'Approve'],
  ['deny', 'Deny'],
]);

const SECRET = '(a secret, not shown)';

const textBlock = (text: string): Block => ({ kind: 'text', text });

/** A request says in its words what its data says to a program. */
function askedIn(request: Request): Block[] {
  if (request.type === 'approval' && request.command) return [{ kind: 'code', text: request.command }];
  const fields = request.type === 'question' ? request.fields : [];
  const words = [
    ...request.blocks.filter(({ kind }) => kind !== 'code'),
    ...fields.map(({ question }) => textBlock(question)),
  ];
  return words.length > 0 ? words : request.blocks;
}

/** A decision is one word, and a form's answers are in the order of its questions. */
function repliedTo(request: Request, parts: Part[]): Block[] {
  const fields = request.type === 'question' ? request.fields : [];
  if (fields.some(({ isSecret }) => isSecret)) return [textBlock(SECRET)];
  return parts.flatMap((part) => {
    const { decision, answers } = isRecord(part.data) ? part.data : {};
    const word = DECISIONS.get(decision);
    if (word) return textBlock(word);
    if (fields.length > 0 && isRecord(answers))
      return fields.map(({ id }) => {
        const given = answers[id] ?? '(no answer)';
        return textBlock(typeof given === 'string' ? given : JSON.stringify(given));
      });
    return blocksOf([part]);
  });
}

function fateOf(messageId: string, { steering }: Metadata): 'undelivered' | 'unconfirmed' | undefined {
  return (['undelivered', 'unconfirmed'] as const).find((fate) => {
    const ids = isRecord(steering) ? steering[fate] : undefined;
    return Array.isArray(ids) && ids.includes(messageId);
  });
}

function isLapsedGrant(event: LogEvent): boolean {
  if (event.type !== 'activity' || event.activity.kind !== 'approval') return false;
  return event.activity.state === 'granted' && event.activity.isLapsed === true;
}

/** From the log, since a task's history does not say who sent a message, or whether it steered or replied. */
function remarksOf(log: LogEvent[], metadata: Metadata): Remark[] {
  const remarks: Remark[] = [];
  let asked: Request | undefined;
  for (const event of log) {
    if (event.type === 'status') {
      const time = event.status.timestamp;
      const last = remarks.at(-1);
      if (last) last.time ??= time;
      asked = requestOf(event.status);
      if (asked) remarks.push({ kind: 'request', messageId: asked.inReplyTo, time, blocks: askedIn(asked) });
    } else if (event.type === 'steering') {
      const { messageId, parts } = event.message;
      const fate = fateOf(messageId, metadata);
      const byOperator = event.sender === 'operator';
      remarks.push({
        kind: 'steering',
        messageId,
        byOperator,
        time: event.timestamp,
        fate,
        blocks: blocksOf(parts),
      });
    } else if (event.type === 'message') {
      const { messageId, parts } = event.message;
      remarks.push(
        asked
          ? { kind: 'reply', messageId, sender: event.sender, blocks: repliedTo(asked, parts) }
          : { kind: 'prompt', messageId, byOperator: event.sender === 'operator', blocks: blocksOf(parts) },
      );
    } else if (isLapsedGrant(event)) {
      const reply = remarks.findLast((remark) => remark.kind === 'reply');
      if (reply) reply.isLapsed = true;
    }
  }
  return remarks;
}

export async function exchangeOf(router: Router, id: string): Promise<Exchange> {
  const task = await router.getTask({ id, historyLength: 0 }, { caller: OPERATOR });
  const check = checkOf(task);
  return {
    head: headOf(task),
    remarks: remarksOf(await router.logOf({ id }, { caller: OPERATOR }), task.metadata),
    answers: (task.artifacts ?? []).map(artifactOf).filter(isAnswer),
    changes: totalsOfTask(task),
    hasPassed: check && !check.isStale && !check.isReported ? check.passed : undefined,
  };
}
