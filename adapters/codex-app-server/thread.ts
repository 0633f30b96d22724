import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Deferred, deferred, type RouterError } from '../../core/index.js';
import type { Connection } from './connection.js';
import { endCommands, processClock } from './leftovers.js';
import type { FileChange, Notification, ServerRequest } from './protocol.js';

const STARTING_MS = 100;
const SUB_AGENT_START_MS = 10_000;

/** Takes the requests that Codex makes in a thread and in those of its sub-agents. */
export interface RequestListener {
  request(request: ServerRequest, changes: FileChange[] | undefined): void;
  resolved(requestId: ServerRequest['id']): void;
}

export const NOT_TAKEN = { error: { code: -32601, message: 'Nobody is there to take this request.' } };

/** What a loaded Codex thread is doing, as its notifications tell, and the means to stop it. */
export class Thread {
  /** The threads of its sub-agents. Interrupting a thread does not stop them. */
  readonly children = new Set<Thread>();
  parent: Thread | undefined;
  turnBeganAt = Date.now();
  private readonly emitter = new EventEmitter().on('error', () => undefined);
  private active: { turnId?: string; ended: Deferred<void> } | undefined;
  /** The items of commands that are running. */
  private readonly commands = new Set<string>();
  /** Commands that earlier turns left running, such as a development server. */
  private spared = new Set<string>();
  private turnBegan = processClock();
  /** The changes of edits that are under way, which a request for approval names by item only. */
  private readonly edits = new Map<string, FileChange[]>();
  private listener: RequestListener | undefined;
  /** Requests that wait until the turn that is expected is being followed. */
  private held: Parameters<RequestListener['request']>[] | undefined;
  private interrupted = false;

  constructor(
    readonly id: string,
    private readonly connection: Connection,
  ) {}

  private get root(): Thread {
    return this.parent?.root ?? this;
  }

  notified(notification: Notification): void {
    const { method, params } = notification;
    if (method === 'turn/started') {
      this.began(params.turn.id);
    } else if (method === 'turn/completed') {
      this.ended();
    } else if (method === 'serverRequest/resolved') {
      this.root.listener?.resolved(params.requestId);
    } else if (method === 'item/started' && params.item.type === 'fileChange') {
      this.edits.set(params.item.id, params.item.changes);
    } else if (method === 'item/started' && params.item.type === 'commandExecution') {
      this.commands.add(params.item.id);
    } else if (method === 'item/completed') {
      this.commands.delete(params.item.id);
      this.edits.delete(params.item.id);
    }
    this.emitter.emit('notification', notification);
  }

  /** Codex tells of a sub-agent before that has a turn, and the parent's turn may end in between. */
  starting(): void {
    const expected = (this.active = { ended: deferred() });
    setTimeout(() => this.active === expected && this.ended(), SUB_AGENT_START_MS).unref();
  }

  began(turnId: string): void {
    this.active = { turnId, ended: this.active?.ended ?? deferred() };
    if (this.interrupted) this.interrupt();
  }

  ended(): void {
    this.active?.ended.resolve();
    this.active = undefined;
    this.edits.clear();
  }

  asked(request: ServerRequest, changes = this.edits.get(request.params.itemId ?? '')): void {
    const { listener, held } = this.root;
    if (listener) listener.request(request, changes);
    else if (held) held.push([request, changes]);
    else this.connection.send({ id: request.id, ...NOT_TAKEN });
  }

  /** With no listener, requests are refused. */
  listen(listener: RequestListener | undefined): void {
    const { held = [] } = this;
    this.listener = listener;
    this.held = undefined;
    for (const [request, changes] of held) this.asked(request, changes);
  }

  /** The process is gone. */
  lost(error: RouterError): void {
    this.active?.ended.reject(error);
    this.emitter.emit('error', error);
  }

  /** Its notifications from now on, until the iterator is ended. It throws if the process goes. */
  notifications(): AsyncIterableIterator<[Notification]> {
    return on(this.emitter, 'notification') as AsyncIterableIterator<[Notification]>;
  }

  /** A `turn/start` before this would steer the active turn in place of starting its own. */
  async idle(): Promise<void> {
    await this.active?.ended.promise;
  }

  /** It or one of its sub-agents has an active turn. */
  get isAtWork(): boolean {
    return this.active !== undefined || [...this.children].some((child) => child.isAtWork);
  }

  async allIdle(): Promise<void> {
    while (this.isAtWork)
      await Promise.all([this.idle(), ...[...this.children].map((child) => child.allIdle())]);
  }

  /** A turn begins, or has begun, at this time of the process clock. */
  expectTurn(began: number): void {
    this.interrupted = false;
    this.turnBegan = began;
    this.turnBeganAt = Date.now() - (processClock() - began) * 10 - 10;
    this.listener = undefined;
    this.held = [];
    this.spared = new Set(this.commands);
    for (const child of this.children) child.expectTurn(began);
  }

  /** Codex refuses to interrupt a turn before `turn/started`, so the wish is kept until then. */
  interrupt(): void {
    this.interrupted = true;
    const turnId = this.active?.turnId;
    // It fails only if the turn has just ended, or the process has.
    if (turnId)
      this.connection.request('turn/interrupt', { threadId: this.id, turnId }).catch(() => undefined);
    for (const child of this.children) child.interrupt();
  }

  /** Resolves once the turn, its sub-agents and their commands have stopped. An interrupt leaves commands running. */
  async halt(): Promise<void> {
    this.interrupt();
    await this.idle();
    await Promise.all([this.endCommands(), ...[...this.children].map((child) => child.halt())]);
  }

  private async endCommands(): Promise<void> {
    const threadId = this.id;
    await endCommands(this.connection.codex.tag, threadId, this.turnBegan);
    const { data } = await this.connection.request('thread/backgroundTerminals/list', { threadId });
    for (const { processId } of data.filter(({ itemId }) => !this.spared.has(itemId))) {
      await this.connection.request('thread/backgroundTerminals/terminate', { threadId, processId });
    }
    // A command that was just being started shows its thread only now.
    await sleep(STARTING_MS);
    await endCommands(this.connection.codex.tag, threadId, this.turnBegan);
  }
}
