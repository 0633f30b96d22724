import type { Logger } from 'pino';
import type { AskOptions, Content, Saved, Turn } from '../backend.js';
import type { Baggage, Question, Sender } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import type { Attempt } from '../log/task-log.js';
import { copyOf } from '../model/json.js';
import type { Message, Metadata } from '../model/wire.js';
import type { Brake } from './brake.js';
import type { HeldMessage } from './held-message.js';
import { asStored } from './output.js';
import type { Questions } from './questions.js';
import type { TurnWriter } from './turn-writer.js';

/** The parts of a live turn that its backend works through. */
export interface TurnParts {
  readonly brake: Brake;
  readonly writer: TurnWriter;
  readonly questions: Questions;
  readonly log: Logger;
}

export type HeldAttempt = Omit<Attempt, 'message'> & { message: HeldMessage };

/** What a backend is given. */
export class BackendTurn implements Turn {
  readonly caller: string;
  readonly agent: string;
  readonly contextId: string;
  readonly taskId: string;
  readonly attempt: number;
  readonly question: Question | undefined;
  readonly #parts: TurnParts;
  readonly #message: HeldMessage;
  readonly #backend: string;

  constructor(
    parts: TurnParts,
    backend: string,
    attempt: HeldAttempt,
    readonly settings: Metadata,
    readonly saved: Saved,
  ) {
    ({
      caller: this.caller,
      agent: this.agent,
      contextId: this.contextId,
      id: this.taskId,
    } = parts.writer.task);
    ({ message: this.#message, number: this.attempt, question: this.question } = attempt);
    this.#parts = parts;
    this.#backend = backend;
    Object.defineProperties(this, OWN_GETTERS);
  }

  get message(): Message {
    return this.#message.get();
  }

  get baggage(): Baggage {
    return copyOf(this.#parts.writer.task.attempt.baggage ?? {});
  }

  get sender(): Sender {
    return this.#parts.writer.task.attempt.sender ?? 'caller';
  }

  get signal(): AbortSignal {
    return this.#parts.brake.signal;
  }

  get log(): Logger {
    return this.#parts.log;
  }

  readonly ask = (content: Content, options?: AskOptions): Promise<Message> =>
    this.#parts.questions.ask(content, options);

  readonly save = async (values: Saved): Promise<void> => {
    const { task, context } = asStored(values).copy as Saved;
    const commands: Command[] = 'task' in values ? [{ type: 'save', saved: task }] : [];
    await this.#parts.writer.write(
      commands,
      'context' in values ? { saved: context, savedBy: this.#backend } : undefined,
    );
    Object.assign(
      this.saved,
      'task' in values && { task: copyOf(task) },
      'context' in values && { context: copyOf(context) },
    );
  };
}

/** A backend that wraps another may spread its turn, which takes own members only. */
const OWN_GETTERS: PropertyDescriptorMap = Object.fromEntries(
  ['message', 'baggage', 'sender', 'signal', 'log'].map((name) => [
    name,
    { ...Object.getOwnPropertyDescriptor(BackendTurn.prototype, name), enumerable: true },
  ]),
);
