import type { Turn } from '../../core/index.js';
import type { EarlierEdits } from './transcript/edits.js';
import type { Usage } from './transcript/usage.js';

/** On disk before a prompt is sent, so a task without it has not reached the agent. */
export interface SavedTask {
  sessionId: string;
  /** The agent process that was given the prompt. */
  process: { tag: string; pid: number };
  /** The turn that sent it. */
  turn?: { attempt: number; messageId: string };
  historyLost: boolean;
  /** The tokens of all of the task's prompts. */
  usage?: Usage;
  /** Set while the task waits at a limit: what its next prompt goes on from. */
  parked?: EarlierEdits;
}

export interface SavedContext {
  sessionId: string;
  /** The folder that the session was made for. */
  workspace: string;
  /** Its last task ran on a model that was chosen for it. */
  hasChosenModel?: boolean;
  /** The code of the approval that was decided last. */
  decided?: string;
}

export type AcpTurn = Turn<SavedTask, SavedContext>;
