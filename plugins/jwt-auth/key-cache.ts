import { setTimeout as sleep } from 'node:timers/promises';
import { createLocalJWKSet, type JWTVerifyGetKey } from 'jose';
import { type Host, messageOf, type Records } from '../../core/index.js';
import { jwtErrors } from './errors.js';
import { type Options, withoutSlash } from './options.js';
import { fetchPublished, type Published } from './provider.js';

/** After this they are fetched anew, so that a key which the provider has withdrawn stops working. */
const FRESH_MS = 5 * 60_000;
/** While the provider is down, its last keys serve for this long. */
const USABLE_MS = 24 * 60 * 60_000;
/** From the end of one fetch to the next, however many tokens ask for one. */
const PAUSE_SECONDS = 2;

interface Fetched extends Published {
  fetchedAt: number;
}

/** A clock that has been set back must not keep keys fresh. */
const since = (time: number): number => Math.abs(Date.now() - time);

/**
 * One provider's keys. They are stored, so that a restart or a reload while it is down locks nobody out. jose's own
 * cache drops its keys when a fetch fails, and then fetches for every request.
 */
export class KeyCache {
  private held: { fetched: Fetched; keys: JWTVerifyGetKey } | undefined;
  private lastTry = { endedAt: 0, hasFailed: false };
  private fetching: Promise<void> | undefined;
  private readonly stopped = new AbortController();
  private readonly records: Records<Fetched>;
  private readonly recordKey: string;

  constructor(
    private readonly options: Options,
    private readonly host: Pick<Host, 'log' | 'records'>,
  ) {
    this.records = host.records('jwt-auth');
    this.recordKey = JSON.stringify([withoutSlash(options.issuer), options.jwksUrl]);
  }

  get published(): Published | undefined {
    return this.held?.fetched;
  }

  async load(): Promise<void> {
    const stored = await this.records.get(this.recordKey);
    if (stored) this.hold(stored);
  }

  /** The keys to try first. Throws if there are none to be had. */
  async current(): Promise<JWTVerifyGetKey> {
    const { held, lastTry } = this;
    const age = held ? since(held.fetched.fetchedAt) : Infinity;
    if (!held || age > USABLE_MS) return this.renewed();
    if (age < FRESH_MS) return held.keys;
    // Nobody waits for a provider that was down a moment ago. An older failure says nothing of it now.
    if (lastTry.hasFailed && since(lastTry.endedAt) < FRESH_MS) void this.refresh();
    else await this.refresh();
    return (this.held ?? held).keys;
  }

  /** The keys as the provider has them now, for which it waits out the pause. Throws if they cannot be fetched. */
  async renewed(): Promise<JWTVerifyGetKey> {
    const isKnownDown = this.lastTry.hasFailed && this.pauseLeftMs() > 0;
    if (!isKnownDown) await this.refresh();
    if (this.lastTry.hasFailed || !this.held) throw jwtErrors.issuerUnavailable(PAUSE_SECONDS);
    return this.held.keys;
  }

  /** All who call it meanwhile share one fetch. It never rejects. */
  refresh(): Promise<void> {
    return (this.fetching ??= this.fetch().finally(() => (this.fetching = undefined)));
  }

  stop(): void {
    this.stopped.abort();
  }

  private pauseLeftMs(): number {
    return PAUSE_SECONDS * 1000 - since(this.lastTry.endedAt);
  }

  private hold(fetched: Fetched): void {
    this.held = { fetched, keys: createLocalJWKSet(fetched.jwks) };
  }

  private async fetch(): Promise<void> {
    const { signal } = this.stopped;
    const { log } = this.host;
    const { issuer } = this.options;
    const hadFailed = this.lastTry.hasFailed;
    try {
      await sleep(Math.max(0, this.pauseLeftMs()), undefined, { signal });
      const fetched = { ...(await fetchPublished(this.options, signal)), fetchedAt: Date.now() };
      this.hold(fetched);
      this.lastTry = { endedAt: Date.now(), hasFailed: false };
      if (hadFailed) log.info({ issuer }, 'the identity provider answers again');
      this.records
        .update(this.recordKey, () => fetched)
        .catch((err: unknown) => log.debug({ err, issuer }, "the identity provider's keys were not stored"));
    } catch (error) {
      this.lastTry = { endedAt: Date.now(), hasFailed: true };
      if (!hadFailed && !signal.aborted)
        log.warn({ issuer, reason: messageOf(error) }, "cannot get the identity provider's keys");
    }
  }
}
