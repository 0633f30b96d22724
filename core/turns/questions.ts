import { randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { errors } from '../api/errors.js';
import type { AskOptions, Turn } from '../api/turn.js';
import type { TaskRecord } from '../log/records.js';
import type { Question } from '../model/context.js';
import { type Deferred, deferred } from '../model/deferred.js';
import { copyOf } from '../model/json.js';
import { partsOf } from '../model/parts.js';
import { parser } from '../model/validation.js';
import { Content, type Message, type Part } from '../model/wire.js';
import { readAttempt } from './attempt.js';
import type { TurnControl } from './control.js';
import { asStored } from './output.js';

const parseContent = parser(Content, errors.invalidAgentResponse);

interface Asking extends AskOptions {
  turn: Turn;
  question: Question;
  /** The attempt in which it was asked. A later one is its answer. */
  attempt: number;
  answer: Deferred<Message>;
}

/** Performs the effects of a turn's questions, which are shown to the caller one at a time. */
export class Questions {
  /** Resolves once the effects so far have been performed. */
  steps: Promise<void> | undefined;
  /** The newest answer is that of the `ask` hook. */
  isAnsweredByPlugin = false;
  /** The newest answer that the backend has had, if it was private. The store no longer has it. */
  privateAnswer: Message | undefined;
  private oneAtATime: LimitFunction | undefined;
  private current: Asking | undefined;

  constructor(private readonly control: TurnControl) {}

  async ask(turn: Turn, content: Content, options: AskOptions = {}): Promise<Message> {
    const parts = partsOf(parseContent(asStored(content).copy));
    const saved = asStored(options.saved).copy;
    const expiresAt = options.expiresAt?.toISOString();
    const question = { id: randomUUID(), parts, saved, expiresAt, isPrivate: options.private };
    this.oneAtATime ??= pLimit(1);
    return this.oneAtATime(async () => {
      const answer = await this.askPlugins(turn, parts);
      this.isAnsweredByPlugin = answer !== undefined;
      if (answer) return answer;
      const attempt = this.control.writer.task.attempt.number;
      return this.waitForAnswer({ ...options, turn, question, attempt, answer: deferred() });
    });
  }

  pause(): void {
    this.step(async (asking) => {
      await this.runHook('pause', asking);
      this.control.send({ type: 'paused' });
    });
  }

  show(): void {
    this.step((asking) => this.commit(asking));
  }

  deliverAnswer(answered: TaskRecord, wasPaused: boolean): void {
    this.step(async (asking) => {
      const { control } = this;
      if (wasPaused) await this.runHook('resume', asking);
      // A private answer is erased by the commit that begins it.
      const { message } = await control.writer.retry(() => readAttempt(control.dependencies.store, answered));
      if (control.state.stop) return;
      this.privateAnswer = answered.attempt.isPrivate ? message : undefined;
      const working = await control.writer.write([{ type: 'begin' }]);
      // The turn is stopped in a moment, and no answer must slip through before that.
      if (working.cancelRequested) return;
      control.startClock(working);
      control.send({ type: 'resumed' });
      asking.answer.resolve(message);
    });
  }

  deliverWithdrawal(wasPaused: boolean): void {
    this.step(async (asking) => {
      const { control } = this;
      const { task } = control.writer;
      if (wasPaused) await this.runHook('resume', asking);
      // The wait for the workspace was no work.
      control.startClock(task, Date.parse(task.status.timestamp));
      control.send({ type: 'resumed' });
      asking.answer.reject(asking.signal?.reason);
    });
  }

  private async askPlugins(turn: Turn, parts: Part[]): Promise<Message | undefined> {
    const { control } = this;
    const { ask } = control.dependencies.hooks.task;
    const answer = await control.writer
      .retry(() => ask.promise({ turn, parts: copyOf(parts) }))
      .catch((error: unknown) => control.fail(error));
    control.signal.throwIfAborted();
    if (!answer) return undefined;
    const { taskId, contextId } = turn;
    const metadata = { sender: 'plugin', by: answer.by };
    return {
      messageId: randomUUID(),
      role: 'ROLE_USER',
      parts: partsOf(answer.content),
      taskId,
      contextId,
      metadata,
    };
  }

  private async waitForAnswer(asking: Asking): Promise<Message> {
    const { control } = this;
    control.signal.throwIfAborted();
    asking.signal?.throwIfAborted();
    this.current = asking;
    control.send({ type: 'asked', worksOn: asking.idle !== undefined });
    if (control.state.question.name !== 'showing') throw errors.staleTurn();

    const onStop = (): void => asking.answer.reject(control.signal.reason);
    const onWithdraw = (): void => this.step(() => this.withdraw(asking));
    control.signal.addEventListener('abort', onStop);
    asking.signal?.addEventListener('abort', onWithdraw);
    try {
      return await asking.answer.promise;
    } finally {
      control.signal.removeEventListener('abort', onStop);
      asking.signal?.removeEventListener('abort', onWithdraw);
    }
  }

  private async commit(asking: Asking): Promise<void> {
    const { control } = this;
    const { question, state = 'TASK_STATE_INPUT_REQUIRED', signal, idle } = asking;
    if (signal?.aborted) return;
    const task = await control.writer.write([{ type: 'ask', state, question }]);
    if (task.question?.id === question.id) control.asked(task);
    control.send({ type: 'shown' });
    const onIdle = (): void => {
      if (this.current === asking) control.send({ type: 'idle' });
    };
    idle?.then(onIdle, onIdle);
  }

  private async withdraw({ question, attempt }: Asking): Promise<void> {
    const { writer, dependencies, agent } = this.control;
    const task = await writer.write([{ type: 'withdraw', questionId: question.id }]);
    // An answer that was on disk first wins, and is delivered as usual.
    if (task.attempt.number !== attempt) return;
    const sharesWorkspace = dependencies.workspaces.sharedBy(agent, task.agent) !== undefined;
    this.control.send({ type: 'withdrawn', sharesWorkspace });
  }

  private runHook(name: 'pause' | 'resume', { turn }: Asking): Promise<void> {
    const { writer, dependencies } = this.control;
    return writer.retry(() => dependencies.hooks.task[name].promise(turn));
  }

  /** None begins after a stop: a question outlasts a shutdown, whatever the backend does as it winds down. */
  private step(work: (asking: Asking) => Promise<void>): void {
    const { control, current } = this;
    this.steps = Promise.resolve(this.steps)
      .then(() => (current && !control.state.stop ? work(current) : undefined))
      .catch((error: unknown) => control.fail(error));
  }
}
