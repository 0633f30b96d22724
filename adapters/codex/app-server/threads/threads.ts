import { setTimeout as sleep } from 'node:timers/promises';
import type { RouterError } from '../../../../core/index.js';
import type { Connection } from '../../client/connection.js';
import type { CodexTurn, Notification, OpenedThread, ServerRequest, Usage } from '../../client/protocol.js';
import { codexErrors, isRefusal } from '../../errors.js';
import type { Settings } from '../../options.js';
import type { SavedTask } from '../saved.js';
import { childrenIn, newestTurnOf } from './sub-agents.js';
import { NOT_TAKEN, Thread } from './thread.js';
import { NO_USAGE } from './usage.js';

const RESUME_TRIES = 100;
const CLOSING_MS = 100;
const UNLOAD_MS = 5000;

/** What a thread has to know even if it came before the thread's own announcement. */
const STATE_CHANGES = new Set<string>(['turn/started', 'turn/completed', 'thread/tokenUsage/updated']);

/** How to open a thread. Codex forgets the sandbox on resume, so all of it is sent every time. */
export interface ThreadSetup {
  params: object;
  /** Throws if the thread must not be used as Codex has opened it. */
  verify(opened: OpenedThread): void;
  /** The router's permission profile, and the one that it extends. */
  profiles: { own: string; base: string } | undefined;
}

interface Release {
  thread: Thread;
  requested: Promise<unknown>;
  /** It includes the thread's sub-agents. */
  unloaded: Promise<unknown>;
}

/** Those of every Codex that this process talks to. After a reload, the one that it has replaced may hold a thread. */
const holders = new Set<Threads>();

/** The threads that one Codex process holds. While it holds one, no other Codex can open it. */
export class Threads {
  private readonly known = new Map<string, Thread>();
  /** The release timer of each idle thread, longest idle first. */
  private readonly idle = new Map<Thread, NodeJS.Timeout>();
  /** Threads that have been released, until Codex has unloaded them. */
  private readonly releases = new Map<string, Release>();
  /** The state changes of threads that are not known yet. */
  private readonly early = new Map<string, Notification[]>();
  private profiles: ThreadSetup['profiles'];

  constructor(
    private readonly connection: Connection,
    private readonly settings: Pick<Settings, 'idleSeconds' | 'maxIdleThreads'>,
    /** Aborted once a reload has replaced its backend. */
    private readonly retired: AbortSignal,
  ) {
    holders.add(this);
  }

  find(threadId: string): Thread | undefined {
    return this.known.get(threadId);
  }

  notified(notification: Notification): void {
    const { method, params } = notification;
    const { threadId } = params;
    const thread = this.known.get(threadId) ?? this.releases.get(threadId)?.thread;
    if (method === 'thread/closed') this.early.delete(threadId);
    if (!thread) {
      if (STATE_CHANGES.has(method))
        this.early.set(threadId, [...(this.early.get(threadId) ?? []), notification]);
      return;
    }
    if (method === 'item/completed') {
      for (const { threadId: id, isNew } of childrenIn(params.item))
        if (id !== thread.root.id) this.adopt(thread.root, id, isNew ? NO_USAGE : undefined).addressed(isNew);
    }
    if (method === 'thread/closed' && this.idle.has(thread)) this.release(thread);
    thread.notified(notification);
  }

  asked(request: ServerRequest): void {
    const thread = this.known.get(request.params.threadId ?? '');
    if (thread) thread.asked(request);
    else this.connection.send({ id: request.id, ...NOT_TAKEN });
  }

  lost(error: RouterError): void {
    holders.delete(this);
    for (const timer of this.idle.values()) clearTimeout(timer);
    for (const thread of this.known.values()) thread.lost(error);
    for (const { thread } of this.releases.values()) thread.lost(error);
  }

  async start(setup: ThreadSetup): Promise<Thread> {
    return this.accept(await this.connection.request('thread/start', setup.params), setup, NO_USAGE);
  }

  /** Takes a thread for a turn. `undefined` means that Codex has no such thread. */
  async resume(threadId: string, setup: ThreadSetup): Promise<Thread | undefined> {
    const held = this.known.get(threadId);
    if (held) {
      this.wake(held);
      return held;
    }
    await this.releases.get(threadId)?.unloaded;
    const former = [...holders].find(
      ({ retired, known, releases }) => retired.aborted && (known.has(threadId) || releases.has(threadId)),
    );
    await former?.giveUp(threadId);
    for (let tries = 1; ; tries++) {
      try {
        const params = { ...setup.params, threadId, excludeTurns: true };
        return await this.accept(await this.connection.request('thread/resume', params), setup);
      } catch (error) {
        if (isRefusal(error, /no rollout found/)) return undefined;
        if (isRefusal(error, /active writer/)) {
          // A Codex that is on its way out holds its threads until it has gone.
          if (!former || tries === RESUME_TRIES) throw codexErrors.threadBusy(threadId);
          await sleep(CLOSING_MS);
          continue;
        }
        if (tries === RESUME_TRIES || !isRefusal(error, /is archived|is closing/)) throw error;
        if (isRefusal(error, /is closing/)) await sleep(CLOSING_MS);
        else await this.connection.request('thread/unarchive', { threadId });
      }
    }
  }

