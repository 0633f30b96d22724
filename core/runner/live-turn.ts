import { once } from 'node:events';
import type { Logger } from 'pino';
import type { Agent } from '../config.js';
import { type Deferred, deferred } from '../deferred.js';
import { errors, publicError } from '../errors.js';
import type { TaskRecord } from '../log/records.js';
import { type Command, workedMs } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import type { Services } from '../services.js';
import { Brake } from './brake.js';
import { conclude, faulted, type Result } from './conclusion.js';
import { type QuestionEvents, Questions } from './questions.js';
import { TurnWriter } from './turn-writer.js';
import { Work } from './work.js';

/** At a shutdown, a turn that no router could find again has this long to finish before it is told to stop. */
const LAST_CHANCE_MS = 1000;

/** A turn that this process runs: its slot, its deadline, what stops it, and the record of its end. */
export class LiveTurn {
  /** Resolves once the turn has written all that it will: with the error, if its end could not be recorded. */
  readonly ended: Promise<unknown>;
  private readonly log: Logger;
  private readonly brake = new Brake();
  private readonly writer: TurnWriter;
  private readonly questions: Questions;
  private readonly work: Work;
  private readonly restarted: boolean;
  private slot: Deferred<void> | undefined;
  /** Called when the turn is given a slot. */
  private onSlot: (() => void) | undefined;
  /** Set while the turn gives way to others. It resolves when the `pause` hook has run. */
  private paused: Promise<void> | undefined;
  /** An answer is on its way to the backend. */
  private isResuming = false;
  /** The newest attempt that the backend has been given. */
  private attempt: number;

  constructor(
    private readonly services: Services,
    private readonly agent: Agent,
    task: TaskRecord,
    events: QuestionEvents,
  ) {
    this.log = services.log.child({ taskId: task.id, agent: agent.name });
    this.restarted = task.status.state === 'TASK_STATE_WORKING';
    this.attempt = task.attempt.number;
    this.writer = new TurnWriter(services, task);
    this.questions = new Questions(this.writer, this.brake, {
      pause: () => this.pause(),
      giveWay: () => this.giveWay(),
      fallIdle: () => {
        if (!this.isResuming) void this.pause().then(() => this.giveWay());
      },
      goOn: async () => {
        const { task: working } = this.writer;
        await this.goOn();
        // The wait for the workspace is no work.
        this.startClock(working, working.status.timestamp);
      },
      asked: (asking) => {
        this.brake.setDeadline(undefined);
        events.asked(asking);
        this.reject();
      },
      withdrawn: (working) => events.withdrawn(working),
    });
    const { log, brake, writer, questions } = this;
    this.work = new Work({ services, agent, log, brake, writer, questions });
    this.ended = this.live(task).catch((error: unknown) => error);
  }

  get hasSlot(): boolean {
    return this.slot !== undefined;
  }

  /** Gives the turn a slot, and its answer if one has come. Resolves when the turn ends or asks. */
  async occupy(task: TaskRecord): Promise<void> {
    if (this.paused) await this.paused;
    const isAnswered = task.attempt.number > this.attempt;
    if (!isAnswered && (this.slot || this.questions.waiting)) return;
    this.freeSlot();
    const slot = (this.slot = deferred());
    this.onSlot?.();
    if (isAnswered) this.takeAnswer(task);
    await Promise.race([slot.promise, this.ended]);
  }

  /** A turn that has asked in passing, and works on, has a slot already. Returns whether it takes the answer in that. */
  takeAnswerAtWork(task: TaskRecord): boolean {
    if (!this.slot || this.paused) return false;
    if (task.attempt.number > this.attempt) this.takeAnswer(task);
    return true;
  }

  cancel(): void {
    this.brake.stop('cancel');
  }

  /** Stops the turn if its caller has been removed. */
  reject(): void {
    const reason = this.services.revocation(this.writer.task);
    if (reason) this.brake.fail(reason);
  }

