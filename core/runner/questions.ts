import { randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { type AskOptions, Content, partsOf } from '../backend.js';
import { type Deferred, deferred } from '../deferred.js';
import { errors } from '../errors.js';
import type { Question, TaskRecord } from '../log/records.js';
import { parser } from '../model/validation.js';
import type { Message } from '../model/wire.js';
import { asStored } from './output.js';
import type { TurnWriter } from './turn-writer.js';

const parseContent = parser(Content, errors.invalidAgentResponse);

/** How a turn that asks lets others work meanwhile. */
export interface Waiting {
  /** The backend has stopped working. */
  pause(): Promise<void>;
  /** After `pause`, once the question is on disk. */
  giveWay(): void;
  /** Both of these, for a backend that has worked on since it asked. */
  fallIdle(): void;
  /** Resolves once the backend may work again. */
  goOn(): Promise<void>;
}

export interface QuestionEvents {
  /** A question is on disk. */
  asked(task: TaskRecord): void;
  /** The turn goes on without an answer. */
  withdrawn(task: TaskRecord): void;
}

/** The questions of one live turn, shown to the caller one at a time. */
export class Questions {
  private oneAtATime: LimitFunction | undefined;
  private answer: Deferred<Message> | undefined;

  constructor(
    private readonly writer: TurnWriter,
    private readonly brake: { readonly signal: AbortSignal },
    private readonly events: QuestionEvents & Waiting,
  ) {}

  get waiting(): boolean {
    return this.answer !== undefined;
  }

  async ask(content: Content, options: AskOptions = {}): Promise<Message> {
    const parts = partsOf(parseContent(asStored(content).copy));
    const question = {
      id: randomUUID(),
      parts,
      saved: asStored(options.saved).copy,
      expiresAt: options.expiresAt?.toISOString(),
    };
    this.oneAtATime ??= pLimit(1);
    return this.oneAtATime(() => this.show(question, options));
  }

  deliver(message: Message): void {
    this.answer?.resolve(message);
    this.answer = undefined;
  }

  private async show(
    question: Question,
    { state = 'TASK_STATE_INPUT_REQUIRED', signal, idle }: AskOptions,
  ): Promise<Message> {
    this.brake.signal.throwIfAborted();
    signal?.throwIfAborted();
    if (!idle) {
      await this.events.pause();
      if (this.brake.signal.aborted || signal?.aborted) await this.events.goOn();
      this.brake.signal.throwIfAborted();
      signal?.throwIfAborted();
    }
    const answer = deferred<Message>();
    const onStop = (): void => {
      answer.reject(this.brake.signal.reason);
    };
    const asker = this.writer.task.attempt.number;
    const withdraw = async (): Promise<void> => {
      // A question outlasts a shutdown, whatever the backend does as it winds down.
      if (this.brake.signal.aborted) return;
      const task = await this.writer.write([{ type: 'withdraw', questionId: question.id }]);
      // An answer that was on disk first wins, and is delivered as usual.
      if (task.attempt.number !== asker) return;
      this.answer = undefined;
      this.events.withdrawn(task);
      await this.events.goOn();
      answer.reject(signal?.reason);
    };
    const onWithdraw = (): void => void withdraw().catch(answer.reject);
    const onIdle = (): void => {
      if (this.answer === answer && !this.brake.signal.aborted) this.events.fallIdle();
    };

    this.answer = answer;
    this.brake.signal.addEventListener('abort', onStop);
    signal?.addEventListener('abort', onWithdraw);
    try {
      const task = await this.writer.write([{ type: 'ask', state, question }]);
      if (task.question?.id === question.id) this.events.asked(task);
      if (idle) idle.then(onIdle, onIdle);
      else this.events.giveWay();
      return await answer.promise;
    } finally {
      this.brake.signal.removeEventListener('abort', onStop);
      signal?.removeEventListener('abort', onWithdraw);
    }
  }
}
