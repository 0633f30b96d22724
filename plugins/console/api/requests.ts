import type { Block } from './blocks.js';

export interface Approval {
  type: 'approval';
  code: string;
  kind: string;
  command?: string;
  changes: { title: string; diff: string; sign?: '+' | '-' }[];
  /** Every other field of the request. */
  facts: Record<string, string>;
  /** The agent that asked has ended, so to approve runs nothing. */
  isLapsed: boolean;
}

export interface QuestionField {
  id: string;
  question: string;
  options: { label: string; description?: string }[];
  isSecret: boolean;
}

export interface Question {
  type: 'question';
  /** Empty if the answer is one text. */
  fields: QuestionField[];
}

/** What a task waits on. `caller` is the task's. */
export type Request = (Approval | Question) & { inReplyTo: string; caller?: string; blocks: Block[] };

export type Reply =
  | { decision: 'approve' | 'deny'; code: string; reason?: string }
  | { text: string }
  | { answers: Record<string, string> };
