import { once } from 'node:events';
import type { Logger } from 'pino';
import { describe } from '../api/backend.js';
import type { BackendDescription, Finding } from '../api/description.js';
import { ConfigError, errors, RouterError } from '../api/errors.js';
import type { Hooks } from '../api/hooks.js';
import type { Host } from '../api/host.js';
import {
  DEFAULT_CALLER,
  OperatorAnswer,
  type Scope,
  SendParams,
  type SendScope,
  type TaskParams,
} from '../api/requests.js';
import type { Contexts, Router, TaskEvent } from '../api/router.js';
import { LogEvents } from '../log/log-events.js';
import type { TaskRecord } from '../log/records.js';
import { advance, answerOnBehalf } from '../log/state-machine.js';
import { baggageOf } from '../model/context.js';
import type { LogEvent } from '../model/log-event.js';
import { isSettled, isTerminal } from '../model/states.js';
import { parser, suggest } from '../model/validation.js';
import type { Message, SendResponse, StreamResponse, Task } from '../model/wire.js';
import type { Dependencies } from '../turns/dependencies.js';
import type { Dispatcher } from '../turns/dispatcher.js';
import { type Admission, admit, admittedOf, agentNamed } from './admission.js';
import { contextsOf } from './contexts.js';
import { prune } from './pruning.js';
import { Queries } from './queries.js';

const parseSendParams = parser(SendParams, errors.invalidParams);
const parseOperatorAnswer = parser(OperatorAnswer, errors.invalidParams);

/** A call that fails once its message is stored must not look like a refusal. */
function failAccepted({ id }: TaskRecord, error: unknown): never {
  throw error instanceof RouterError
    ? errors.afterEffect(`The message was accepted, as task ${id}.`, error)
    : error;
}

/** What the routers of all plugins share. */
export interface SharedParts {
  /** The parts of the newest config, which takes every message. */
  readonly current: Dependencies;
  readonly dispatcher: Dispatcher;
  readonly maxOpenStreams: number;
  /** The streams and waits that are open. */
  openStreams: number;
}

/** The `Router` that one plugin sees. Its interface documents each method. */
export class TaskRouter extends Queries implements Router {
  readonly log: Logger;
  readonly contexts: Contexts;
  private readonly dispatcher: Dispatcher;

  constructor(
    private readonly shared: SharedParts,
    readonly hooks: Hooks,
    private readonly host: Host,
    /** The agents of the plugin's own config, which is not the newest while a reload starts it or has replaced it. */
    private readonly configured: () => Pick<Dependencies, 'agents'>,
  ) {
    super(shared.current.store, shared.current.reader);
    this.log = shared.current.log;
    this.contexts = contextsOf(() => shared.current);
    this.dispatcher = shared.dispatcher;
  }

  get agents(): string[] {
    return [...this.configured().agents.keys()];
  }

  assertAgents(listed: string[]): void {
    const problems = listed.flatMap((name, at) =>
      this.agents.includes(name)
        ? []
        : { path: `agents[${at}]`, message: `"${name}" is not an agent. ${suggest(name, this.agents)}` },
    );
    if (problems.length > 0) throw new ConfigError(problems);
  }

  describe(agent: string): BackendDescription & { name: string } {
    const { backend, description } = agentNamed(this.configured(), agent);
    return Object.assign(describe(backend), description && { description });
  }

  failedToStart(agent: string): boolean {
    return agentNamed(this.configured(), agent).failedToStart === true;
  }

  async check(agent: string): Promise<Finding[]> {
    return (await agentNamed(this.configured(), agent).backend.check?.(this.host)) ?? [];
  }

  async submit(
    params: SendParams,
    scope: SendScope,
  ): Promise<{ task: Task; repeated: boolean } | { message: Message }> {
    const admission = await this.admit(params, scope);
    if ('message' in admission) return admission;
    const snapshot = this.reader.snapshot(admission.task, params.configuration);
    return {
      ...admission,
      task: await snapshot.catch((error: unknown) => failAccepted(admission.task, error)),
    };
  }

  async send(params: SendParams, scope: SendScope): Promise<SendResponse> {
    const waits = params.configuration?.returnImmediately !== true;
    if (waits) this.reserveStream();
    try {
      const admission = await this.admit(params, scope);
      if ('message' in admission) return admission;
      try {
        const task = waits
          ? await this.reader.waitFor(admission.task.id, isSettled, scope.signal)
          : admission.task;
        return {
          task: await this.reader.snapshot(task, { historyLength: params.configuration?.historyLength }),
        };
      } catch (error) {
        return failAccepted(admission.task, error);
      }
    } finally {
      if (waits) this.shared.openStreams--;
    }
  }

  stream(params: SendParams, scope: SendScope & { activities: true }): AsyncGenerator<TaskEvent>;
  stream(params: SendParams, scope: SendScope): AsyncGenerator<StreamResponse>;
  async *stream(params: SendParams, scope: SendScope & { activities?: true }): AsyncGenerator<TaskEvent> {
    this.reserveStream();
    try {
      const admission = await this.admit(params, scope);
      if ('message' in admission) {
        yield admission;
        return;
      }
      const { signal, activities } = scope;
      const { historyLength } = params.configuration ?? {};
      try {
        yield* this.reader.follow(admission.task, { until: isSettled, historyLength, signal, activities });
      } catch (error) {
        failAccepted(admission.task, error);
      }
    } finally {
      this.shared.openStreams--;
    }
  }