  /** Takes a thread whose turn has run on without the router, with its sub-agents. Codex then makes its open requests again. */
  async rejoin({ threadId, began }: SavedTask, turn: CodexTurn, setup: ThreadSetup): Promise<Thread> {
    await this.releases.get(threadId)?.unloaded;
    const thread = this.track(threadId);
    this.profiles = setup.profiles;
    this.wake(thread);
    thread.expectTurn(began, { unseen: true });
    await this.subscribe(thread, turn, setup);
    return thread;
  }

  /**
   * Keeps a thread warm for a follow-up, for a while. A script that the model has left running would go on in the
   * thread's next turn, and only unloading the thread ends it.
   */
  rest(thread: Thread): void {
    if (thread.mayHaveRunTools && !thread.isAtWork) {
      this.release(thread);
      return;
    }
    const { idleSeconds, maxIdleThreads } = this.settings;
    this.idle.set(thread, setTimeout(() => this.release(thread), idleSeconds * 1000).unref());
    const [longestIdle] = this.idle.keys();
    if (longestIdle && this.idle.size > maxIdleThreads) this.release(longestIdle);
  }

  release(thread: Thread): void {
    const threadId = thread.id;
    this.wake(thread);
    if (this.known.get(threadId) !== thread) return;
    this.known.delete(threadId);
    for (const child of thread.children) this.release(child);
    // Codex saves the name of a thread's profile, and would not open the thread for its owner, who lacks the router's.
    // Either request fails only if Codex no longer holds the thread.
    const requested = this.useProfile(threadId, this.profiles?.base)
      .catch(() => undefined)
      .then(() => this.connection.request('thread/unsubscribe', { threadId }))
      .catch(() => undefined);
    const closed = requested.then(async (result) => {
      if (result?.status === 'unsubscribed')
        await Promise.race([thread.closed.promise, sleep(UNLOAD_MS, undefined, { ref: false })]);
    });
    const children = [...thread.children].flatMap(({ id }) => this.releases.get(id)?.unloaded ?? []);
    const unloaded = Promise.all([closed, ...children]).finally(() => this.releases.delete(threadId));
    this.releases.set(threadId, { thread, requested, unloaded });
  }

  async releaseIdle(): Promise<void> {
    for (const thread of this.idle.keys()) if (!thread.isAtWork) this.release(thread);
    await Promise.all([...this.releases.values()].map(({ requested }) => requested));
  }

  private async giveUp(threadId: string): Promise<void> {
    const thread = this.known.get(threadId);
    if (thread) this.release(thread);
    await this.releases.get(threadId)?.unloaded;
  }

  private async useProfile(threadId: string, permissions: string | undefined): Promise<void> {
    if (permissions !== undefined)
      await this.connection.request('thread/settings/update', { threadId, permissions });
  }

  private async subscribe(thread: Thread, turn: CodexTurn | undefined, setup: ThreadSetup): Promise<void> {
    if (turn?.status === 'inProgress') thread.began(turn.id);
    await this.connection.request('thread/resume', {
      ...setup.params,
      threadId: thread.id,
      excludeTurns: true,
    });
    await thread.findCommands();
    for (const { threadId } of turn?.items.flatMap(childrenIn) ?? []) {
      if (this.known.has(threadId)) continue;
      const child = this.adopt(thread.root, threadId);
      const newest = await newestTurnOf(this.connection, threadId);
      if (newest?.status === 'inProgress') await this.subscribe(child, newest, setup);
    }
  }

  private adopt(root: Thread, threadId: string, usedBefore?: Usage): Thread {
    const child = this.track(threadId, usedBefore, root);
    root.children.add(child);
    return child;
  }

  private wake(thread: Thread): void {
    clearTimeout(this.idle.get(thread));
    this.idle.delete(thread);
  }

  private async accept(opened: OpenedThread, setup: ThreadSetup, usedBefore?: Usage): Promise<Thread> {
    const thread = this.track(opened.thread.id, usedBefore);
    this.profiles = setup.profiles;
    try {
      setup.verify(opened);
      // A thread that had yet to be unloaded is resumed with the settings that it had.
      if (opened.activePermissionProfile?.id !== setup.profiles?.own)
        await this.useProfile(thread.id, setup.profiles?.own);
    } catch (error) {
      this.release(thread);
      throw error;
    }
    return thread;
  }

  private track(threadId: string, usedBefore?: Usage, parent?: Thread): Thread {
    const thread = this.known.get(threadId) ?? new Thread(threadId, this.connection, usedBefore);
    thread.parent = parent;
    this.known.set(threadId, thread);
    for (const notification of this.early.get(threadId) ?? []) thread.notified(notification);
    this.early.delete(threadId);
    return thread;
  }
}
