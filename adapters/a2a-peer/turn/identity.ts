import { createHash } from 'node:crypto';
import {
  type AskOptions,
  DEFAULT_CALLER,
  type Part,
  type StreamResponse,
  type Task,
  type TaskStatus,
  type Turn,
  type Usage,
} from '../../../core/index.js';
import { newestMessageIdOf } from './peer-metadata.js';

export interface PeerQuestion {
  parts: Part[];
  state: AskOptions['state'];
  messageId: string | undefined;
  fingerprint: string;
  /** A hash of the task's artifacts. */
  artifacts: string;
  /** The question before it closed without the caller's reply, which may thus be on its way. */
  replyMayBeLate?: boolean;
}

/** What finds the peer's task again. It is on disk before the message is sent. */
export interface SavedTask {
  attempt: number;
  /** The id under which the peer got the message. */
  messageId: string;
  sentAt: string;
  contextId?: string;
  taskId?: string;
  /** The question that this attempt answers, which the peer may go on showing for a while. */
  answered?: string;
  /** What the peer's artifacts were when it asked that. */
  earlierArtifacts?: string;
  /** What the peer has asked since. */
  question?: PeerQuestion;
  /** What the next question starts with, kept here for a restart that comes before it. */
  replyMayBeLate?: boolean;
  historyLost?: boolean;
  /** The repository, base or task that its context has picked. */
  pick?: unknown;
  /** The peer's task has ended, and its artifacts have been passed on. What the task here does next is a further turn. */
  over?: {
    /** The newest message that the turn had been given. */
    messageId: string;
    usage: Usage;
    isAnswerInStatus: boolean;
  };
  /** Set in a further turn: what the peer's earlier tasks have used. */
  usedBefore?: Usage;
}

export interface SavedContext extends Pick<SavedTask, 'pick'> {
  contextId: string;
  /** The peer may still be at work on an earlier message. */
  unsettled?: boolean;
}

export type PeerTurn = Turn<SavedTask, SavedContext>;

export const hashOf = (...values: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(values)).digest('hex').slice(0, 32);

/**
 * A message goes on under an id of its own. To the peer all callers are one, so their ids could clash; and a request
 * that came round again under the same id would be taken for a repeat, and wait for itself.
 */
export function outgoingMessageId(taskId: string, messageId: string): string {
  return `message-${hashOf(taskId, messageId)}`;
}

export function outgoingContextId({ caller, agent, contextId }: PeerTurn, allowed: RegExp): string {
  return caller === DEFAULT_CALLER && allowed.test(contextId)
    ? contextId
    : `ctx-${hashOf(caller, agent, contextId)}`;
}

/** It has the form of a UUID, since LangGraph takes no other. */
export function freshContextId({ taskId }: PeerTurn): string {
  return hashOf(taskId).replace(/^(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-');
}

export function fingerprintOf({ state, timestamp, message }: Partial<TaskStatus>): string {
  return hashOf(state, timestamp, message?.messageId, message?.parts);
}

export function idsOf(event: StreamResponse): { taskId?: string; contextId?: string } {
  if ('task' in event) return { taskId: event.task.id, contextId: event.task.contextId };
  if ('message' in event) return { taskId: event.message.taskId, contextId: event.message.contextId };
  const { taskId, contextId } =
    Object.values<Partial<{ taskId: string; contextId: string }>>({ ...event })[0] ?? {};
  return { taskId, contextId };
}

/** Only the message's id counts. Time, similar text and being the only task prove nothing. */
export function names(task: Partial<Task>, messageId: string): boolean {
  return (
    newestMessageIdOf(task) === messageId ||
    (task.history ?? []).some((message) => message.messageId === messageId)
  );
}

/** Whether a read of the task still shows it as it was before this attempt's answer. */
export function predates(task: Partial<Task>, saved: SavedTask): boolean {
  if (saved.answered === undefined) return false;
  const newest = newestMessageIdOf(task);
  return newest !== undefined
    ? newest !== saved.messageId
    : fingerprintOf(task.status ?? {}) === saved.answered;
}

export function statusIn(event: StreamResponse): TaskStatus | undefined {
  if ('task' in event) return event.task.status;
  return 'statusUpdate' in event ? event.statusUpdate.status : undefined;
}
