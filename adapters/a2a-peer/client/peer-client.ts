import {
  hasCode,
  isRecord,
  type ListParams,
  type SendParams,
  type StreamResponse,
  type Task,
} from '../../../core/index.js';
import { cardUrlsOf, type Endpoint, type PeerCard, readCard } from './card.js';
import { isRefusal, peerErrors, PeerRefusal } from '../errors.js';
import { failureIn, httpFailure } from './failures.js';
import { type GuardedFetch, guardedFetch, transportError } from './guarded-fetch.js';
import { ReplyReader } from './replies.js';
import { jsonIn, valuesIn } from './reply-body.js';
import { type Call, type HttpRequest, requestFor } from './requests.js';

/** A read has this long for each MiB of its reply. */
const READ_SECONDS = 30;
const MIB = 1024 * 1024;
const CARD_LIFETIME_MS = 5 * 60_000;

export interface PeerAddress {
  url: string;
  token: string | undefined;
  silenceSeconds: number;
}

export interface Discovery {
  card: PeerCard;
  /** The card's choice, until the peer turns out to speak the other version. */
  endpoint: Endpoint;
}

interface CallOptions {
  signal?: AbortSignal;
  /** The reply is not a wait for work, so it has to keep coming. */
  isRead?: boolean;
}

const isWrongVersion = (error: unknown): boolean =>
  isRefusal(error, 'METHOD_NOT_FOUND') || isRefusal(error, 'VERSION_NOT_SUPPORTED');

const readerFor = ({ binding, version }: Endpoint): ReplyReader =>
  new ReplyReader(binding === 'HTTP+JSON' && version === '0.3');

async function firstOf<T>(values: AsyncIterable<T>): Promise<T> {
  for await (const value of values) return value;
  throw peerErrors.garbled('it is empty');
}

/**
 * Calls an A2A agent, in wire JSON. Every error is a `RouterError`, and `provesRefusal` tells whether the call may have
 * had an effect. Tasks come as the peer sent them, so their ids and times may be missing.
 */
export class PeerClient {
  private readonly fetch: GuardedFetch;
  private known: (Discovery & { until: number }) | undefined;

  constructor(private readonly address: PeerAddress) {
    this.fetch = guardedFetch(new URL(address.url).origin, address.token, address.silenceSeconds);
  }

  /** Reads the card, unless it was read a short while ago. Reading it starts nothing, whatever goes wrong. */
  async discover(signal?: AbortSignal, { refresh = false } = {}): Promise<Discovery> {
    if (this.known && this.known.until > Date.now() && !refresh) return this.known;
    const card = await this.fetchCard(signal).catch((error: unknown) => {
      throw peerErrors.noCard(transportError(error, READ_SECONDS));
    });
    this.known = { card, endpoint: card.preferred, until: Date.now() + CARD_LIFETIME_MS };
    return this.known;
  }

  /** The JSON at `url`, which is on the peer's origin. */
  getJson(url: string, signal?: AbortSignal): Promise<unknown> {
    const request: HttpRequest = { url, method: 'GET', headers: { 'A2A-Version': '1.0' } };
    return firstOf(this.exchange(request, { signal, isRead: true }));
  }

  /** Sends once: as a stream if the card offers that, and else as a plain call. */
  send(discovery: Discovery, given: SendParams, signal?: AbortSignal): AsyncGenerator<StreamResponse> {
    const { streaming } = discovery.card;
    const returnImmediately = streaming ? undefined : given.configuration?.returnImmediately;
    const params = { ...given, configuration: { ...given.configuration, returnImmediately } };
    return this.events(
      discovery,
      { method: streaming ? 'SendStreamingMessage' : 'SendMessage', params },
      signal,
    );
  }

  async *subscribe(id: string, signal?: AbortSignal): AsyncGenerator<StreamResponse> {
    yield* this.events(await this.discover(signal), { method: 'SubscribeToTask', params: { id } }, signal);
  }

  /** The task with its newest message, which may be its answer. Some servers give no history unasked. */
  getTask(id: string, signal?: AbortSignal): Promise<Task> {
    return this.readTask({ method: 'GetTask', params: { id, historyLength: 1 } }, signal);
  }

  /** The task after the cancel. One that had ended already is returned as it ended. */
  async cancelTask(id: string): Promise<Task> {
    try {
      return await this.readTask({ method: 'CancelTask', params: { id } });
    } catch (error) {
      if (!isRefusal(error, 'TASK_NOT_CANCELABLE')) throw error;
      return this.getTask(id);
    }
  }

