import type { Logger } from 'pino';
import Type, { type Static } from 'typebox';
import { type Admission, type AdmissionRules, admit, admittedOf, agentNamed } from './admission.js';
import { answerInPlace } from './answers.js';
import { type BackendDescription, describe, type Finding } from './backend.js';
import { Contexts } from './contexts.js';
import { ConfigError, errors, RouterError } from './errors.js';
import type { Hooks, TraceContext } from './hooks.js';
import type { Host } from './host.js';
import type { Baggage, TaskRecord } from './log/records.js';
import { advance } from './log/state-machine.js';
import { isSettled, isTerminal } from './model/states.js';
import { parser, suggest } from './model/validation.js';
import {
  Message,
  Metadata,
  Parts,
  type SendResponse,
  type StreamResponse,
  type Task,
  type TaskStatus,
} from './model/wire.js';
import {
  DEFAULT_CALLER,
  HistoryLength,
  type ListParams,
  Queries,
  type Scope,
  type TaskPage,
  type TaskParams,
} from './queries.js';
import type { Dispatcher } from './runner/dispatcher.js';
import type { Services } from './services.js';

export const SendParams = Type.Object({
  message: Type.Object({ ...Message.properties, role: Type.Enum(['ROLE_USER']) }),
  configuration: Type.Optional(
    Type.Object({ returnImmediately: Type.Optional(Type.Boolean()), historyLength: HistoryLength }),
  ),
  /** Its `a2a_router_` keys are the request's baggage. */
  metadata: Type.Optional(Metadata),
});
export type SendParams = Static<typeof SendParams>;

const parseSendParams = parser(SendParams, errors.invalidParams);

const OperatorAnswer = Type.Object({ id: Type.String(), parts: Parts, inReplyTo: Type.String() });
export type OperatorAnswer = Static<typeof OperatorAnswer>;
const parseOperatorAnswer = parser(OperatorAnswer, errors.invalidParams);

const MAX_BAGGAGE = 16;

/** The baggage among the keys of a request's metadata. */
export function baggageOf(metadata: Metadata = {}): Baggage {
  const isBaggage = (entry: [string, unknown]): entry is [string, string] =>
    /^a2a_router_\w{1,40}$/.test(entry[0]) && typeof entry[1] === 'string' && entry[1].length <= 2048;
  return Object.fromEntries(Object.entries(metadata).filter(isBaggage).slice(0, MAX_BAGGAGE));
}

/** The trace context among a request's headers, or the like. */
export function traceIn({ traceparent, tracestate }: Metadata): TraceContext {
  return typeof traceparent === 'string'
    ? { traceparent, tracestate: typeof tracestate === 'string' ? tracestate : undefined }
    : {};
}

const settled = (task: TaskRecord): boolean => isSettled(task.status.state);

/** A call that fails once its message is stored must not look like a refusal. */
function accepted({ id }: TaskRecord, error: unknown): never {
  throw error instanceof RouterError
    ? errors.afterEffect(`The message was accepted, as task ${id}.`, error)
    : error;
}

/** Who sends, and to whom. */
export interface SendScope extends Scope, AdmissionRules {
  agent: string;
  caller?: string;
  /** The extension URIs that the caller asked for. */
  extensions?: string[];
  /** What the entry adds to the task's metadata. */
  metadata?: Metadata;
  /** The caller's W3C trace headers. */
  trace?: TraceContext;
}

/**
 * What entries and embedding programs call. Each method takes the params of its A2A operation as wire JSON,
 * checks them, and refuses with a `RouterError`.
 */
export class Router {
  readonly hooks: Hooks;
  readonly log: Logger;
  /** The names of the configured agents. */
  readonly agents: string[];
  readonly contexts: Contexts;
  private readonly queries: Queries;

  constructor(
    private readonly services: Services,
    private readonly dispatcher: Dispatcher,
    private readonly host: Host,
  ) {
    this.hooks = services.hooks;
    this.log = services.log;
    this.agents = [...services.agents.keys()];
    this.contexts = new Contexts(services);
    this.queries = new Queries(services.store, services.taskLog);
  }

  /** Throws a `ConfigError` if an entry's option `agents` names one that is not configured. */
  assertAgents(listed: string[]): void {
    const problems = listed.flatMap((name, at) =>
      this.agents.includes(name)
        ? []
        : { path: `agents[${at}]`, message: `"${name}" is not an agent. ${suggest(name, this.agents)}` },
    );
    if (problems.length > 0) throw new ConfigError(problems);
  }

  describe(agent: string): BackendDescription & { name: string } {
    return describe(agentNamed(this.services, agent).backend);
  }

  /** The read-only checks of the agent's backend. They call no model. */
  async check(agent: string): Promise<Finding[]> {
    return (await agentNamed(this.services, agent).backend.check?.(this.host)) ?? [];
  }

  /** Resolves once the message is on disk, and tells whether it was there before. */
  async submit(
    params: SendParams,
    scope: SendScope,
  ): Promise<{ task: Task; repeated: boolean } | { message: Message }> {
    const admission = await this.admit(params, scope);
    if ('message' in admission) return admission;
    const snapshot = this.services.taskLog.snapshot(admission.task, params.configuration);
    return { ...admission, task: await snapshot.catch((error: unknown) => accepted(admission.task, error)) };
  }

