import { setTimeout as sleep } from 'node:timers/promises';
import type { RouterError } from '../../core/index.js';
import type { Connection } from './connection.js';
import { codexErrors, isRefusal } from './errors.js';
import type { Settings } from './options.js';
import type { CodexTurn, Item, Notification, OpenedThread, ServerRequest } from './protocol.js';
import type { SavedTask } from './saved.js';
import { NOT_TAKEN, Thread } from './thread.js';

const RESUME_TRIES = 100;
const CLOSING_MS = 100;

/** How to open a thread. Codex forgets the sandbox on resume, so all of it is sent every time. */
export interface ThreadSetup {
  params: object;
  /** Throws if the thread must not be used as Codex has opened it. */
  verify(opened: OpenedThread): void;
  /** The router's permission profile, and the one that it extends. */
  profiles: { own: string; base: string } | undefined;
}

function childrenIn(item: Item): string[] {
  if (item.type === 'subAgentActivity') return item.kind === 'started' ? [item.agentThreadId] : [];
  return item.type === 'collabAgentToolCall' && item.tool === 'spawnAgent' ? item.receiverThreadIds : [];
}

/** The threads that one Codex process holds. While it holds one, no other Codex can open it. */
export class Threads {
  private readonly known = new Map<string, Thread>();
  /** The release timer of each idle thread, longest idle first. */
  private readonly idle = new Map<Thread, NodeJS.Timeout>();
  private readonly releases = new Map<string, Promise<unknown>>();
  private profiles: ThreadSetup['profiles'];

  constructor(
    private readonly connection: Connection,
    private readonly settings: Pick<Settings, 'idleSeconds' | 'maxIdleThreads'>,
  ) {}

  find(threadId: string): Thread | undefined {
    return this.known.get(threadId);
  }

  notified(notification: Notification): void {
    const { method, params } = notification;
    const thread = this.known.get(params.threadId);
    if (!thread) return;
    if ('item' in params)
      for (const id of childrenIn(params.item)) if (!this.known.has(id)) this.adopt(thread, id).starting();
    if (method === 'thread/closed' && this.idle.has(thread)) this.release(thread);
    thread.notified(notification);
  }

  asked(request: ServerRequest): void {
    const thread = this.known.get(request.params.threadId ?? '');
    if (thread) thread.asked(request);
    else this.connection.send({ id: request.id, ...NOT_TAKEN });
  }

  lost(error: RouterError): void {
    for (const timer of this.idle.values()) clearTimeout(timer);
    for (const thread of this.known.values()) thread.lost(error);
  }

  async start(setup: ThreadSetup): Promise<Thread> {
    return this.accept(await this.connection.request('thread/start', setup.params), setup);
  }

  /** Takes a thread for a turn. `undefined` means that Codex has no such thread. */
  async resume(threadId: string, setup: ThreadSetup): Promise<Thread | undefined> {
    const held = this.known.get(threadId);
    if (held) {
      this.wake(held);
      return held;
    }
    await this.releases.get(threadId);
    for (let tries = 1; ; tries++) {
      try {
        const params = { ...setup.params, threadId, excludeTurns: true };
        return await this.accept(await this.connection.request('thread/resume', params), setup);
      } catch (error) {
        if (isRefusal(error, /no rollout found/)) return undefined;
        if (isRefusal(error, /active writer/)) throw codexErrors.threadBusy(threadId);
        if (tries === RESUME_TRIES || !isRefusal(error, /is archived|is closing/)) throw error;
        if (isRefusal(error, /is closing/)) await sleep(CLOSING_MS);
        else await this.connection.request('thread/unarchive', { threadId });
      }
    }
  }

  /** Takes a thread whose turn has run on without the router, with its sub-agents. Codex then makes its open requests again. */
  async rejoin({ threadId, began }: SavedTask, turn: CodexTurn, setup: ThreadSetup): Promise<Thread> {
    const thread = this.track(threadId);
    this.profiles = setup.profiles;
    this.wake(thread);
    thread.expectTurn(began);
    await this.subscribe(thread, turn, setup);
    return thread;
  }

  /** Keeps a thread warm for a follow-up, for a while. */
  rest(thread: Thread): void {
    const { idleSeconds, maxIdleThreads } = this.settings;
    this.idle.set(thread, setTimeout(() => this.release(thread), idleSeconds * 1000).unref());
    const [longestIdle] = this.idle.keys();
    if (longestIdle && this.idle.size > maxIdleThreads) this.release(longestIdle);
  }

  release(thread: Thread): void {
    const threadId = thread.id;
    this.wake(thread);
    this.known.delete(threadId);
    for (const child of thread.children) this.release(child);
    // Codex saves the name of a thread's profile, and would not open the thread for its owner, who lacks the router's.
    // Either request fails only if Codex no longer holds the thread.
    const released = this.useProfile(threadId, this.profiles?.base)
      .catch(() => undefined)
      .then(() => this.connection.request('thread/unsubscribe', { threadId }))
      .catch(() => undefined)
      .finally(() => this.releases.delete(threadId));
    this.releases.set(threadId, released);
  }

  async releaseIdle(): Promise<void> {
    for (const thread of this.idle.keys()) if (!thread.isAtWork) this.release(thread);
    await Promise.all(this.releases.values());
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
    for (const threadId of new Set(turn?.items.flatMap(childrenIn))) {
      const { data } = await this.connection.request('thread/turns/list', {
        threadId,
        limit: 1,
        itemsView: 'full',
      });
      if (data[0]?.status === 'inProgress')
        await this.subscribe(this.adopt(thread, threadId), data[0], setup);
    }
  }

  private adopt(parent: Thread, threadId: string): Thread {
    const child = this.track(threadId);
    child.parent = parent;
    parent.children.add(child);
    return child;
  }

  private wake(thread: Thread): void {
    clearTimeout(this.idle.get(thread));
    this.idle.delete(thread);
  }

  private async accept(opened: OpenedThread, setup: ThreadSetup): Promise<Thread> {
    const thread = this.track(opened.thread.id);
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

  private track(threadId: string): Thread {
    const thread = this.known.get(threadId) ?? new Thread(threadId, this.connection);
    this.known.set(threadId, thread);
    return thread;
  }
}
