import { parsePatch } from 'diff';
import { isRecord, type Message, OPERATOR, type Part, type Router } from '../../../../core/index.js';
import { type Exchange, isAnswer, type Remark } from '../../api/conversation.js';
import type { ArtifactView } from '../../api/index.js';
import { blocksOf } from '../blocks.js';
import { artifactOf, headOf } from '../task.js';

const DECISIONS = new Map<unknown, string>([
  ['approve', 'Approve'],
  ['deny', 'Deny'],
]);

function kindOf(message: Message, before: Message | undefined): Remark['kind'] {
  if (message.role === 'ROLE_AGENT') return 'request';
  if (!before) return 'prompt';
  return before.role === 'ROLE_AGENT' ? 'reply' : 'steering';
}

/** A request says in its words what its data says to a program, and a decision is one word. */
function readablePartsOf(kind: Remark['kind'], parts: Part[]): Part[] {
  const words = parts.filter(({ data }) => data === undefined);
  if (kind === 'request' && words.length > 0) return words;
  if (kind !== 'reply') return parts;
  return parts.map((part) => {
    const text = isRecord(part.data) ? DECISIONS.get(part.data.decision) : undefined;
    return text ? { text } : part;
  });
}

function remarksOf(history: Message[]): Remark[] {
  return history.map((message, at) => {
    const kind = kindOf(message, history[at - 1]);
    return { kind, messageId: message.messageId, blocks: blocksOf(readablePartsOf(kind, message.parts)) };
  });
}

function changesOf(artifacts: ArtifactView[]): Exchange['changes'] {
  return undefined;
}

export async function exchangeOf(router: Router, id: string): Promise<Exchange> {
  const task = await router.getTask({ id }, { caller: OPERATOR });
  const artifacts = (task.artifacts ?? []).map(artifactOf);
  return {
    head: headOf(task),
    createdAt: String(task.metadata.createdAt),
    remarks: remarksOf(task.history ?? []),
    answers: artifacts.filter(isAnswer),
    changes: changesOf(artifacts),
  };
}
