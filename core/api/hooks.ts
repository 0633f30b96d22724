import { promisify } from 'node:util';
import {
  AsyncSeriesBailHook,
  AsyncSeriesHook,
  AsyncSeriesWaterfallHook,
  type FullTap,
  SyncBailHook,
  SyncHook,
} from 'tapable';
import type { Activity } from '../model/activity.js';
import type { Baggage, ContextKey, ContextView } from '../model/context.js';
import type { SecurityRequirement, SecurityScheme } from '../model/security.js';
import type { TerminalState } from '../model/states.js';
import type {
  Artifact,
  Content,
  Message,
  Metadata,
  Part,
  Skill,
  Task,
  TaskState,
  TaskStatus,
} from '../model/wire.js';
import type { BackendDescription, Extension } from './description.js';
import { errors, RouterError } from './errors.js';
import type { ArtifactEvent, StatusEvent } from './events.js';
import type { RecordChange } from './records.js';
import type { Turn } from './turn.js';

export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

/** A message on its way in. */
export interface TaskRequest {
  readonly caller: string;
  /** The agent that the message is addressed to. */
  readonly agent: string;
  readonly message: Message;
  /** The extension URIs that the caller asked for. */
  readonly extensions: string[];
  /** The caller's W3C trace headers, unchecked. */
  readonly trace: TraceContext;
  /** What plugins put here becomes task metadata. */
  readonly metadata: Metadata;
  /** What came with the request from the agents before. Plugins may change it; it becomes `turn.baggage`. */
  readonly baggage: Baggage;
}

/** A request whose context is known. */
export interface AdmitRequest extends TaskRequest, ContextKey {
  readonly caller: string;
  readonly agent: string;
  /** The context before this message, unless it is new. */
  readonly context: ContextView | undefined;
  /** The context's task waits for an answer, which this message is. */
  readonly isAnswer: boolean;
  /** It names a task that is queued or at work, and joins that. */
  readonly isSteering: boolean;
}

/** A task that waits for a turn or for an answer. */
export interface Pending extends ContextKey {
  readonly taskId: string;
  readonly createdAt: string;
}

/** A turn that is about to begin. */
export interface Preparation extends ContextKey {
  readonly taskId: string;
  readonly message: Message;
  /** The agent whose backend will run it. It is `agent`, unless a `route` hook chose another. */
  readonly runsOn: string;
  /** That backend. */
  readonly backend: BackendDescription & { name: string };
  /** An earlier turn of the task has asked or met a limit, and this one goes on from there. */
  readonly isContinuation: boolean;
  /** It is that agent's fallback. */
  readonly isFallback: boolean;
  readonly baggage: Baggage;
  /** What plugins put here reaches the backend as `turn.settings`. */
  readonly settings: Metadata;
  /** The task's metadata; plugins may add to it. */
  readonly metadata: Metadata;
  /** For a step that takes long. Throw once it is aborted, and the task ends or waits as its reason says. */
  readonly signal: AbortSignal;
  /** Tells the caller of such a step. With an `activity`, the operator's timeline shows that in place of the text. */
  progress(text: string, activity?: Activity): Promise<void>;
}

/** A backend's question that nobody has been shown yet. */
export interface Ask {
  readonly turn: Turn;
  readonly parts: Part[];
}

/** A plugin's answer to it. `by` says what has decided, and reaches the backend as the answer's `metadata.by`. */
export interface PluginAnswer {
  content: Content;
  by: string;
}

/** A task on one side of a commit. Nothing in it may be changed. */
export interface TaskFacts {
  readonly status: TaskStatus;
  readonly metadata: Metadata;
  /** How long it had been WORKING when it got this status. */
  readonly workedMs: number;
  /** While it is parked at a limit: how often in a row that has happened. Otherwise 0. */
  readonly parks: number;
}

/** A change to a task that is about to be stored. */
export interface Commit extends ContextKey {
  readonly taskId: string;
  /** The agent whose backend runs it. */
  readonly runsOn: string;
  readonly before: TaskFacts;
  readonly after: TaskFacts;
  /** What plugins put here is stored in the same commit, each change to another record. */
  readonly records: RecordChange[];
  /** What plugins put here is called once the commit is on disk. */
  readonly afterwards: (() => void)[];
}

/** A task that its backend has completed. */
export interface Review {
  /** Throw once its `signal` is aborted, unless there is nothing left to do. */
  readonly turn: Turn;
  /** How often this hook has sent the backend back to work on this task. */
  readonly followUps: number;
  /** Tells the caller what is going on. With an `activity`, the operator's timeline shows that in place of the text. */
  progress(text: string, activity?: Activity): Promise<void>;
}

/** A turn that is about to end its task. */
export interface Finish {
  readonly turn: Turn;
  readonly state: TerminalState;
  /** Plugins add their last artifacts here. */
  readonly artifacts: Artifact[];
  /** What plugins put here is added to the task's metadata. `undefined` removes a key. */
  readonly metadata: Metadata;
  /** How many bytes of JSON those may come to, within the agent's `maxOutputBytes`. */
  readonly bytesLeft: number;
}

/** A task that has ended or asked. `task` has no history and no artifacts. */
export interface Settled extends ContextKey {
  readonly task: Task;
}

/** What a request over the network shows of its sender. */
export interface Credentials {
  /** Its bearer token. */
  readonly token: string | undefined;
  readonly headers: Record<string, string | string[] | undefined>;
}

export interface Identity {
  caller: string;
  /** The agents that it may call. @default all */
  agents?: string[];
}

