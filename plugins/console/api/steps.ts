import type { State } from './states.js';

/** The steps of the agent kit's `Timeline`, which says what each member means. */
export type Step = { time?: string } & (
  | Work
  | ApprovalStep
  | { kind: 'question'; text: string; isOpen: boolean; replies: StepReply[] }
  | { kind: 'plan'; steps: { text: string; state: 'pending' | 'running' | 'completed' }[] }
  | {
      kind: 'steering';
      sender: StepReply['sender'];
      text: string;
      state: 'waiting' | 'offered' | 'delivered' | 'dropped' | 'unconfirmed';
    }
  | { kind: 'state'; state: State; text: string }
  | { kind: 'progress'; text: string }
  | { kind: 'parked'; until: string }
  | { kind: 'restart' }
  | { kind: 'cancelRequest' }
);

export type Work = {
  state: 'running' | 'completed' | 'failed' | 'waiting' | 'denied' | 'unapproved' | 'lapsed' | 'unknown';
} & (
  | {
      kind: 'command';
      command: string;
      exitCode?: number;
      output?: string;
      purpose?: 'setup' | 'check';
      round?: number;
    }
  | { kind: 'fileChange'; paths: string[] }
  | { kind: 'toolCall'; name: string }
);

export interface ApprovalStep {
  kind: 'approval';
  state: 'pending' | 'granted' | 'refused' | 'expired' | 'withdrawn' | 'lapsed';
  summary: string;
  hasWork: boolean;
  /** In words, such as `the operator`. */
  decider?: string;
  decidedAt?: string;
  replies: StepReply[];
}

export interface StepReply {
  sender: 'caller' | 'operator' | 'expiry' | 'plugin';
  time: string;
  text: string;
}
