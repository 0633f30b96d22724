import type { Logger } from 'pino';
import type { StopReason } from '../backend.js';
import type { Agent } from '../config.js';
import { type Deferred, deferred } from '../deferred.js';
import { errors, publicError } from '../errors.js';
import type { TaskRecord } from '../log/records.js';
import { type Command, workedMs } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import type { Services } from '../services.js';
import { announce } from './announce.js';
import { Brake } from './brake.js';
import { conclude, failure, type Result } from './conclusion.js';
import { type QuestionEvents, Questions } from './questions.js';
import { TurnWriter } from './turn-writer.js';
import { Work } from './work.js';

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
      pause: () => this.work.callHook('pause'),
      resume: () => this.work.callHook('resume'),
      asked: (asking) => {
        this.brake.setDeadline(undefined);
        this.freeSlot();
        announce(services, asking);
        events.asked(asking);
      },
      withdrawn: (working) => {
        this.startClock(working);
        events.withdrawn(working);
      },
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
    if (task.attempt.number > this.attempt) {
      this.attempt = task.attempt.number;
      this.resume(task).catch((error: unknown) => {
        this.brake.fail(publicError(error, this.log));
      });
    } else if (this.slot || this.questions.waiting) {
      return;
    }
    this.freeSlot();
    this.slot = deferred();
    await Promise.race([this.slot.promise, this.ended]);
  }

  stop(reason: StopReason): void {
    if (reason === 'shutdown') this.writer.stopRetrying();
    this.brake.stop(reason);
  }

  private async resume(task: TaskRecord): Promise<void> {
    const { message } = await this.writer.patiently(() => this.services.taskLog.attemptOf(task));
    await this.work.callHook('resume');
    const working = await this.writer.write([{ type: 'begin' }]);
    // The watcher aborts the turn in a moment; an approval must not slip through before that.
    if (working.cancelRequested) return;
    this.startClock(working);
    this.questions.deliver(message);
  }

  private freeSlot(): void {
    this.slot?.resolve();
    this.slot = undefined;
  }

  /** After a restart there is always time to read the evidence, however long the router was away. */
  private startClock(task: TaskRecord): void {
    const left = this.agent.deadlineSeconds * 1000 - workedMs(task, new Date().toISOString());
    this.brake.setDeadline(Math.max(left, this.restarted ? this.agent.recheckSeconds * 1000 : 0));
  }

  private async live(task: TaskRecord): Promise<void> {
    const unwatch = this.watchForCancel(task);
    if (task.cancelRequested) this.brake.stop('cancel');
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
    if (this.brake.fault) return failure(this.brake.fault);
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
    const task = await written;
    if (isTerminal(task.status.state)) announce(this.services, task);
  }
}
