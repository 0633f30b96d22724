import type { Logger } from 'pino';
import type { Agent } from '../api/config.js';
import type { TaskRecord } from '../log/records.js';
import type { Dependencies } from './dependencies.js';
import type { TurnEvent, TurnState } from './machine.js';
import type { TurnWriter } from './writer.js';

/** A live turn, as the code that performs its effects sees it. */
export interface TurnControl {
  readonly dependencies: Dependencies;
  readonly agent: Agent;
  readonly writer: TurnWriter;
  readonly state: TurnState;
  /** The signal that the backend sees. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  send(event: TurnEvent): void;
  /** Stops the turn over a bad event or a failing hook. */
  fail(error: unknown): void;
  /** Runs the deadline from `now`, unless it runs already. */
  startClock(task: TaskRecord, now?: number): void;
  /** A question is on disk. Waiting for its answer is no work, so the deadline is suspended. */
  asked(task: TaskRecord): void;
  /** Waits for a plugin, but not past the grace period of a turn that has been told to stop. */
  withinGracePeriod<T>(work: Promise<T>): Promise<T>;
}
