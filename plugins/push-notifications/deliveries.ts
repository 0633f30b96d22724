import { randomUUID } from 'node:crypto';
import type { Webhook, WebhookScope } from '../../adapters/index.js';
import { forms } from '../../adapters/kits/agent/index.js';
import {
  errors,
  type Host,
  messageOf,
  OPERATOR,
  type RecordChange,
  type Records,
  retryWhileStoreIsDown,
  type Router,
  RouterError,
  type Scope,
} from '../../core/index.js';
import type { PushSender } from './sender.js';

/** Progress is saved at each status and after this many chunks, so a crash repeats no more than that. */
const CHUNKS_PER_SAVE = 50;
const SCAN_MS = 5000;

/** A webhook that has events to come. */
interface Due {
  webhook: Webhook;
  version: WebhookScope['version'];
  /** The request that registered it has asked for forms. */
  wantsForms?: boolean;
  /** Who has registered it, and when. Version 0.1.0 did not note that. */
  grant?: { caller: string; agent: string; createdAt: string };
  /** The last entry of the task's log that it has taken. */
  seq: number;
  /** Names one registration, which another node may replace or remove. */
  id: string;
  /** The node that delivers it. */
  node: string | undefined;
}

interface NextEvent {
  seq: number;
  isStatus: boolean;
  /** What the first try posts, if reading the event has given that. */
  body?: Buffer;
}

const bytesOf = (json: object): Buffer => Buffer.from(JSON.stringify(json));

export const keyOf = ({ taskId, id }: Pick<Webhook, 'taskId' | 'id'>): string => `${taskId}/${id}`;

