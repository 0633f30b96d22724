import type { Activities, Sender, TaskState } from '../../../../core/index.js';
import type { ApprovalActivity } from '../approvals/approval.js';

/** What is known of a command, a file change or a tool call. */
export type WorkState =
  | 'running'
  | 'completed'
  | 'failed'
  /** It waits for an approval. */
  | 'waiting'
  | 'denied'
  /** Its request for approval closed without a decision. */
  | 'unapproved'
  /** It was approved when the turn that had asked was gone, so it did not run. */
  | 'lapsed'
  /** Its turn has ended or was interrupted, and its end was never told. */
  | 'unknown';

export type Work = { state: WorkState } & (
  | {
      kind: 'command';
      command: string;
      exitCode?: number;
      /** The end of its output. */
      output?: string;
      purpose?: 'setup' | 'check';
      /** Counts the task's checks, from 1. */
      round?: number;
    }
  | { kind: 'fileChange'; paths: string[] }
  | { kind: 'toolCall'; name: string }
);

/** A message that a request got. */
export interface StepReply {
  sender: Sender;
  time: string;
  /** Its words. They are left out if the question asked for a secret. */
  text: string;
}

export interface ApprovalStep extends Pick<ApprovalActivity, 'summary' | 'by' | 'decider'> {
  kind: 'approval';
  state: 'pending' | 'granted' | 'refused' | 'expired' | 'withdrawn' | 'lapsed';
  /** What it is about has a step of its own. */
  hasWork: boolean;
  decidedAt?: string;
  replies: StepReply[];
}

/** Also a request for approval of which the backend reports no activity, such as a peer's. */
export interface QuestionStep {
  kind: 'question';
  text: string;
  isOpen: boolean;
  replies: StepReply[];
}

export type StepContent =
  | Work
  | ApprovalStep
  | QuestionStep
  | Pick<Activities['plan'], 'kind' | 'steps'>
  | {
      kind: 'steering';
      sender: Sender;
      text: string;
      state: 'waiting' | 'offered' | 'delivered' | 'dropped' | 'unconfirmed';
    }
  /** The task was queued, began to work, or ended. */
  | { kind: 'state'; state: TaskState; text: string }
  | { kind: 'progress'; text: string }
  | { kind: 'parked'; until: string }
  | { kind: 'restart' }
  | { kind: 'cancelRequest' };

/** One item of a task's timeline, as it now stands. `time` is when it began, if the log has that. */
export type Step = StepContent & { time?: string };