  /** Resolves once the task has ended or asks; with `returnImmediately`, once it is on disk. */
  async send(params: SendParams, scope: SendScope): Promise<SendResponse> {
    const { taskLog } = this.services;
    const waits = params.configuration?.returnImmediately !== true;
    if (waits) taskLog.enter();
    try {
      const admission = await this.admit(params, scope);
      if ('message' in admission) return admission;
      try {
        const task = waits ? await taskLog.waitFor(admission.task.id, settled, scope.signal) : admission.task;
        return { task: await taskLog.snapshot(task, { historyLength: params.configuration?.historyLength }) };
      } catch (error) {
        return accepted(admission.task, error);
      }
    } finally {
      if (waits) taskLog.leave();
    }
  }

  /** Yields the task, and then its events until it has ended or asks. */
  async *stream(params: SendParams, scope: SendScope): AsyncGenerator<StreamResponse> {
    const { taskLog } = this.services;
    taskLog.enter();
    try {
      const admission = await this.admit(params, scope);
      const options = {
        until: isSettled,
        historyLength: params.configuration?.historyLength,
        signal: scope.signal,
      };
      if ('message' in admission) {
        yield admission;
        return;
      }
      try {
        yield* taskLog.follow(admission.task, options);
      } catch (error) {
        accepted(admission.task, error);
      }
    } finally {
      taskLog.leave();
    }
  }

  getTask(params: TaskParams, scope?: Scope): Promise<Task> {
    return this.queries.getTask(params, scope);
  }

  /** The first 200 characters of the task's first message, without reading that. */
  titleOf(params: TaskParams, scope?: Scope): Promise<string> {
    return this.queries.titleOf(params, scope);
  }

  /** Resolves once the task has ended or asks. */
  async waitForTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    const { taskLog } = this.services;
    const { id } = await this.queries.find(params, scope);
    taskLog.enter();
    const task = await taskLog.waitFor(id, settled, scope.signal).finally(() => taskLog.leave());
    return taskLog.snapshot(task, params);
  }

  /** Every status that the task has had, oldest first. */
  async timeline(params: TaskParams, scope: Scope = {}): Promise<TaskStatus[]> {
    return this.services.taskLog.statusesOf(await this.queries.find(params, scope));
  }

  /** Newest status first. History and artifacts are left out unless asked for. */
  listTasks(params?: ListParams, scope?: Scope): Promise<TaskPage> {
    return this.queries.listTasks(params, scope);
  }

  /** Yields the task, and then its events until it has ended. */
  subscribe(params: TaskParams, scope?: Scope): AsyncGenerator<StreamResponse> {
    return this.queries.subscribe(params, scope);
  }

  /** How far the task's log goes now. */
  async positionOf(params: TaskParams, scope: Scope = {}): Promise<{ seq: number; ended: boolean }> {
    const { seq, status } = await this.queries.find(params, scope);
    return { seq, ended: isTerminal(status.state) };
  }

  /** The task's events after a place in its log, each with its own place, until the task has ended. */
  async *eventsAfter(
    params: TaskParams,
    seq: number,
    scope: Scope = {},
  ): AsyncGenerator<{ seq: number; event: StreamResponse }> {
    yield* this.services.taskLog.eventsAfter(await this.queries.find(params, scope), seq, scope.signal);
  }

  /** Resolves once the task has ended. Work that finished before the cancel reached it keeps its true state. */
  async cancelTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    const { announcer, taskLog } = this.services;
    const { id } = await this.queries.find(params, scope);
    const { task } = await announcer.append(id, (current) => {
      const { state } = current.status;
      if (isTerminal(state) && state !== 'TASK_STATE_CANCELED') throw errors.taskNotCancelable(state);
      return advance(current, [{ type: 'cancel' }], new Date().toISOString());
    });
    this.dispatcher.advance(task);

    const ended = await taskLog.waitFor(id, ({ status }) => isTerminal(status.state), scope.signal);
    return taskLog.snapshot(ended, params);
  }

  /** Answers any caller's task as the operator. `inReplyTo` is the id of the status message that asks. */
  async answerAsOperator(params: OperatorAnswer): Promise<Task> {
    const { id, parts, inReplyTo } = parseOperatorAnswer(params);
    const task = await answerInPlace(this.services.store, id, { sender: 'operator', parts, inReplyTo });
    this.dispatcher.advance(task);
    return this.services.taskLog.snapshot(task, { historyLength: 0, includeArtifacts: false });
  }

  /** For the plugin that gives a shared store to call now and then, with the nodes that have stayed away. */
  async sweep(away: string[]): Promise<void> {
    await this.dispatcher.sweep(away);
    await this.hooks.sweep.promise(away);
  }

  private async admit(params: SendParams, scope: SendScope): Promise<Admission> {
    if (this.dispatcher.stopping) throw errors.routerStopping();
    const { metadata } = parseSendParams(params);
    // The store keeps it in memory, and a program may go on to change its own.
    const message = JSON.parse(JSON.stringify(params.message)) as Message;
    const { agent, caller = DEFAULT_CALLER, extensions = [], trace = {} } = scope;
    const request = {
      caller,
      agent,
      message,
      extensions,
      trace,
      metadata: { ...scope.metadata },
      baggage: baggageOf(metadata),
    };
    const admission = await admit(this.services, request, scope);
    if ('message' in admission) return admission;
    const { task, repeated } = admission;
    this.dispatcher.advance(task);
    await scope.rider?.stored(admittedOf(task, repeated));
    return admission;
  }
}
