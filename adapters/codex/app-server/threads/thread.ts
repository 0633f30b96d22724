import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { errors, type RouterError } from '../../../../core/index.js';
import { deferred, type Deferred, processes } from '../../../kits/agent/index.js';
import type { Connection } from '../../client/connection.js';
import type { FileChange, Notification, ServerRequest, Usage } from '../../client/protocol.js';
import { isRefusal } from '../../errors.js';
import { sum, UsageMeter } from './usage.js';

const STARTING_MS = 100;
const SUB_AGENT_START_MS = 10_000;
/** Codex tells of a mere message to a sub-agent just as of one that gives it a turn, so this wait may be in vain. */
const SUB_AGENT_WAKE_MS = 1000;

/** Takes the requests that Codex makes in a thread and in those of its sub-agents. */
export interface RequestListener {
  request(request: ServerRequest, changes: FileChange[] | undefined): void;
  resolved(requestId: ServerRequest['id']): void;
  /** A turn, a command or an edit has ended. */
  workEnded(): void;
}

export const NOT_TAKEN = { error: { code: -32601, message: 'Nobody is there to take this request.' } };

/** What a loaded Codex thread is doing, as its notifications tell, and the means to stop it. */
export class Thread {
  /** The threads of its sub-agents, and of theirs. Interrupting a thread does not stop them. */
  readonly children = new Set<Thread>();
  parent: Thread | undefined;
  /** The tokens that it and its sub-agents have used since `expectTurn`. */
  used: Usage | undefined;
  /** Resolves once Codex has unloaded it. */
  readonly closed = deferred();
  private readonly emitter = new EventEmitter().on('error', () => undefined);
  private readonly meter: UsageMeter;
  private active: { turnId?: string; ended: Deferred<void> } | undefined;
  private hasBegun = false;
  /** It got a message during its turn, which may give it another. */
  private hasMail = false;
  private turnBegan = processes.processClock();
  /** What has been seen since `expectTurn`. It has `gaps` if a response was cut off, or came while no router listened. */
  private seen = { prompts: 0, responses: 0, gaps: false };
  /** The changes of edits that are under way, which a request for approval names by item only. */
  private readonly edits = new Map<string, FileChange[]>();
  /** The items of commands and edits that have begun and not ended. */
  private readonly running = new Set<string>();
  /** The item that each request of its turn is about. */
  private readonly requests = new Map<ServerRequest['id'], string | undefined>();
  private listener: RequestListener | undefined;
  /** Requests that wait until the turn that is expected is being followed. */
  private held: Parameters<RequestListener['request']>[] | undefined;
  private interrupted = false;
  private hasNews = false;
  /** The items of commands that were running when the router came back. */
  private inherited = new Set<string>();

  constructor(
    readonly id: string,
    private readonly connection: Connection,
    usedBefore: Usage | undefined,
  ) {
    this.meter = new UsageMeter(usedBefore);
  }

  get root(): Thread {
    return this.parent ?? this;
  }

  /**
   * Its turn may have left work behind. Codex does not report the scripts through which a model calls tools, so only
   * a turn of one prompt and one model response is known to have run none.
   */
  get mayHaveRunTools(): boolean {
    const { prompts, responses, gaps } = this.seen;
    return gaps || prompts !== 1 || responses !== 1;
  }

  notified(notification: Notification): void {
    const { method, params } = notification;
    this.hasNews = true;
    const usage = this.meter.read(notification);
    if (usage) {
      this.root.used = sum(this.root.used, usage);
      this.seen.responses++;
    } else if (method === 'turn/started') {
      this.began(params.turn.id);
    } else if (method === 'turn/completed') {
      this.seen.gaps ||= params.turn.status !== 'completed';
      if (this.hasMail && !this.root.interrupted) this.awaitTurn(SUB_AGENT_WAKE_MS);
      else this.ended();
    } else if (method === 'error') {
      this.seen.gaps = true;
    } else if (method === 'thread/closed') {
      this.closed.resolve();
    } else if (method === 'serverRequest/resolved') {
      this.root.listener?.resolved(params.requestId);
    } else if (method === 'item/started' && params.item.type === 'fileChange') {
      this.edits.set(params.item.id, params.item.changes);
      this.running.add(params.item.id);
    } else if (method === 'item/started' && params.item.type === 'commandExecution') {
      this.running.add(params.item.id);
    } else if (method === 'item/completed') {
      if (params.item.type === 'userMessage') this.seen.prompts++;
      this.edits.delete(params.item.id);
      this.inherited.delete(params.item.id);
      if (this.running.delete(params.item.id)) this.root.listener?.workEnded();
    }
    this.emitter.emit('notification', notification);
  }

