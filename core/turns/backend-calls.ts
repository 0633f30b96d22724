import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend } from '../api/backend.js';
import { DEFAULT_STALL_SECONDS } from '../api/config.js';
import { errors, publicError, RouterError } from '../api/errors.js';
import type { Finish } from '../api/hooks.js';
import type { Saved, Turn } from '../api/turn.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import { type ContextRecord, savedFor } from '../log/records.js';
import { type Command, type End, failure, hasHadTurn } from '../log/state-machine.js';
import { contextKeyOf } from '../model/context.js';
import { copyOf } from '../model/json.js';
import { outcomeMetadata, outcomeOf } from '../model/outcome.js';
import type { Metadata, Part } from '../model/wire.js';
import { type Attempt, HeldMessage, readAttempt } from './attempt.js';
import type { TurnControl } from './control.js';
import type { Effect, Progress, Result, TurnEvent } from './machine.js';
import { asStored, Output } from './output.js';
import { prepareTurn, reservedKeys } from './preparation.js';
import type { Questions } from './questions.js';
import type { SteeringDelivery } from './steering.js';
import { Watchdog } from './watchdog.js';

type CallEnded = Extract<TurnEvent, { type: 'callEnded' }>;

const BACKEND_CHANGED = 'This context was begun by another backend, so this turn began without its history.';

/** What a turn reads before it decides anything. */
export interface Loaded extends Omit<Attempt, 'message'> {
  context: ContextRecord;
  message: HeldMessage;
  /** The agent's own, until the fallback takes the turn. */
  backend: Backend;
}

/** The end's own metadata outranks what plugins add. A key that is `undefined` stays so, and is removed. */
function withMetadata(end: End, added: Metadata): End {
  return {
    ...end,
    metadata: { ...without({ ...added, ...asStored(added).copy }, ROUTER_KEYS), ...end.metadata },
  };
}

const outcomeIn = ({ result }: CallEnded): RouterError['outcome'] =>
  result.kind === 'threw' ? result.error.outcome : undefined;

/** Performs the effects that call a turn's backend, and the hooks around those calls. */
export class BackendCalls {
  wasCalled = false;
  readonly output: Output;
  private readonly saved: Saved = {};
  private loadedParts: Loaded | undefined;
  /** What the backend is given. Each claim with new settings has a new one. */
  private turn: Turn | undefined;
  /** Says why the turn lacks its context's history, if it does. */
  private historyLost: string | undefined;

  constructor(
    private readonly control: TurnControl,
    private readonly questions: Questions,
    private readonly steering: SteeringDelivery,
  ) {
    this.output = new Output(control);
  }

  /** The parts of a private message, if this turn still has them. */
  privatePartsOf(id: string): Part[] | undefined {
    const { isErased, message } = this.loaded;
    const held = [this.questions.privateAnswer, isErased ? undefined : message.get()];
    return held.find((given) => given?.messageId === id)?.parts;
  }

  async load(): Promise<TurnEvent> {
    const { dependencies, agent, writer, state } = this.control;
    const { task } = writer;
    const context = await dependencies.store.context(task);
    const { message, question, isErased } = await readAttempt(dependencies.store, task);
    if (!context) throw errors.contextNotFound();
    const backend = context.fallback ? agent.fallback : agent.backend;
    if (!backend) throw errors.agentRemoved(agent.name, state.found === 'interrupted');

    this.loadedParts = { context, message: new HeldMessage(message), question, isErased, backend };
    const begunBy = task.claim?.backend;
    this.saved.task = (begunBy ?? backend.name) === backend.name ? copyOf(task.saved) : undefined;
    this.saved.context = savedFor(backend.name, context);
    const completed = state.found === 'interrupted' ? task.claim?.completed : undefined;
    return {
      type: 'loaded',
      backend: backend.name,
      begunBy,
      now: Date.now(),
      completed: completed && { ...completed, type: 'end', state: 'TASK_STATE_COMPLETED' },
      isReviewed: dependencies.hooks.task.review.taps.length > 0,
    };
  }