/** An Agent Card in the making, as the wire JSON of A2A 1.0. An entry derives the card of 0.3 from it. */
export interface Card extends Metadata {
  supportedInterfaces: { url: string; protocolBinding: string; protocolVersion: string; tenant?: string }[];
  capabilities: {
    streaming: boolean;
    pushNotifications: boolean;
    extendedAgentCard: boolean;
    extensions: Extension[];
  };
  skills: (Skill & { securityRequirements?: SecurityRequirement[] })[];
  securitySchemes: Record<string, SecurityScheme>;
  /** Alternatives: a caller has to meet one of them. */
  securityRequirements: SecurityRequirement[];
}

/** Turns whatever a tap throws into an error that names its plugin. A `RouterError` is a deliberate refusal. */
function blamePlugin(hook: string, tap: FullTap): FullTap {
  const run = tap.fn as (...values: unknown[]) => unknown;
  const fn = async (...values: unknown[]): Promise<unknown> => {
    try {
      if (tap.type !== 'async') return await run(...values);
      return await (promisify(run) as typeof run)(...values);
    } catch (error) {
      throw error instanceof RouterError ? error : errors.pluginFailed(tap.name, hook, error);
    }
  };
  return { ...tap, type: 'promise', fn };
}

/** The two pipelines, each in the order in which its hooks run. */
export function createHooks() {
  const hooks = {
    /** For each request over the network. Return who sent it. Once this is tapped, an unknown sender is refused. A throw refuses too. */
    authenticate: new AsyncSeriesBailHook<[Credentials], Identity | undefined>(['credentials']),
    /** Before an entry serves an agent's card; for an extended card, with its caller. A throw fails that request. */
    card: new AsyncSeriesHook<[Card, string, string | undefined]>(['card', 'agent', 'caller']),
    /** Once a config has taken effect: at the start, where a throw stops the router, and after each reload, where it is logged. */
    configured: new AsyncSeriesHook<[]>([]),
    /** A plugin that gives a shared store calls it now and then, with the names of the routers that have stayed away. A reload ends with it too. */
    sweep: new AsyncSeriesHook<[string[]]>(['away']),
    context: {
      /** A message names no context and no task. Return a context id to use. A throw refuses the message. */
      resolve: new AsyncSeriesBailHook<[TaskRequest], string | undefined>(['request']),
      /** Before a context's first turn. A throw fails that task, and the next one tries again. */
      open: new AsyncSeriesHook<[ContextKey]>(['context']),
      /** After a context is closed. A throw reaches whoever closed it; closing again runs the hook again. */
      close: new AsyncSeriesHook<[ContextKey]>(['context']),
    },
    task: {
      /** Return the agent that should run a new context. A throw refuses the message. */
      route: new AsyncSeriesBailHook<[AdmitRequest], string | undefined>(['request']),
      /** Before a new message is stored. A throw refuses it. */
      admit: new AsyncSeriesHook<[AdmitRequest]>(['request']),
      /** Return content to answer with a Message and make no task. A throw refuses the message. */
      reply: new AsyncSeriesBailHook<[AdmitRequest], Content | undefined>(['request']),
      /** Before a turn begins; again for a fallback, or after a crash. A throw fails the task. */
      prepare: new AsyncSeriesHook<[Preparation]>(['preparation']),
      /** Before a backend's event is stored. Return an event to replace it. A throw stops the turn and fails the task. */
      event: new AsyncSeriesWaterfallHook<[ArtifactEvent | StatusEvent, Turn]>(['event', 'turn']),
      /** Before a question is shown. Return an answer, and nobody is asked. A throw stops the turn and fails the task. */
      ask: new AsyncSeriesBailHook<[Ask], PluginAnswer | undefined>(['ask']),
      /** Before a turn that asks or is parked gives way to others. A throw stops the turn and fails the task. */
      pause: new AsyncSeriesHook<[Turn]>(['turn']),
      /** Before a turn that has given way goes on. After a restart or a limit, `prepare` runs instead. A throw stops the turn and fails the task. */
      resume: new AsyncSeriesHook<[Turn]>(['turn']),
      /** When a backend has completed its task; after a crash, again. Return content to have it work on. A throw fails the task. */
      review: new AsyncSeriesBailHook<[Review], Content | undefined>(['review']),
      /** Before a turn's terminal state is stored. A throw fails the task. */
      finish: new AsyncSeriesHook<[Finish]>(['finish']),
      /** After a terminal state or a question is stored; after a crash, maybe again. A throw is logged. */
      settled: new AsyncSeriesHook<[Settled]>(['settled']),
    },
  };
  for (const [name, hook] of Object.entries({
    authenticate: hooks.authenticate,
    card: hooks.card,
    configured: hooks.configured,
    sweep: hooks.sweep,
    ...hooks.context,
    ...hooks.task,
  })) {
    hook.intercept({ register: (tap) => blamePlugin(name, tap) });
  }
  // These are synchronous, since they run often.
  return {
    ...hooks,
    /** Whenever a task waits for a turn or an answer. Return an error to end it as REJECTED. It must not throw. */
    reject: new SyncBailHook<[Pending], RouterError | undefined>(['pending']),
    /** Within each commit of a turn's, and each that ends a task. The commit may fail, so it changes nothing else. It must not throw. */
    commit: new SyncHook<[Commit]>(['commit']),
    /** Before a copy of a task's metadata, or of a status update's, is shown. Change it in place. It must not throw. */
    show: new SyncHook<[Metadata, TaskState]>(['metadata', 'state']),
  };
}

export type Hooks = ReturnType<typeof createHooks>;