  /** It or a sub-agent runs a command, or has told of something since the last call. */
  showsLife(): boolean {
    const { hasNews, running, inherited } = this;
    this.hasNews = false;
    const ofChildren = [...this.children].map((child) => child.showsLife());
    return hasNews || running.size + inherited.size > 0 || ofChildren.includes(true);
  }

  /** Learns of the commands that began while no router listened. */
  async findCommands(): Promise<void> {
    const { data } = await this.connection.request('thread/backgroundTerminals/list', { threadId: this.id });
    this.inherited = new Set(data.map(({ itemId }) => itemId));
  }

  /** Codex tells of a sub-agent's work before that has a turn, and the parent's turn may end in between. */
  addressed(isNew: boolean): void {
    if (isNew && this.hasBegun) return;
    if (!this.active) this.awaitTurn(isNew ? SUB_AGENT_START_MS : SUB_AGENT_WAKE_MS);
    else this.hasMail ||= !isNew;
  }

  private awaitTurn(ms: number): void {
    const expected = (this.active = { ended: this.active?.ended ?? deferred() });
    this.hasMail = false;
    setTimeout(() => this.active === expected && this.ended(), ms).unref();
  }

  began(turnId: string): void {
    this.hasBegun = true;
    this.active = { turnId, ended: this.active?.ended ?? deferred() };
    if (this.root.interrupted) this.interrupt();
  }

  ended(): void {
    this.active?.ended.resolve();
    this.active = undefined;
    this.edits.clear();
    this.requests.clear();
    this.root.listener?.workEnded();
  }

  asked(request: ServerRequest, changes = this.edits.get(request.params.itemId ?? '')): void {
    const { listener, held } = this.root;
    // A request that was held comes again through the root, whichever thread has made it.
    if (request.params.threadId === this.id) this.requests.set(request.id, request.params.itemId);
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
    this.closed.resolve();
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

  /** It or a sub-agent has a turn, a command or an edit that does not wait for one of these requests. */
  worksBeside(waiting: ServerRequest['id'][]): boolean {
    const items = waiting.filter((id) => this.requests.has(id)).map((id) => this.requests.get(id));
    return (
      (this.active !== undefined && items.length === 0) ||
      [...this.running].some((id) => !items.includes(id)) ||
      [...this.children].some((child) => child.worksBeside(waiting))
    );
  }

  async allIdle(): Promise<void> {
    while (this.isAtWork)
      await Promise.all([this.idle(), ...[...this.children].map((child) => child.allIdle())]);
  }

  /** A turn begins, or has begun `unseen`, at this time of the process clock. */
  expectTurn(began: number, { unseen = false } = {}): void {
    this.interrupted = false;
    this.turnBegan = began;
    this.listener = undefined;
    this.held = [];
    this.used = undefined;
    this.seen = { prompts: 0, responses: 0, gaps: unseen };
  }

  /** Codex refuses to interrupt a turn before `turn/started`, so the request is kept until the next `expectTurn`. */
  interrupt(): void {
    this.interrupted = true;
    const turnId = this.active?.turnId;
    // It fails only if the turn has just ended, or the process has.
    if (turnId)
      this.connection.request('turn/interrupt', { threadId: this.id, turnId }).catch(() => undefined);
    for (const child of this.children) child.interrupt();
  }

  /** Resolves once the turn, its sub-agents and their commands have stopped. Commands outlive even an interrupt. */
  async halt(): Promise<void> {
    this.interrupt();
    await this.allIdle();
    if (!this.mayHaveRunTools) return;
    const threadIds = [this, ...this.children].map(({ id }) => id);
    const { tag } = this.connection.codex;
    // Codex loses track of a command that is interrupted while it starts, and of any that detaches itself.
    const endCommands = (): Promise<boolean> =>
      processes.endProcesses(
        this.turnBegan,
        (one) => one.tag === tag && threadIds.includes(one.variable('CODEX_THREAD_ID') ?? ''),
      );
    // A command that was just being started shows its thread only after a moment.
    await Promise.all([endCommands(), sleep(STARTING_MS)]);
    await Promise.all(threadIds.map((threadId) => this.endTerminals(threadId)));
    if (!(await endCommands())) throw errors.stopUnconfirmed();
  }

  private async endTerminals(threadId: string): Promise<void> {
    try {
      const { data } = await this.connection.request('thread/backgroundTerminals/list', { threadId });
      for (const { processId } of data)
        await this.connection.request('thread/backgroundTerminals/terminate', { threadId, processId });
    } catch (error) {
      if (!isRefusal(error, /not found|not loaded/)) throw error;
    }
  }
}
