import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Deferred, deferred, type RouterError } from '../../core/index.js';
import type { Connection } from './connection.js';
import { endCommands, processClock } from './leftovers.js';
import type { Notification } from './protocol.js';

const STARTING_MS = 100;

/** What a loaded Codex thread is doing, as its notifications tell, and the means to stop it. */
export class Thread {
  /** The threads of its sub-agents. Interrupting a thread does not stop them. */
  readonly children = new Set<Thread>();
  private readonly emitter = new EventEmitter().on('error', () => undefined);
  private active: { turnId: string; ended: Deferred<void> } | undefined;
  /** The items of commands that are running. */
  private readonly commands = new Set<string>();
  /** Commands that earlier turns left running, such as a development server. */
  private spared = new Set<string>();
  private turnBegan = processClock();
  private interrupted = false;

  constructor(
    readonly id: string,
    private readonly connection: Connection,
  ) {}

  notified(notification: Notification): void {
    const { method, params } = notification;
    if (method === 'turn/started') {
      this.active = { turnId: params.turn.id, ended: this.active?.ended ?? deferred() };
      if (this.interrupted) this.interrupt();
    } else if (method === 'turn/completed') {
      this.active?.ended.resolve();
      this.active = undefined;
    } else if (method === 'item/started' && params.item.type === 'commandExecution') {
      this.commands.add(params.item.id);
    } else if (method === 'item/completed') {
      this.commands.delete(params.item.id);
    }
    this.emitter.emit('notification', notification);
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

  expectTurn(): void {
    this.interrupted = false;
    this.turnBegan = processClock();
    this.spared = new Set(this.commands);
    for (const child of this.children) child.expectTurn();
  }

  /** Codex refuses to interrupt a turn before `turn/started`, so the wish is kept until then. */
  interrupt(): void {
    this.interrupted = true;
    const params = this.active && { threadId: this.id, turnId: this.active.turnId };
    // It fails only if the turn has just ended, or the process has.
    if (params) this.connection.request('turn/interrupt', params).catch(() => undefined);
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
