import type { Logger } from 'pino';
import type { Activity } from '../model/activity.js';
import type { Baggage, ContextKey, Question, Sender } from '../model/context.js';
import type { AskingState } from '../model/states.js';
import type { Content, Message, Metadata } from '../model/wire.js';

/** Why `turn.signal` was aborted. After `shutdown`, work that can go on without the router should be left running. */
export type StopReason = 'cancel' | 'deadline' | 'shutdown';

/** What a backend keeps to find its work again. Both values are JSON. */
export interface Saved<TaskState = unknown, ContextState = unknown> {
  task?: TaskState;
  context?: ContextState;
}

export interface AskOptions {
  /** @default 'TASK_STATE_INPUT_REQUIRED' */
  state?: AskingState;
  /** Kept with the question, and given back in `turn.question` if the answer comes after a restart. */
  saved?: unknown;
  /** At this time the router answers by itself, with `turn.sender` set to `expiry`. */
  expiresAt?: Date;
  /** For a password or the like: the reply reaches the backend, and is kept out of the task's log. */
  private?: boolean;
  /** For a question in passing: the backend works on until this resolves, and keeps its slot and workspace so long. */
  idle?: Promise<void>;
  /** Withdraws the question; `ask` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** One stretch of a backend's work on a task. */
export interface Turn<TaskState = unknown, ContextState = unknown> extends ContextKey {
  readonly taskId: string;
  /** What the agent is to do, as A2A wire JSON: the caller's message, or in a further turn of the task what follows it. */
  readonly message: Message;
  /** 1 for the task's first message, and one more for each answer. */
  readonly attempt: number;
  /** Set when `message` answers a question whose turn is gone. */
  readonly question: Question | undefined;
  /** What plugins chose in the `prepare` hook. */
  readonly settings: Metadata;
  /** What came with the newest message or answer. Pass it on with any request to another agent. */
  readonly baggage: Baggage;
  /** Who gave the newest message or answer. */
  readonly sender: Sender;
  readonly saved: Saved<TaskState, ContextState>;
  /** Its `reason` is a {@link StopReason}. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /** Resolves once the values are on disk. A key that is left out keeps its value. */
  save(values: Saved<TaskState, ContextState>): Promise<void>;
  /** Says that the agent is at work, though there is no event to yield, so that the turn has not stalled. */
  alive(): void;
  /** Stores an activity, for code that cannot yield one. */
  report(activity: Activity): Promise<void>;
  /** Shows a question to the caller, frees the agent's slot, and resolves with the answer. */
  ask(question: Content, options?: AskOptions): Promise<Message>;
}
