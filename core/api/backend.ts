import type { Activity } from '../model/activity.js';
import type { ContextKey, Question } from '../model/context.js';
import type { Problem } from '../model/validation.js';
import type { Message } from '../model/wire.js';
import type { Command } from './commands.js';
import type { BackendDescription, Finding } from './description.js';
import type { BackendEvent } from './events.js';
import type { Host } from './host.js';
import type { Plugin } from './plugin.js';
import type { Saved, Turn } from './turn.js';

type Events = AsyncIterable<BackendEvent> | Iterable<BackendEvent>;

/** Runs the turns of an agent. */
export interface Backend<TaskState = unknown, ContextState = unknown> {
  name: string;
  /** Environment variables that hold this backend's secrets. They reach no child process and no log. */
  secrets?: string[];
  /** Mistakes in its options. A router reports them with their place in the config, and does not start. */
  problems?: Problem[];
  /** What it adds to the `a2a-router` command. */
  commands?: Command[];
  /** Plugins that it needs. The router adds each one, unless the config has a plugin of that name. */
  plugins?: Plugin[];
  /** Throws a `RouterError` to refuse a message before anything is stored. */
  validate?(message: Message): void;
  /** Does the work. Returning completes the task and throwing fails it; see `RouterError`'s `outcome`. */
  run(turn: Turn<TaskState, ContextState>): Events;
  /**
   * Passes a further message into the `run` or `recover` that has this `turn`. Resolves with whether the agent has it:
   * after `false`, it comes to `run` when this turn has completed. After a throw it is not given again.
   */
  steer?(turn: Turn<TaskState, ContextState>, message: Message): Promise<boolean> | boolean;
  /** Re-attaches to a turn that has begun, or reads the evidence of its end. It never starts work. */
  recover?(turn: Turn<TaskState, ContextState>): Events;
  /**
   * Cancels work that has no live turn. Returning says that the work has stopped; or with `'finished'`, that it had
   * ended by itself, and `recover` is then asked for its result.
   */
  cancel?(saved: Saved<TaskState, ContextState>, turn: Pick<Turn<TaskState, ContextState>, 'save'>): unknown;
  /**
   * Called for a question that is open while its turn is gone, as after a restart. An activity that it returns is
   * stored with the task, to tell whoever answers that the agent no longer waits.
   */
  inspectQuestion?(question: Question, saved: TaskState | undefined): Activity | undefined;
  describe?(): BackendDescription;
  /** Read-only checks that call no model. `doctor` calls this on a backend that has not been started. */
  check?(host: Host): Promise<Finding[]>;
  /** A throw stops the router, unless it says `not-started` and the agent has a fallback. */
  start?(host: Host): Promise<void> | void;
  /** Also called after a `start` that threw. */
  stop?(): Promise<void> | void;
  closeContext?(saved: ContextState | undefined, context: ContextKey): Promise<void> | void;
}

export function describe(backend: Backend): BackendDescription & { name: string } {
  return Object.assign({ name: backend.name }, backend.describe?.());
}

/** Gives a backend its types. */
export function defineBackend<TaskState = unknown, ContextState = unknown>(
  backend: Backend<TaskState, ContextState>,
): Backend<TaskState, ContextState> {
  return backend;
}