  subscribe(params: TaskParams, scope: Scope & { activities: true }): AsyncGenerator<TaskEvent>;
  subscribe(params: TaskParams, scope?: Scope): AsyncGenerator<StreamResponse>;
  async *subscribe(params: TaskParams, scope: Scope & { activities?: true } = {}): AsyncGenerator<TaskEvent> {
    this.reserveStream();
    try {
      const task = await this.find(params, scope);
      if (isTerminal(task.status.state)) throw errors.taskEnded(task.status.state);
      const { signal, activities } = scope;
      yield* this.reader.follow(task, {
        until: isTerminal,
        historyLength: params.historyLength,
        signal,
        activities,
      });
    } finally {
      this.shared.openStreams--;
    }
  }

  async *eventsAfter(
    params: TaskParams,
    seq: number,
    scope: Scope = {},
  ): AsyncGenerator<{ seq: number; event: StreamResponse }> {
    const task = await this.find(params, scope);
    if (isTerminal(task.status.state) && seq >= task.seq) return;
    for await (const entry of this.reader.entriesAfter(task.id, seq, scope.signal)) {
      const event = this.reader.eventOf(task, entry);
      if (event && !('activityUpdate' in event)) yield { seq: entry.seq, event };
      if (entry.kind === 'status' && isTerminal(entry.status.state)) return;
    }
  }

  async *followLog(params: TaskParams, scope: Scope = {}): AsyncGenerator<LogEvent[]> {
    const task = await this.find(params, scope);
    const events = new LogEvents();
    const past: LogEvent[] = [];
    await this.reader.read(task, [[1, task.seq]], (entry) => past.push(...events.of(entry)));
    // Emptied, so that a stream does not hold these for as long as it lasts.
    yield past.splice(0);
    if (isTerminal(task.status.state)) return;
    for await (const entry of this.reader.entriesAfter(task.id, task.seq, scope.signal)) {
      const news = events.of(entry);
      if (news.length > 0) yield news;
      if (entry.kind === 'status' && isTerminal(entry.status.state)) return;
    }
  }

  async waitForTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    const { id } = await this.find(params, scope);
    this.reserveStream();
    const task = await this.reader
      .waitFor(id, isSettled, scope.signal)
      .finally(() => this.shared.openStreams--);
    return this.reader.snapshot(task, params);
  }

  async cancelTask(params: TaskParams, scope: Scope = {}): Promise<Task> {
    const { id } = await this.find(params, scope);
    const { task } = await this.shared.current.notifier.append(id, (current) => {
      const { state } = current.status;
      if (isTerminal(state) && state !== 'TASK_STATE_CANCELED') throw errors.taskNotCancelable(state);
      return advance(current, [{ type: 'cancel' }]);
    });
    void this.dispatcher.dispatch(task);
    return this.reader.snapshot(await this.reader.waitFor(id, isTerminal, scope.signal), params);
  }

  async answerAsOperator(params: OperatorAnswer): Promise<Task> {
    const { id, parts, inReplyTo } = parseOperatorAnswer(params);
    const answer = answerOnBehalf('operator', id, parts, inReplyTo);
    const { task } = await this.store.append(id, (current) => advance(current, [answer]));
    void this.dispatcher.dispatch(task);
    return this.reader.snapshot(task, { historyLength: 0, includeArtifacts: false });
  }

  async prune(before: number, signal?: AbortSignal): Promise<number> {
    // A task is not removed before its `settled` hook has had it.
    await Promise.race([this.dispatcher.caughtUp.promise, ...(signal ? [once(signal, 'abort')] : [])]);
    return prune(this.store, this.shared.current.stateDir, before, signal);
  }

  /** A blocking call counts as a stream. Throws if too many are open. */
  private reserveStream(): void {
    if (this.shared.openStreams >= this.shared.maxOpenStreams)
      throw errors.tooManyStreams(this.shared.maxOpenStreams);
    this.shared.openStreams++;
  }

  private async admit(params: SendParams, scope: SendScope): Promise<Admission> {
    if (this.dispatcher.stopping) throw errors.routerStopping();
    const baggage = baggageOf(parseSendParams(params).metadata);
    // The store keeps it in memory, and a program may go on to change its own.
    const message = JSON.parse(JSON.stringify(params.message)) as Message;
    const { agent, caller = DEFAULT_CALLER, extensions = [], trace = {} } = scope;
    const request = { caller, agent, message, extensions, trace, metadata: { ...scope.metadata }, baggage };
    const admission = await admit(this.shared.current, request, scope);
    if ('message' in admission) return admission;
    void this.dispatcher.dispatch(admission.task);
    if (scope.participant) await scope.participant.stored(admittedOf(admission.task, admission.repeated));
    return admission;
  }
}
