import type { Logger } from 'pino';
import Type, { type Static } from 'typebox';
import type { Host } from './host.js';
import type { Baggage, ContextKey, Question, Sender } from './log/records.js';
import { type AskingState, TERMINAL_STATES } from './model/states.js';
import { Artifact, type Message, Metadata, type Part, Parts, type Skill } from './model/wire.js';
import type { Plugin } from './plugin.js';

/** Text, or the parts of a message. */
export const Content = Type.Union([Type.String(), Type.Object({ parts: Parts })]);
export type Content = Static<typeof Content>;

export function partsOf(content: Content): Part[] {
  return typeof content === 'string' ? [{ text: content }] : content.parts;
}

export const ArtifactEvent = Type.Object({
  artifact: Artifact,
  /** Adds to the artifact of this id. Otherwise the event replaces it. */
  append: Type.Optional(Type.Boolean()),
  /** Finishes the artifact, for good. Until then its text is provisional. */
  lastChunk: Type.Optional(Type.Boolean()),
});

export const StatusEvent = Type.Object({
  status: Type.Object({
    /** WORKING by default. A terminal state ends the turn. */
    state: Type.Optional(Type.Enum(['TASK_STATE_WORKING', ...TERMINAL_STATES])),
    message: Type.Optional(Content),
  }),
  /** Merged into the task's metadata. */
  metadata: Type.Optional(Metadata),
});

export type BackendEvent = Static<typeof ArtifactEvent> | Static<typeof StatusEvent>;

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
  /** For a question in passing: the backend works on until this resolves, and keeps its slot and workspace so long. */
  idle?: Promise<void>;
  /** Withdraws the question; `ask` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** One stretch of a backend's work on a task. */
export interface Turn<TaskState = unknown, ContextState = unknown> extends ContextKey {
  readonly taskId: string;
  /** The caller's message, as A2A wire JSON. */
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
  /** Shows a question to the caller, frees the agent's slot, and resolves with the answer. */
  ask(question: Content, options?: AskOptions): Promise<Message>;
}

export const SANDBOXES = ['read-only', 'workspace-write', 'danger-full-access'] as const;
export type Sandbox = (typeof SANDBOXES)[number];

export interface Model {
  id: string;
  /** The one that runs if `turn.settings` names none. */
  isDefault: boolean;
  efforts: string[];
  defaultEffort: string | undefined;
}

/** An A2A extension, as a card declares it. */
export interface Extension {
  uri: string;
  description: string;
  required?: boolean;
}

export interface BackendDescription {
  /** For the Agent Card. */
  description?: string;
  skills?: Skill[];
  /** Media types that `run` takes; the router refuses the rest. @default all */
  inputModes?: string[];
  /** @default ['text/plain'] */
  outputModes?: string[];
  extensions?: Extension[];
  /** The keys of `turn.settings` that it obeys, of `workspace`, `diff`, `model` and `reasoningEffort`. */
  settings?: string[];
  /** The models that it can be asked for. */
  models?: Model[];
  /** The folder that it works in, unless `turn.settings` names another. */
  workspace?: string;
  /** How far the backend may write. A fallback must not reach further than the backend it stands in for. */
  sandbox?: Sandbox;
  /** It asks before it acts, even within its sandbox. Its fallback has to do so too. */
  asksFirst?: boolean;
  /** The agent's URL, if it has one. */
  endpoint?: string;
  /** Whatever the agent delegates carries `turn.baggage`, for certain. */
  passesBaggage?: boolean;
  /** Shown to the operator at start, such as `{ Workspace: '/srv/shop' }`. */
  facts?: Record<string, string>;
}

/** The result of one read-only check. */
export interface Finding {
  id: string;
  ok: boolean;
  /** It is ok, but may not be what the user wants. */
  warning?: boolean;
  /** What was found and, if it is not ok, the fix. */
  message: string;
  /** The code of the error, if it is not ok. */
  code?: string;
  /** What was found, for programs. */
  details?: Metadata;
}

type Events = AsyncIterable<BackendEvent> | Iterable<BackendEvent>;

/** Runs the turns of an agent. */
export interface Backend<TaskState = unknown, ContextState = unknown> {
  name: string;
  /** Environment variables that hold this backend's secrets. They reach no child process and no log. */
  secrets?: string[];
  /** It only stands for a backend that other nodes have. This node takes the agent's messages, and runs none. */
  isElsewhere?: boolean;
  /** Plugins that it needs. The router adds each one, unless the config has a plugin of that name. */
  plugins?: Plugin[];
  /** Throws a `RouterError` to refuse a message before anything is stored. */
  validate?(message: Message): void;
  /** Does the work. Returning completes the task and throwing fails it; see `RouterError`'s `outcome`. */
  run(turn: Turn<TaskState, ContextState>): Events;
  /** Re-attaches to a turn that has begun, or reads the evidence of its end. It never starts work. */
  recover?(turn: Turn<TaskState, ContextState>): Events;
  /**
   * Cancels work that has no live turn. Returning says that the work has stopped; or with `'finished'`, that it had
   * ended by itself, and `recover` is then asked for its result.
   */
  cancel?(saved: Saved<TaskState, ContextState>, turn: Pick<Turn<TaskState, ContextState>, 'save'>): unknown;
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
