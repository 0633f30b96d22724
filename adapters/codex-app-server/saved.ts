import type { Metadata, Turn } from '../../core/index.js';

/** What finds a task's Codex turn again. It is on disk before the turn is started. */
export interface SavedTask {
  threadId: string;
  /** Codex stores this with the turn's user message. */
  clientId: string;
  /** The tag of the Codex process that was given the turn. */
  process: string;
  /** When, on the clock of process start times. */
  began: number;
  historyLost: boolean;
  outputSchema: Metadata | undefined;
}

export interface SavedContext {
  threadId: string;
  /** Codex does not keep a thread that has had no turn, and then there is no history to lose. */
  hasHistory: boolean;
  /** A turn has run with a model or an effort of a plugin's choice. */
  hadOtherModel?: boolean;
}

export type RouterTurn = Turn<SavedTask, SavedContext>;