  /** Asks for a cancel and leaves the reply unread, for a task that is too large to read. */
  async abandonTask(id: string): Promise<void> {
    const request = requestFor({ method: 'CancelTask', params: { id } }, (await this.discover()).endpoint);
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), READ_SECONDS * 1000);
    await this.fetch(request, over.signal).finally(() => clearTimeout(timer));
    over.abort();
  }

  async listTasks(
    params: ListParams,
    signal?: AbortSignal,
  ): Promise<{ tasks: Task[]; nextPageToken: string }> {
    const discovery = await this.discover(signal);
    const page = await firstOf(
      this.results(discovery, { method: 'ListTasks', params }, { signal, isRead: true }),
    );
    return readerFor(discovery.endpoint).page(page);
  }

  /** The card as it is now. Later calls do not go by it. */
  async fetchCard(signal?: AbortSignal): Promise<PeerCard> {
    const { json, url } = await this.fetchRawCard(signal);
    return readCard(json, url);
  }

  /** The card as the peer sent it, and where it was found. */
  async fetchRawCard(signal?: AbortSignal): Promise<{ json: unknown; url: string }> {
    for (const url of cardUrlsOf(this.address.url)) {
      try {
        return { json: await this.getJson(url, signal), url };
      } catch (error) {
        if (!hasCode(error, 'A2A_NOT_FOUND')) throw error;
      }
    }
    throw peerErrors.notFound();
  }

  private async readTask(call: Call & { params: { id: string } }, signal?: AbortSignal): Promise<Task> {
    const discovery = await this.discover(signal);
    const result = await firstOf(this.results(discovery, call, { signal, isRead: true }));
    const task = readerFor(discovery.endpoint).task(result);
    if (task.id && task.id !== call.params.id) throw peerErrors.mismatch();
    return task;
  }

  private async *events(
    discovery: Discovery,
    call: Call,
    signal?: AbortSignal,
  ): AsyncGenerator<StreamResponse> {
    for await (const result of this.results(discovery, call, { signal }))
      yield readerFor(discovery.endpoint).event(result);
  }

  /** A peer that does not know the method or the version has run nothing, so the other version is tried, once. */
  private async *results(discovery: Discovery, call: Call, options: CallOptions): AsyncGenerator {
    const { endpoint } = discovery;
    const other: Endpoint = { ...endpoint, version: endpoint.version === '1.0' ? '0.3' : '1.0' };
    let refusal: unknown;
    for (const tried of [endpoint, other]) {
      const request = requestFor(call, tried);
      let heard = false;
      try {
        for await (const value of this.exchange(request, options)) {
          heard = true;
          discovery.endpoint = tried;
          yield isRecord(value) && 'result' in value ? value.result : value;
        }
        return;
      } catch (error) {
        if (hasCode(error, 'A2A_NOT_FOUND')) this.known = undefined;
        // An error in the middle of a stream proves nothing, whatever its code.
        if (heard && error instanceof PeerRefusal) throw peerErrors.failed(error.words);
        if (!isWrongVersion(error)) throw error;
        refusal ??= error;
      }
    }
    throw refusal;
  }

  /** The JSON values of one reply. */
  private async *exchange(request: HttpRequest, { signal, isRead }: CallOptions): AsyncGenerator {
    const over = new AbortController();
    const stop = (): void => over.abort();
    const timer = isRead
      ? setTimeout(() => over.abort(peerErrors.silent(READ_SECONDS)), READ_SECONDS * 1000)
      : undefined;
    signal?.addEventListener('abort', stop);
    try {
      signal?.throwIfAborted();
      const { status, retryAfter, body } = await this.fetch(request, over.signal);
      if (status >= 300) throw httpFailure(status, await jsonIn(body).catch(() => undefined), retryAfter);
      for await (const value of valuesIn(withProgress(body, () => timer?.refresh()))) {
        const failure = failureIn(value);
        if (failure) throw failure;
        yield value;
      }
    } catch (error) {
      throw transportError(error, this.address.silenceSeconds);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
      stop();
    }
  }
}

async function* withProgress(body: AsyncIterable<Uint8Array>, onMiB: () => void): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.byteLength;
    if (bytes >= MIB) onMiB();
    bytes %= MIB;
    yield chunk;
  }
}
