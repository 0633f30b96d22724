import { setTimeout as sleep } from 'node:timers/promises';
import { retryDelivery } from '../../adapters/kits/http/index.js';
import {
  type Host,
  messageOf,
  type RecordChange,
  type Records,
  retryWhileStoreIsDown,
  RouterError,
} from '../../core/index.js';
import { Mutex } from './mutex.js';
import type { EventName, Notice } from './notice.js';

/** For one receiver on one node. */
export const MAX_WAITING = 1000;
/** However many wait, a receiver that is down gets one try in this time. */
const REST_MS = 1000;
const SCAN_MS = 5000;
/** A try that is cut off by a stop has to be repeated, so it gets this long to end. */
const STOP_MS = 2000;
/** What no plugin has taken up this long after its time is for a receiver that has left the config. */
const ABANDONED_MS = 7 * 24 * 60 * 60_000;

/** A notice that its receiver has yet to take. */
interface Due {
  notice: Notice;
  receiver: string;
  /** The node that delivers it. */
  node: string | undefined;
  giveUpAt: number;
}

/** Which notices are a plugin's. */
export interface Subscription {
  /** Names the receiver, the same on every start. */
  receiver: string;
  on: readonly EventName[];
  giveUpSeconds: number;
}

/** One try. */
type Send = (notice: Notice, signal: AbortSignal) => Promise<void>;

/** What this process is delivering. Around a reload, two plugins of it have the same receiver. */
const underWay = new Set<string>();

const recordsOf = (host: Host): Records<Due> => host.records('notify/due');
const nodeOf = (host: Host): string | undefined => host.services.get('cluster')?.node;

/** The change that makes a notice due. By its key, it is pruned with its task. */
export function adding(notice: Notice, { receiver, giveUpSeconds }: Subscription, host: Host): RecordChange {
  const due = { notice, receiver, node: nodeOf(host), giveUpAt: Date.now() + giveUpSeconds * 1000 };
  return recordsOf(host).change(`${notice.taskId}/${receiver}/${notice.id}`, () => due);
}

/** Delivers a receiver's stored notices at least once, one at a time. One that keeps failing holds up no other. */
export class Outbox {
  private readonly due: Records<Due>;
  /** Oldest first. */
  private readonly waiting = new Map<string, { event: EventName; stop: AbortController }>();
  private readonly work = new Set<Promise<void>>();
  private readonly oneAtATime = new Mutex();
  private currentTry: AbortController | undefined;
  private hasLetGo = false;
  private isClosed = false;
  private timer: NodeJS.Timeout | undefined;
  private isFailing = false;

  constructor(
    private readonly host: Host,
    private readonly subscription: Subscription,
    private readonly send: Send,
  ) {
    this.due = recordsOf(host);
  }

  /** It goes on looking: for what a failure of the store has left, or the plugin that a reload has replaced by this one. */
  async start(): Promise<void> {
    this.host.retired.addEventListener('abort', () => this.letGo());
    await this.resume();
    this.timer = setInterval(() => this.track(this.resume()), SCAN_MS).unref();
  }

  /** Takes up this node's notices, and those of the nodes that are away. */
  async resume(away: string[] = []): Promise<void> {
    const { receiver, on } = this.subscription;
    const node = nodeOf(this.host);
    const all = (await this.due.list()).sort(([, a], [, b]) => a.notice.time.localeCompare(b.notice.time));
    for (const [key, due] of all) {
      if (this.hasLetGo) return;
      if (due.receiver !== receiver || !on.includes(due.notice.event)) {
        if (Date.now() > due.giveUpAt + ABANDONED_MS) await this.due.update(key, () => undefined);
      } else if (due.node === node) {
        this.deliver(key, due.notice.event);
      } else if (due.node === undefined || away.includes(due.node)) {
        await this.due.update(key, (known) =>
          known && known.node === due.node ? { ...known, node } : known,
        );
        this.deliver(key, due.notice.event);
      }
    }
  }

  /** Begins to deliver a notice that has been stored. */
  deliver(key: string, event: EventName): void {
    if (this.isClosed || underWay.has(key)) return;
    if (this.waiting.size >= MAX_WAITING) this.dropOldest();
    const stop = new AbortController();
    underWay.add(key);
    this.waiting.set(key, { event, stop });
    this.track(
      this.follow(key, stop.signal).finally(() => {
        this.waiting.delete(key);
        underWay.delete(key);
      }),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.letGo();
    const timer = setTimeout(() => this.currentTry?.abort(), STOP_MS);
    await Promise.all(this.work);
    clearTimeout(timer);
  }

  /** Leaves what waits to a successor, which may have a better URL. What running turns still store gets one try. */
  private letGo(): void {
    this.hasLetGo = true;
    clearInterval(this.timer);
    for (const { stop } of this.waiting.values()) stop.abort();
  }

  /** What fails here stays in the store, for the next look. */
  private track(work: Promise<void>): void {
    const tracked = work
      .catch((err: unknown) => this.host.log.debug({ err }, 'a notification will be taken up again'))
      .finally(() => this.work.delete(tracked));
    this.work.add(tracked);
  }

  /** Questions go last, since a task waits for each. */
  private dropOldest(): void {
    const all = [...this.waiting];
    const [key = '', oldest] = all.find(([, { event }]) => event !== 'asked') ?? all[0] ?? [];
    this.waiting.delete(key);
    oldest?.stop.abort();
  }

  private async follow(key: string, signal: AbortSignal): Promise<void> {
    const isOurs = (known: Due | undefined): known is Due =>
      known !== undefined && known.node === nodeOf(this.host);
    const due = await this.due.get(key);
    if (!isOurs(due)) return;
    const attempt = async (): Promise<void> => {
      // Another node may have taken it over.
      if (isOurs(await this.due.get(key))) await this.tryOnce(due.notice, signal);
    };
    const giveUpAt = this.hasLetGo ? 0 : due.giveUpAt;
    try {
      await retryDelivery(() => this.oneAtATime.run(attempt, signal), { giveUpAt, signal });
    } catch (error) {
      if (this.hasLetGo || (error instanceof RouterError && error.retryable)) return;
      const cause = signal.aborted ? `${MAX_WAITING} others wait.` : messageOf(error);
      const { taskId, event } = due.notice;
      this.host.log.warn({ taskId, event, cause }, 'gave up on a notification');
    }
    await retryWhileStoreIsDown(
      () => this.due.update(key, (known) => (isOurs(known) ? undefined : known)),
      () => !this.isClosed,
    );
  }

  private async tryOnce(notice: Notice, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.currentTry = new AbortController();
    try {
      await this.send(notice, this.currentTry.signal);
      this.isFailing = false;
    } catch (error) {
      if (!this.isFailing && !this.isClosed)
        this.host.log.warn({ taskId: notice.taskId, cause: messageOf(error) }, 'a notification has failed');
      this.isFailing = true;
      await sleep(REST_MS, undefined, { signal });
      throw error;
    }
  }
}
