import type { Block } from './blocks.js';
import type { Workspace } from './messages.js';
import type { ArtifactView, Head } from './task.js';

/** How many ended tasks a conversation opens with, and how many open ones it lists. */
export const TASKS_AT_FIRST = 10;

/** The task that a conversation's other open tasks wait for. */
export interface OpenTask {
  id: string;
  stage: 'queued' | 'parked' | 'working' | 'asking';
}

/** One caller's context with one agent. */
export interface ConversationView extends Workspace {
  /** The caller's name for it, or else its id. */
  label: string;
  closed: boolean;
  /** How many older tasks are not listed. */
  earlier: number;
  /** Oldest first. A task's `version` changes with its status and its messages. */
  tasks: { id: string; version: string }[];
  /** How many tasks at the end of its queue are not listed. */
  later: number;
  open?: OpenTask;
}

export type Remark = { messageId: string; time?: string; blocks: Block[] } & (
  | { kind: 'request' }
  /** `byOperator`: the owner wrote it in another caller's conversation. */
  | { kind: 'prompt'; byOperator: boolean }
  /** `fate` is known once the task has ended, and missing if the agent had the message. */
  | { kind: 'steering'; byOperator: boolean; fate?: 'undelivered' | 'unconfirmed' }
  /** To the request before it. `isLapsed`: it approved, but the agent that asked had ended. */
  | { kind: 'reply'; sender: 'caller' | 'operator' | 'expiry' | 'plugin'; isLapsed?: boolean }
);

/** A task as its conversation shows it. */
export interface Exchange {
  head: Head;
  remarks: Remark[];
  answers: ArtifactView[];
  changes?: { files: number; added: number; removed: number };
  /** Its check, if this router ran one on the task's last changes. */
  hasPassed?: boolean;
}

/** An artifact that is read as the agent's words. Patches, checks and files are on the task's own page. */
export const isAnswer = ({ blocks }: ArtifactView): boolean => blocks[0]?.kind === 'text';