  shutDown(): void {
    this.writer.stopRetrying();
    const stop = (): void => this.brake.stop('shutdown');
    if (this.work.isRecoverable || this.questions.waiting) stop();
    else setTimeout(stop, LAST_CHANCE_MS).unref();
  }

  private takeAnswer(task: TaskRecord): void {
    this.attempt = task.attempt.number;
    this.isResuming = true;
    this.resume(task).catch((error: unknown) => this.brake.fail(publicError(error, this.log)));
  }

  private pause(): Promise<void> {
    return (this.paused ??= this.work.callHook('pause'));
  }

  private giveWay(): void {
    this.freeSlot();
    this.work.putMessageAside();
  }

  private async goOn(): Promise<void> {
    if (!this.paused) return;
    await this.paused;
    const { agent, brake, writer, services } = this;
    if (!this.slot && !brake.reason && services.workspaces.sharedBy(agent, writer.task.agent) !== undefined) {
      const slotted = new Promise<void>((resolve) => (this.onSlot = resolve));
      await Promise.race([slotted, once(brake.signal, 'abort'), this.ended]);
      if (!this.hasSlot) return;
    }
    this.paused = undefined;
    this.work.takeMessageBack();
    await this.work.callHook('resume');
  }

  private async resume(task: TaskRecord): Promise<void> {
    const { message } = await this.writer.patiently(() => this.services.taskLog.attemptOf(task));
    await this.goOn();
    const working = await this.writer.write([{ type: 'begin' }]);
    // The watcher aborts the turn in a moment; an approval must not slip through before that.
    if (working.cancelRequested) return;
    this.startClock(working);
    this.questions.deliver(message);
    this.isResuming = false;
  }

  private freeSlot(): void {
    this.slot?.resolve();
    this.slot = undefined;
  }

  /** After a restart there is always time to read the evidence, however long the router was away. */
  private startClock(task: TaskRecord, now = new Date().toISOString()): void {
    const left = this.agent.deadlineSeconds * 1000 - workedMs(task, now);
    this.brake.setDeadline(Math.max(left, this.restarted ? this.agent.recheckSeconds * 1000 : 0));
  }

  private async live(task: TaskRecord): Promise<void> {
    const unwatch = this.watchForCancel(task);
    if (task.cancelRequested) this.cancel();
    else if (!this.restarted) this.reject();
    this.startClock(task);
    try {
      const abandoned = this.brake.expired.then((): Result => ({
        kind: 'failed',
        error: errors.stopUnconfirmed(),
      }));
      const result = await Promise.race([this.work.perform(), abandoned]);
      await this.record(this.endingFor(result));
    } finally {
      this.brake.release();
      this.writer.close();
      this.work.takeMessageBack();
      unwatch();
    }
  }

  /** A cancel request is an entry in the task's log, whichever process took it. */
  private watchForCancel({ id }: TaskRecord): () => void {
    const { store } = this.services;
    const look = (task: TaskRecord | undefined): void => {
      if (!task || task.cancelRequested || isTerminal(task.status.state)) this.brake.stop('cancel');
    };
    const warn = (err: unknown): void => {
      this.log.warn({ err }, 'could not look for a cancel request');
    };
    return store.watch(id, (task) => {
      if (task) look(task);
      else this.writer.patiently(() => store.task(id)).then(look, warn);
    });
  }

  private endingFor(result: Result): Command | undefined {
    if (this.brake.fault) return faulted(this.brake.fault, result);
    if (result.kind === 'failed' && result.error.cause !== undefined)
      this.log.error({ err: result.error }, 'turn failed');
    return conclude(result, {
      stop: this.brake.reason,
      restarted: this.restarted,
      waiting: this.questions.waiting,
      deadlineSeconds: this.agent.deadlineSeconds,
    });
  }

  private async record(ending: Command | undefined): Promise<void> {
    const commands = ending?.type === 'end' ? await this.work.finish(ending) : ending ? [ending] : [];
    const written = this.writer.write(commands);
    // The next turn's beginning can share this commit.
    this.freeSlot();
    await written;
  }
}
