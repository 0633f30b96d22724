import type { Block } from './blocks.js';

export interface Approval {
  type: 'approval';
  code: string;
  kind: string;
  command?: string;
  changes: { title: string; diff: string; sign?: '+' | '-' }[];
  /** Every other field of the request. */
  facts: Record<string, string>;
}

export interface Question {
  type: 'question';
  /** Empty if the answer is one text. */
  fields: { id: string; question: string; options: string[] }[];
}

/** What a task waits on. */
export type Request = (Approval | Question) & { inReplyTo: string; blocks: Block[] };

export type Reply =
  | { decision: 'approve' | 'deny'; code: string; reason?: string }
  | { text: string }
  | { answers: Record<string, string> };
