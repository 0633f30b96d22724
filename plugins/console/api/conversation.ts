import type { Block } from './blocks.js';
import type { Workspace } from './messages.js';
import type { ArtifactView, Head } from './task.js';

export const TASKS_PER_STEP = 10;

/** One caller's context with one agent. */
export interface ConversationView extends Workspace {
  /** The caller's name for it, or else its id. */
  label: string;
  /** It is the owner's, who may therefore write in it. */
  own: boolean;
  closed: boolean;
  /** How many older tasks are not listed. */
  earlier: number;
  /** Oldest first. A task's `version` changes with its status and its messages. */
  tasks: { id: string; version: string }[];
  /** The oldest task that has not ended. The others wait for it. */
  open?: Head;
}

export interface Remark {
  /** A `reply` follows a `request` of the agent. It may be the owner's, or a plugin's, and not the caller's. */
  kind: 'prompt' | 'steering' | 'request' | 'reply';
  messageId: string;
  blocks: Block[];
}

/** A task as its conversation shows it. */
export interface Exchange {
  head: Head;
  createdAt: string;
  remarks: Remark[];
  answers: ArtifactView[];
  changes?: { files: number; added: number; removed: number };
}

/** An artifact that is read as the agent's words. Patches, checks and files are on the task's own page. */
export const isAnswer = ({ blocks }: ArtifactView): boolean => blocks[0]?.kind === 'text';
