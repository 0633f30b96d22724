import type { Metadata, Turn } from '../../../core/index.js';
import type { Usage } from '../client/protocol.js';

/** What finds a Codex turn again. */
export interface SavedTurn {
  threadId: string;
  /** Codex stores this with the turn's user message. */
  clientId: string;
}

/** A task's newest turn. It is on disk before that is started. */
export interface SavedTask extends SavedTurn {
  /** That of the router's message for which it was started. Version 0.1.0 has none. */
  messageId?: string;
  /** The task's other turns, oldest first. */
  earlier: SavedTurn[];
  /** The tag of the Codex process that was given the turn. */
  process: string;
  /** When, on the clock of process start times. */
  began: number;
  historyLost: boolean;
  outputSchema: Metadata | undefined;
  /** The tokens of all of the task's turns. */
  usage?: Usage;
  /** The ids of its artifacts that are images, none of which may be sent again. */
  images?: string[];
}

export interface SavedContext {
  threadId: string;
  /** Codex does not keep a thread that has had no turn, and then there is no history to lose. */
  hasHistory: boolean;
  /** A turn has run with a model or an effort of a plugin's choice. */
  hadOtherModel?: boolean;
  /** The code of the approval that was decided last. */
  decided?: string;
}

export type RouterTurn = Turn<SavedTask, SavedContext>;
