import type { Block } from './blocks.js';

/** The caller as whom the console's user writes. */
export const OWNER = 'default';

/** Of all the files of one message. In base64 they fit a request of the size that an A2A entry takes. */
export const MAX_FILE_BYTES = 10 * 1024 * 1024;

/** The message's id has been used, so sending it again runs nothing. */
export const ALREADY_SENT = 'ALREADY_SENT';

export interface Attachment {
  name: string;
  base64: string;
}

/** What the owner may choose in a message to an agent. */
export interface Offer {
  /** Missing if the agent has no worktrees, so that it takes no base either. */
  repositories?: string[];
  models: string[];
  /** Of files. Empty if the agent takes only plain text. */
  mediaTypes: string[];
}

/** What the first task of a context picked. */
export interface Workspace {
  repository?: string;
  base?: string;
}

/** Where the owner's message goes if it names a context. */
export interface Destination {
  /** The owner's context of that name. Without one, the message starts it. */
  joins?: { contextId: string; tasks: number; closed: boolean; isBusy: boolean; asks: boolean } & Workspace;
  /** Other callers who have a context of that name with the agent. */
  others: { caller: string; contextId: string }[];
}

/** A plugin has replied, and there is no task. */
interface DirectReply {
  reply: Block[];
}

export type Sent = { taskId: string } | DirectReply;

/** What became of a reply in a conversation: it joined an open task, made a new one, or had been taken before. */
export type Replied = { taskId: string; as: 'steering' | 'task' | 'repeat' } | DirectReply;
