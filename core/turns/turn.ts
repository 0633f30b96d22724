import type { Logger } from 'pino';
import type { Agent } from '../api/config.js';
import { errors, hasCode, publicError } from '../api/errors.js';
import type { StopReason } from '../api/turn.js';
import type { TaskRecord } from '../log/records.js';
import { type Command, type End, failure, hasHadTurn, workedMs } from '../log/state-machine.js';
import { type Deferred, deferred } from '../model/deferred.js';
import { isTerminal } from '../model/states.js';
import { BackendCalls } from './backend-calls.js';
import type { TurnControl } from './control.js';
import type { Dependencies } from './dependencies.js';
import { FurtherTurns } from './further-turns.js';
import {
  type Effect,
  initialState,
  isPaused,
  next,
  type Progress,
  type TurnEvent,
  type TurnState,
} from './machine.js';
import { Questions } from './questions.js';
import { SteeringDelivery } from './steering.js';
import { TurnWriter } from './writer.js';

/** How long a backend has to wind down after its signal is aborted. */
const GRACE_PERIOD_MS = 10_000;
/** At a shutdown, a turn that no router could find again has this long to finish before it is told to stop. */
const LAST_CHANCE_MS = 1000;

export interface TurnListener {
  /** The task has asked, or wants a slot again. */
  changed(task: TaskRecord): void;
  /** The turn has written all that it will. With an error, its end could not be recorded. */
  ended(task: TaskRecord, error?: unknown): void;
}

function progressOf(task: TaskRecord): Progress {
  const { state } = task.status;
  if (state === 'TASK_STATE_WORKING') return 'interrupted';
  return state === 'TASK_STATE_SUBMITTED' && !hasHadTurn(task) ? 'notBegun' : 'waiting';
}

/** A turn that this process runs. It feeds events to the machine, and performs the effects that come back. */
export class LiveTurn implements TurnControl {
  readonly writer: TurnWriter;
  state: TurnState;
  /** Made on first use, which a quick backend may never come to. */
  private controller: AbortController | undefined;
  private readonly backend: BackendCalls;
  private readonly questions: Questions;
  private readonly steering: SteeringDelivery;
  private readonly unwatch: () => void;
  /** The task as of the newest message that this turn has been given. */
  private given: TaskRecord;
  private freeSlot: (() => void) | undefined;
  /** That of the deadline, and after a stop that of the grace period. */
  private timer: NodeJS.Timeout | undefined;
  private grace: Deferred<never> | undefined;
  private childLog: Logger | undefined;
  private hasEnded = false;

  constructor(
    readonly dependencies: Dependencies,
    readonly agent: Agent,
    task: TaskRecord,
    private readonly listener: TurnListener,
  ) {
    const { deadlineSeconds, recheckSeconds, onLimit } = agent;
    this.state = initialState({ found: progressOf(task), deadlineSeconds, recheckSeconds, onLimit });
    this.given = task;
    this.writer = new TurnWriter(dependencies, task);
    this.questions = new Questions(this);
    this.steering = new SteeringDelivery(this, task);
    this.backend = new BackendCalls(this, this.questions, this.steering);
    this.unwatch = dependencies.store.watch(task.id, (changed) => this.lookAt(changed));
  }