  async begin(onFallback: boolean): Promise<TurnEvent> {
    const { dependencies, agent, writer } = this.control;
    const { loaded } = this;
    const { context } = loaded;
    if (loaded.isErased) throw errors.promptNotKept();
    const backend = onFallback && agent.fallback ? agent.fallback : loaded.backend;
    const change: Partial<ContextRecord> = onFallback ? { fallback: true } : await this.openContext(context);
    const { settings, metadata } = await prepareTurn(this.control, backend, loaded.message);
    if (onFallback)
      this.control.log.warn({ fallback: backend.name }, 'backend did not start; using the fallback');
    loaded.backend = backend;

    const reserved = reservedKeys(this.control, metadata);
    const commands: Command[] = [
      { type: 'claim', owner: dependencies.owner, settings, backend: backend.name, reserved },
    ];
    if ((writer.task.claim?.backend ?? backend.name) !== backend.name) {
      this.saved.task = undefined;
      commands.push({ type: 'save', saved: undefined });
    }
    if (backend === agent.fallback) metadata.fallback = backend.name;
    if (this.historyLost) metadata.historyLost = true;
    commands.push({
      type: 'begin',
      metadata,
      parts: this.historyLost ? [{ text: this.historyLost }] : undefined,
    });

    const begun = await writer.write(commands, Object.keys(change).length > 0 ? change : undefined);
    return {
      type: 'begun',
      cancelRequested: begun.cancelRequested,
      hasHadTurn: hasHadTurn(begun),
      canRecover: backend.recover !== undefined,
    };
  }

  run(): Promise<TurnEvent> {
    this.turn = undefined;
    // An answer goes to the backend as it is.
    return this.steering.isWaiting && !this.loaded.question ? this.runWithSteering() : this.call('run');
  }

  async recover({ cause, afterMs, reclaim }: Extract<Effect, { type: 'recover' }>): Promise<TurnEvent> {
    const { control } = this;
    const { writer, dependencies } = control;
    if (reclaim) await writer.write([{ type: 'claim', owner: dependencies.owner }]);
    if (afterMs > 0) await sleep(afterMs, undefined, { signal: control.signal }).catch(() => undefined);
    if (control.state.stop || !this.loaded.backend.recover)
      return this.ended({ kind: 'threw', error: errors.noProof() });
    if (!outcomeOf(writer.task).isUnknown) {
      const parts = [{ text: `${cause.message} The outcome is not known yet, and is being checked.` }];
      await writer.write([
        { type: 'progress', parts, metadata: outcomeMetadata({ unknownCause: cause.code }) },
      ]);
    }
    const event = await this.call('recover');
    if (outcomeIn(event) === 'not-started') await this.steering.takeBack();
    return event;
  }

  async cancel(progress: Progress): Promise<TurnEvent> {
    const { writer, dependencies } = this.control;
    const { backend } = this.loaded;
    const stopped = this.ended({ kind: 'stopped' });
    const unconfirmed = this.ended({ kind: 'threw', error: errors.stopUnconfirmed() });
    await writer.write([{ type: 'claim', owner: dependencies.owner }]);
    if (progress === 'notBegun') return stopped;
    if (!backend.cancel) return progress === 'interrupted' ? unconfirmed : stopped;
    try {
      if ((await backend.cancel(this.saved, this.backendTurn())) !== 'finished') return stopped;
      const event = await this.call('recover');
      return event.result.kind === 'yieldedEnd' ? event : stopped;
    } catch (err) {
      this.control.log.warn({ err }, 'backend could not cancel');
      return unconfirmed;
    }
  }

  alive(): void {
    this.output.watchdog?.alive();
  }

  /** The task's last commands: what the `finish` hook adds, and then its end. */
  async finish(given: End): Promise<Command[]> {
    const { control, historyLost } = this;
    const { finish } = control.dependencies.hooks.task;
    const end = historyLost ? { ...given, parts: [...(given.parts ?? []), { text: historyLost }] } : given;
    const hasBegun = this.wasCalled || (this.loadedParts && control.state.found !== 'notBegun');
    if (!hasBegun || finish.taps.length === 0) return [end];
    try {
      const { artifacts, metadata } = await control.writer.retry(async () => {
        const gathered: Finish = {
          turn: this.backendTurn(),
          state: end.state,
          artifacts: [],
          metadata: {},
          bytesLeft: this.output.bytesLeft,
        };
        await control.withinGracePeriod(finish.promise(gathered));
        return gathered;
      });
      return [
        ...artifacts.flatMap((artifact) => this.output.commandsFor({ artifact, lastChunk: true })),
        Object.keys(metadata).length === 0 ? end : withMetadata(end, metadata),
      ];
    } catch (error) {
      const shown = publicError(error, control.log);
      return [end.state === 'TASK_STATE_COMPLETED' ? failure(shown) : end];
    }
  }

  putMessageAside(): void {
    try {
      this.loaded.message.putAside(this.control.dependencies.stateDir);
    } catch (err) {
      this.control.log.warn({ err }, 'a waiting task keeps its message in memory');
    }
  }

  takeMessageBack(): void {
    this.loadedParts?.message.takeBack();
  }

  get loaded(): Loaded {
    if (!this.loadedParts) throw new Error('A turn acts before it has loaded its task.');
    return this.loadedParts;
  }

