import { randomUUID } from 'node:crypto';
import { assume, type Evidence, type Prompts } from './check.js';
import type { Server } from './server.js';
import { watch } from './waiting.js';
import type { Binding, CallOptions, Client, Reply } from './wire/client.js';
import { demandError, type ErrorName, isError, type Refusable } from './wire/errors.js';
import { at, type JsonObject, textAt } from './wire/json.js';
import { isSettled, isTerminal, stateOf } from './wire/states.js';
import type { Stream } from './wire/stream.js';

export const SHARED_TURNS = 2;

export const newId = (): string => `conform-${randomUUID()}`;

/** A task, and the reply that showed it. */
export interface Sample extends Evidence {
  id: string;
  contextId: string;
  task: unknown;
}

export function sampleOf(task: unknown, { exchange }: Evidence): Sample {
  const id = textAt(task, 'id');
  assume(id, 'the agent made no task of the prompt');
  return { exchange, task, id, contextId: textAt(task, 'contextId') };
}

/** One binding of the server. Its checks share two tasks, since each task costs a turn of a model. */
export class Session {
  readonly binding: Binding;
  private firstReply: Promise<Reply> | undefined;
  private secondStream: Promise<Stream> | undefined;
  private secondTask: Promise<Sample> | undefined;
  private readonly streams: Stream[] = [];
  private readonly openTasks: { id: string; options?: CallOptions }[] = [];

  constructor(
    readonly server: Server,
    readonly client: Client,
  ) {
    this.binding = client.binding;
  }

  /** A new message that holds this prompt. */
  message(prompt: keyof Prompts = 'complete', fields: JsonObject = {}): JsonObject {
    return {
      messageId: newId(),
      role: 'ROLE_USER',
      parts: [{ text: this.server.prompts[prompt] }],
      ...fields,
    };
  }

  async call(operation: string, params: JsonObject, options?: CallOptions): Promise<Reply> {
    const reply = await this.client.call(operation, params, options);
    const task = at(reply.result, 'task');
    if (task && !isTerminal(stateOf(task))) this.cancelLater(textAt(task, 'id'), options);
    return reply;
  }

  send(message: JsonObject, configuration?: JsonObject, options?: CallOptions): Promise<Reply> {
    return this.call('SendMessage', { message, configuration }, options);
  }

  /** Opens a stream and reads its first event. */
  async stream(operation: string, params: JsonObject, options?: CallOptions): Promise<Stream> {
    const stream = await this.client.stream(operation, params, options);
    this.streams.push(stream);
    await stream.advance();
    if (operation === 'SendStreamingMessage') this.cancelLater(textAt(stream.events[0], 'task.id'), options);
    return stream;
  }

  /** Starts a task without waiting for it. */
  async start(prompt: keyof Prompts, fields?: JsonObject): Promise<Sample> {
    const reply = await this.send(this.message(prompt, fields), { returnImmediately: true });
    return sampleOf(at(reply.result, 'task'), reply);
  }

  /** Polls a task until its state is as wanted, or the time is up. */
  watchTask(id: string, isWanted: (state: string) => boolean = isSettled): Promise<Reply> {
    const isDone = ({ result, error }: Reply): boolean => error !== undefined || isWanted(stateOf(result));
    return watch(() => this.call('GetTask', { id }), isDone, this.server.timeoutMs);
  }

  /** A task of the long prompt that is at work. */
  async running(fields?: JsonObject): Promise<Sample> {
    const { id } = await this.start('long', fields);
    const reply = await this.watchTask(id, (state) => state !== 'TASK_STATE_SUBMITTED');
    const state = stateOf(reply.result);
    assume(state === 'TASK_STATE_WORKING', `the long prompt left its task in ${state || 'no state'}`);
    return sampleOf(reply.result, reply);
  }

  /** The reply to the first shared send, which blocks and names no context. */
  sent(): Promise<Reply> {
    return (this.firstReply ??= this.send(this.message()));
  }

  /** The task of that reply. */
  async first(): Promise<Sample> {
    const reply = await this.sent();
    return sampleOf(at(reply.result, 'task'), reply);
  }

  /** The first task, once it has ended. */
  async finished(): Promise<Sample> {
    const reply = await this.watchTask((await this.first()).id);
    assume(isTerminal(stateOf(reply.result)), 'GetTask did not show an end of the task');
    return sampleOf(reply.result, reply);
  }

  /** The second shared send, as a stream in the context of the first, read to its end. */
  streamed(): Promise<Stream> {
    this.assumeCapability('streaming');
    return (this.secondStream ??= this.nextMessage()
      .then((message) => this.stream('SendStreamingMessage', { message }))
      .then((stream) => stream.drain()));
  }

  /** The two shared tasks, both ended and in one context, older first. */
  async pair(): Promise<[Sample, Sample]> {
    const older = await this.finished();
    const newer = await (this.secondTask ??= this.makeSecond());
    assume(
      newer.id !== older.id && newer.contextId === older.contextId,
      'one context did not take two tasks',
    );
    return [older, newer];
  }

  assumeCapability(name: string): void {
    assume(this.server.can(name), `the card does not declare ${name}`);
  }

  isError(reply: Refusable, name: ErrorName): boolean {
    return isError(this.binding, reply, name);
  }

  demandError(reply: Refusable, name: ErrorName, occasion: string): void {
    demandError(this.binding, reply, name, occasion);
  }

  cancelLater(id: string, options?: CallOptions): void {
    if (id) this.openTasks.push({ id, options });
  }

  /** Leaves no stream open and no agent at work after a check. */
  async tidy(): Promise<void> {
    for (const stream of this.streams.splice(0)) stream.close();
    for (const { id, options } of this.openTasks.splice(0)) {
      await this.client.call('CancelTask', { id }, { token: options?.token }).catch(() => undefined);
    }
  }

  /** Keeps `tidy` from canceling the tasks so far. */
  forget(): void {
    this.openTasks.length = 0;
  }

  private async nextMessage(): Promise<JsonObject> {
    const contextId = textAt((await this.sent()).result, 'task.contextId') || undefined;
    return this.message('complete', { contextId });
  }

  private async makeSecond(): Promise<Sample> {
    const seen = this.server.can('streaming')
      ? await this.streamed()
      : await this.send(await this.nextMessage());
    const { id } = sampleOf(at('events' in seen ? seen.events[0] : seen.result, 'task'), seen);
    const reply = await this.watchTask(id);
    return sampleOf(reply.result, reply);
  }
}