/** Gives each webhook its task's events from the log, in order and at least once. None waits for another. */
export class Deliveries {
  private readonly due: Records<Due>;
  private readonly running = new Map<string, { stop: AbortController; ended: Promise<void> }>();
  private closed = false;
  private hasWarned = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly sender: PushSender,
  ) {
    this.due = host.records('push-notifications/due');
  }

  /** It goes on looking: for what a failure of the store has left, or the plugin that a reload has replaced by this one. */
  async start(): Promise<void> {
    await this.resume();
    const failed = (err: unknown): void => this.router.log.debug({ err }, 'webhooks will be taken up later');
    if (!this.closed) this.timer = setInterval(() => void this.resume().catch(failed), SCAN_MS).unref();
  }

  /** Takes up this node's webhooks, and those of the nodes that are away. */
  async resume(away: string[] = []): Promise<void> {
    const node = this.host.services.get('cluster')?.node;
    for (const [key, { node: owner, version }] of await this.due.list()) {
      if (this.running.has(key) || (owner !== undefined && owner !== node && !away.includes(owner))) continue;
      if (version === '0.3' && !this.host.services.get('a2aLegacy')) {
        if (!this.hasWarned)
          this.router.log.warn('webhooks of A2A 0.3 wait for a router that has a2a-inbound');
        this.hasWarned = true;
        continue;
      }
      const due = await this.due.update(key, (known) =>
        known && known.node === owner ? { ...known, node } : known,
      );
      if (due && due.node === node && !this.running.has(key)) this.run(due);
    }
  }

  /** The change that makes a webhook due. One that replaces another of its id goes on where that one was. */
  adding(given: Omit<Due, 'id' | 'node'>): RecordChange {
    const due = { ...given, id: randomUUID(), node: this.host.services.get('cluster')?.node };
    return this.due.change(keyOf(given.webhook), (before) => ({ ...due, seq: before?.seq ?? due.seq }));
  }

  removing(key: string): RecordChange {
    return this.due.change(key, () => undefined);
  }

  /** Acts on such a change once it is stored. It cannot fail, since the call that made the change has had its effect. */
  async refresh(key: string): Promise<void> {
    await this.halt(key);
    const due = await retryWhileStoreIsDown(() => this.due.get(key)).catch(() => undefined);
    if (due && due.node === this.host.services.get('cluster')?.node) this.run(due);
  }

  async close(): Promise<void> {
    this.closed = true;
    clearInterval(this.timer);
    await Promise.all([...this.running.keys()].map((key) => this.halt(key)));
    await this.sender.close();
  }

  private async halt(key: string): Promise<void> {
    const { stop, ended } = this.running.get(key) ?? {};
    stop?.abort();
    await ended;
  }

  private run(due: Due): void {
    const key = keyOf(due.webhook);
    if (this.closed) return;
    this.running.get(key)?.stop.abort();
    const stop = new AbortController();
    const ended = this.follow(due, stop)
      .catch((err: unknown) =>
        this.router.log.error({ taskId: due.webhook.taskId, err }, 'a webhook has to be taken up again'),
      )
      .finally(() => this.running.get(key)?.stop === stop && this.running.delete(key));
    this.running.set(key, { stop, ended });
  }

  private async follow(due: Due, stop: AbortController): Promise<void> {
    const { webhook, version } = due;
    const { signal } = stop;
    const scope = { caller: OPERATOR, signal } as const;
    const isOurs = (known: Due | undefined): known is Due => known?.id === due.id && known.node === due.node;
    const type = version === '1.0' ? 'application/a2a+json' : 'application/json';
    const readBody = async (next: NextEvent): Promise<Buffer> => {
      if (!isOurs(await this.due.get(keyOf(webhook)))) stop.abort();
      if (due.grant && this.host.services.get('callers')?.isRevoked(due.grant))
        throw new RouterError('CALLER_REMOVED', 'Its caller may no longer use the agent.');
      const { seq, body } = next;
      // A retry reads it again, so that nothing is in memory between tries.
      next.body = undefined;
      return body ?? this.bodyAt(seq, due, scope);
    };

    let unsaved = 0;
    try {
      for (let after = due.seq; ;) {
        const next = await this.eventAfter(after, due, scope);
        if (!next) break;
        const { seq, isStatus } = next;
        after = seq;
        await this.sender.deliver(webhook, { readBody: () => readBody(next), type, signal });
        if (!isStatus && ++unsaved % CHUNKS_PER_SAVE !== 0) continue;
        // If this fails, the next save makes up for it.
        await this.due
          .update(keyOf(webhook), (known) => (isOurs(known) ? { ...known, seq } : known))
          .catch(() => undefined);
      }
    } catch (error) {
      if (signal.aborted || (error instanceof RouterError && error.retryable)) return;
      // The URL may hold a secret.
      this.router.log.warn(
        { taskId: webhook.taskId, host: new URL(webhook.url).host, cause: messageOf(error) },
        'gave up on a webhook',
      );
    }
    await this.due.update(keyOf(webhook), (known) => (isOurs(known) ? undefined : known));
  }

  /** Waits for the webhook's next event. In 0.3 a webhook hears of statuses alone. */
  private async eventAfter(
    after: number,
    { webhook, version, wantsForms }: Due,
    scope: Scope,
  ): Promise<NextEvent | undefined> {
    for await (const { seq, event } of this.router.eventsAfter({ id: webhook.taskId }, after, scope)) {
      const isStatus = 'statusUpdate' in event;
      if (wantsForms) forms.addTo(event);
      if (version === '1.0') return { seq, isStatus, body: bytesOf(event) };
      if (isStatus) return { seq, isStatus };
    }
    return undefined;
  }

  /** In 1.0 a webhook gets the event, and in 0.3 the task as it is now. */
  private async bodyAt(seq: number, due: Due, scope: Scope): Promise<Buffer> {
    const legacy = due.version === '0.3' ? this.host.services.get('a2aLegacy') : undefined;
    if (legacy) {
      // The operator's view names the task's caller, which the receiver is not to learn.
      const task = { ...(await this.router.getTask({ id: due.webhook.taskId }, scope)), caller: undefined };
      if (due.wantsForms) forms.addTo({ task });
      return bytesOf(legacy.taskOf(task));
    }
    const body = (await this.eventAfter(seq - 1, due, scope))?.body;
    if (!body) throw errors.taskNotFound();
    return body;
  }
}