  start(): this {
    this.startClock(this.given);
    this.lookAt(this.given);
    this.sendResultOf(this.backend.load());
    return this;
  }

  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.state.stop ?? this.hasEnded) this.controller.abort(this.state.stop ?? 'cancel');
    }
    return this.controller.signal;
  }

  get log(): Logger {
    return (this.childLog ??= this.dependencies.log.child({
      taskId: this.writer.task.id,
      caller: this.writer.task.caller,
      agent: this.agent.name,
    }));
  }

  get hasSlot(): boolean {
    return this.freeSlot !== undefined;
  }

  /** It has a slot, and keeps it. */
  get isAtWork(): boolean {
    return this.hasSlot && !isPaused(this.state);
  }

  /** Gives the turn a slot, and its answer if one has come. Resolves when it gives the slot back. */
  occupy(task: TaskRecord): Promise<void> {
    const isWanted =
      task.attempt.number > this.given.attempt.number ||
      (!this.freeSlot && this.state.question.name !== 'open');
    if (!isWanted) return Promise.resolve();
    this.releaseSlot();
    return new Promise((resolve) => {
      this.freeSlot = resolve;
      this.send({ type: 'slotGiven' });
      this.takeAnswer(task);
    });
  }

  takeAnswer(task: TaskRecord): void {
    if (task.attempt.number <= this.given.attempt.number) return;
    this.given = task;
    this.send({ type: 'answered' });
  }

  /** With a `fault`, the task ends as that says, whatever its backend does. */
  stop(reason: StopReason, fault?: End): void {
    this.send({ type: 'stop', reason, fault });
  }

  fail(error: unknown): void {
    this.stop('cancel', failure(publicError(error, this.log)));
  }

  shutDown(): void {
    this.writer.stopRetrying();
    this.send({ type: 'routerStopping' });
  }

  send(event: TurnEvent): void {
    if (this.hasEnded) return;
    const [state, ...effects] = next(this.state, event);
    this.state = state;
    for (const effect of effects) this.perform(effect);
  }

  startClock(task: TaskRecord, now = Date.now()): void {
    this.backend.alive();
    const { deadlineSeconds, recheckSeconds, found } = this.state;
    const left = deadlineSeconds * 1000 - workedMs(task, now);
    // After a restart there is always time to read the evidence, however long the router was away.
    const least = found === 'interrupted' ? recheckSeconds * 1000 : 0;
    if (!this.timer) this.setTimer(Math.max(left, least), () => this.stop('deadline'));
  }

  asked(task: TaskRecord): void {
    if (this.state.stop) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.listener.changed(task);
  }

  withinGracePeriod<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, (this.grace ??= deferred()).promise]);
  }

  private perform(effect: Effect): void {
    const { backend, questions } = this;
    switch (effect.type) {
      case 'begin':
        return this.sendResultOf(backend.begin(effect.onFallback));
      case 'run':
        return this.sendResultOf(backend.run());
      case 'recover':
        return this.sendResultOf(backend.recover(effect));
      case 'cancel':
        return this.sendResultOf(backend.cancel(effect.progress));
      case 'park':
        return this.sendResultOf(new FurtherTurns(this, backend, this.steering).park(effect));
      case 'review':
        return this.sendResultOf(new FurtherTurns(this, backend, this.steering).review(effect.end));
      case 'abort':
        this.setTimer(GRACE_PERIOD_MS, () => {
          (this.grace ??= deferred()).reject(errors.finishHung());
          this.send({ type: 'gracePeriodOver' });
        });
        return this.controller?.abort(effect.reason);
      case 'shutDownSoon':
        return void setTimeout(() => this.stop('shutdown'), LAST_CHANCE_MS).unref();
      case 'conclude':
        return void this.conclude(effect.commands, effect.leaveFallback).catch((error: unknown) =>
          this.end(error),
        );
      case 'pause':
        return questions.pause();
      case 'show':
        return questions.show();
      case 'releaseSlot':
        this.releaseSlot();
        return backend.putMessageAside();
      case 'requestSlot':
        return this.listener.changed(this.writer.task);
      case 'deliverAnswer':
        backend.takeMessageBack();
        return questions.deliverAnswer(this.given, effect.wasPaused);
      case 'deliverWithdrawal':
        backend.takeMessageBack();
        return questions.deliverWithdrawal(effect.wasPaused);
    }
  }

  private sendResultOf(step: Promise<TurnEvent>): void {
    step.then(
      (event) => this.send(event),
      (error: unknown) => {
        // With no backend called yet, the task is simply taken up again once the store is back.
        const isToRetry = hasCode(error, 'STORE_UNAVAILABLE') && !this.backend.wasCalled;
        if (isToRetry || hasCode(error, 'STALE_TURN')) this.end(error);
        else this.send({ type: 'failed', error: publicError(error, this.log) });
      },
    );
  }

  private async conclude(given: Command[], leaveFallback: boolean): Promise<void> {
    const command = given.at(-1);
    // The `finish` hook comes after a `pause` or `resume` hook that still runs.
    const { steps } = this.questions;
    if (steps) {
      this.startClock(this.writer.task);
      await this.withinGracePeriod(steps).catch(() => undefined);
    }
    if (command?.type === 'end' && command.state === 'TASK_STATE_COMPLETED' && this.needsSeal) {
      const { isSealed } = await this.writer.write([{ type: 'seal' }]);
      if (!isSealed) {
        this.send({ type: 'steered', end: command });
        return;
      }
    }
    const commands = command?.type === 'end' ? await this.backend.finish(command) : given;
    const written = this.writer.write(commands, leaveFallback ? { fallback: false } : undefined);
    // The next turn's beginning can share this commit, unless it is to wait for the same limit.
    if (command?.type !== 'park') this.releaseSlot();
    await written;
    this.end();
  }

  /**
   * No work may follow the `finish` hook, so steering is shut out first. Without that hook the end's own commit does it:
   * a message that is just ahead of it leaves the task WORKING, for the dispatcher to take up again.
   */
  private get needsSeal(): boolean {
    return this.steering.isWaiting || this.dependencies.hooks.task.finish.taps.length > 0;
  }

  private end(error?: unknown): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    clearTimeout(this.timer);
    this.writer.close();
    // Whatever the backend has left waiting, such as an open question, ends with the turn.
    this.controller?.abort('cancel');
    this.backend.takeMessageBack();
    this.unwatch();
    this.releaseSlot();
    this.listener.ended(this.writer.task, error);
  }

  private releaseSlot(): void {
    this.freeSlot?.();
    this.freeSlot = undefined;
  }

  private setTimer(ms: number, run: () => void): void {
    clearTimeout(this.timer);
    if (!this.hasEnded) this.timer = setTimeout(run, ms);
  }

  /** A cancel request or steering is an entry in the task's log, whichever process took it. So is an end that another has written. */
  private lookAt(task: TaskRecord | undefined): void {
    if (task) {
      if (task.cancelRequested || (isTerminal(task.status.state) && this.state.phase.name !== 'concluding'))
        this.stop('cancel');
      return this.steering.changed(task);
    }
    this.writer
      .retry(() => this.dependencies.store.task(this.writer.task.id))
      .then(
        (found) => (found ? this.lookAt(found) : this.stop('cancel')),
        (err: unknown) => this.log.warn({ err }, 'could not look for a cancel request or a message'),
      );
  }
}