  /** Runs with the steering that waits, after the parts of the turn's own message. */
  private async runWithSteering(): Promise<TurnEvent> {
    const { loaded, steering, control } = this;
    const offered = await steering.take();
    const own = loaded.message;
    const parts = [own.get(), ...offered.values()].flatMap((message) => message.parts);
    if (parts.length === 0) return this.ended({ kind: 'returned' });
    loaded.message = new HeldMessage({ ...own.get(), parts });
    // From then on, a crash leaves no doubt that they have arrived.
    this.output.onWork = () => void steering.settle(offered, 'delivered').catch(() => undefined);
    const isStopped = control.state.stop !== undefined;
    const event = isStopped
      ? this.ended({ kind: 'threw', error: errors.stoppedBeforeStart() })
      : await this.call('run');
    this.output.onWork = undefined;
    const outcome = outcomeIn(event);
    if (outcome === 'not-started') loaded.message = own;
    if (outcome !== 'unknown' && event.result.kind !== 'stopped')
      await steering.settle(offered, outcome ? 'waiting' : 'delivered');
    return event;
  }

  /** Runs the `open` hook if that is due. Resolves with what the turn's beginning changes in the context. */
  private async openContext(context: ContextRecord): Promise<Partial<ContextRecord>> {
    const { open } = this.control.dependencies.hooks.context;
    const isForeign = context.saved !== undefined && this.saved.context === undefined;
    this.historyLost = isForeign ? BACKEND_CHANGED : context.historyLost;
    const change = isForeign ? { saved: undefined } : {};
    if (context.opened || open.taps.length === 0) return change;
    await open.promise(contextKeyOf(context));
    return { ...change, opened: true };
  }

  private async call(method: 'run' | 'recover'): Promise<CallEnded> {
    const { control, output, steering } = this;
    const { backend } = this.loaded;
    const turn = this.backendTurn();
    this.wasCalled = true;
    const stallSeconds =
      control.agent.stallSeconds ?? (backend.describe?.().showsLife ? DEFAULT_STALL_SECONDS : undefined);
    if (stallSeconds !== undefined) output.watchdog = new Watchdog(control, stallSeconds);
    if (backend.steer) steering.open((message) => backend.steer?.(turn, message) ?? false);
    try {
      const end = await output.store(backend[method]?.(turn) ?? [], turn, method === 'recover');
      return this.ended(
        end ? { kind: 'yieldedEnd', end } : { kind: control.state.stop ? 'stopped' : 'returned' },
      );
    } catch (thrown) {
      // Throwing is how most code reacts to an aborted signal.
      if (control.state.stop && !(thrown instanceof RouterError)) return this.ended({ kind: 'stopped' });
      // A `recover` that breaks has learned nothing about the work.
      const outcome = method === 'recover' ? 'unknown' : undefined;
      const error =
        thrown instanceof RouterError ? thrown : errors.backendFailed(backend.name, thrown, outcome);
      control.log[error.cause === undefined ? 'debug' : 'error']({ err: error }, 'turn failed');
      return this.ended({ kind: 'threw', error });
    } finally {
      if (backend.steer) await steering.close();
      output.watchdog?.stop();
    }
  }

  private ended(result: Result): CallEnded {
    const isUntouched = !this.loaded.context.fallback && this.saved.context === undefined;
    return {
      type: 'callEnded',
      result,
      canFallBack: isUntouched && this.control.agent.fallback !== undefined,
      now: Date.now(),
    };
  }

  /** Its members are its own, since a backend that wraps another may spread it. */
  backendTurn(): Turn {
    if (this.turn) return this.turn;
    const { control, saved, questions } = this;
    const { writer } = control;
    const { backend, message, question } = this.loaded;
    const { caller, agent, contextId, id, attempt, claim } = writer.task;
    const turn: Turn = {
      caller,
      agent,
      contextId,
      taskId: id,
      attempt: attempt.number,
      question,
      settings: copyOf(claim?.settings ?? {}),
      saved,
      get message() {
        return message.get();
      },
      get baggage() {
        return copyOf(writer.task.attempt.baggage ?? {});
      },
      get sender() {
        return questions.isAnsweredByPlugin ? 'plugin' : (writer.task.attempt.sender ?? 'caller');
      },
      get signal() {
        return control.signal;
      },
      get log() {
        return control.log;
      },
      alive: () => this.alive(),
      ask: (content, options) => questions.ask(turn, content, options),
      report: (activity) => this.output.report(activity, turn),
      async save(values) {
        const { task, context } = asStored(values).copy;
        const commands: Command[] = 'task' in values ? [{ type: 'save', saved: task }] : [];
        await writer.write(
          commands,
          'context' in values ? { saved: context, savedBy: backend.name } : undefined,
        );
        if ('task' in values) saved.task = copyOf(task);
        if ('context' in values) saved.context = copyOf(context);
      },
    };
    return (this.turn = turn);
  }
}
