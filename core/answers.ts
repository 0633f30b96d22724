import { randomUUID } from 'node:crypto';
import { errors } from './errors.js';
import type { Sender, TaskRecord } from './log/records.js';
import { advance } from './log/state-machine.js';
import type { Message, Part } from './model/wire.js';
import type { Store } from './store/store.js';

/** An answer that names the question it is for, by the id of its status message, is for no other. */
export function checkInReplyTo(task: TaskRecord, inReplyTo: unknown): void {
  if (typeof inReplyTo === 'string' && inReplyTo !== task.status.message?.messageId)
    throw errors.questionMoved();
}

/**
 * A router in front passes an answer on with the task's id, and says here if its own caller had named only the
 * context. Such an answer may be a blind retry, so the backend must see it as it was.
 */
export function asFirstSent(message: Message): Message {
  return message.metadata?.answeredByContext === true ? { ...message, taskId: undefined } : message;
}

/** Answers a task's question in its caller's place. */
export async function answerInPlace(
  store: Store,
  taskId: string,
  answer: { sender: Exclude<Sender, 'caller'>; parts: Part[]; inReplyTo: string | undefined },
): Promise<TaskRecord> {
  const { sender, parts, inReplyTo } = answer;
  const message: Message = {
    messageId: randomUUID(),
    role: 'ROLE_USER',
    parts,
    taskId,
    metadata: { sender },
  };
  const change = await store.append(taskId, (task) => {
    const step = advance(task, [{ type: 'answer', arrival: { message, sender } }], new Date().toISOString());
    checkInReplyTo(task, inReplyTo);
    return step;
  });
  return change.task;
}
