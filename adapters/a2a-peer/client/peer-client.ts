import type { SecureContext } from 'node:tls';
import {
  hasCode,
  isRecord,
  type ListParams,
  messageOf,
  type SendParams,
  type StreamResponse,
  type Task,
} from '../../../core/index.js';
import { Credentials, type Grant, NO_GRANT } from '../access/credentials.js';
import { type Endpoint, type PeerCard, readCard } from './card.js';
import { AccessRefusal, isRefusal, peerErrors, PeerRefusal, provesRefusal } from '../errors.js';
import { type Exchange, httpExchange } from './exchange.js';
import { findCard, type FoundCard } from './find-card.js';
import { type GuardedFetch, guardedFetch, transportError } from './guarded-fetch.js';
import { withWholeAnswer } from './message-stream.js';
import { ReplyReader } from './replies.js';
import { type Call, requestFor } from './requests.js';

/** A read has this long for each MiB of its reply. */
const READ_SECONDS = 30;
const MIB = 1024 * 1024;
const CARD_LIFETIME_MS = 5 * 60_000;

export interface PeerAddress {
  /** Calls and credentials go only to its origin, or over gRPC to its host. */
  url: string;
  cardUrl?: string;
  /** Short for `credentials` that are one fixed bearer token. */
  token?: string;
  credentials?: Credentials;
  /** The certificate authorities to trust. @default Node's */
  secureContext?: SecureContext;
  silenceSeconds: number;
}

export interface Discovery {
  card: PeerCard;
  /** The card's choice, until the peer turns out to speak the other version. */
  endpoint: Endpoint;
  /** Whether a task can be read after its send, once that has been asked. */
  showsTasks?: boolean;
}

interface CallOptions {
  signal?: AbortSignal;
  /** The reply is not a wait for work, so it has to keep coming. */
  isRead?: boolean;
  /** Over HTTP, only the reply's status is read. gRPC tells the size of a reply before it comes. */
  isUnread?: boolean;
}

/** Old Python servers call an unknown method an invalid request, and the two versions of REST differ in their paths. */
const isWrongVersion = (error: unknown, { binding }: Endpoint): boolean =>
  ['METHOD_NOT_FOUND', 'VERSION_NOT_SUPPORTED', 'INVALID_REQUEST'].some((reason) =>
    isRefusal(error, reason),
  ) ||
  (binding === 'HTTP+JSON' && hasCode(error, 'A2A_NOT_FOUND'));

const refusesStreams = (error: unknown): boolean =>
  isRefusal(error, 'METHOD_NOT_FOUND') ||
  (isRefusal(error, 'UNSUPPORTED_OPERATION') && /stream/i.test(messageOf(error)));

const readerFor = ({ binding, version }: Endpoint): ReplyReader =>
  new ReplyReader(binding !== 'JSONRPC' && version === '0.3');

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
  private readonly credentials: Credentials;
  private known: (Discovery & { until: number }) | undefined;

  constructor(private readonly address: PeerAddress) {
    this.fetch = guardedFetch(address.silenceSeconds, address.secureContext);
    this.credentials = address.credentials ?? new Credentials(address.token);
  }

  /** Reads the card, unless it was read a short while ago. Reading it starts nothing, whatever goes wrong. */
  async discover(signal?: AbortSignal, { refresh = false } = {}): Promise<Discovery> {
    // A token may take long to come. By now no turn has noted its message as sent, so a crash leaves no doubt.
    await this.credentials.grant(signal);
    if (this.known && this.known.until > Date.now() && !refresh) return this.known;
    const card = await this.fetchCard(signal).catch((error: unknown) => {
      throw peerErrors.noCard(transportError(error, READ_SECONDS));
    });
    this.known = { card, endpoint: card.preferred, until: Date.now() + CARD_LIFETIME_MS };
    return this.known;
  }

  /** The JSON at `url`. Another origin than the peer's gets no credentials. */
  getJson(url: string, signal?: AbortSignal): Promise<unknown> {
    const exchange = httpExchange(this.fetch, { url, method: 'GET', headers: { 'A2A-Version': '1.0' } });
    const options = { signal, isRead: true };
    return firstOf(
      this.isHome(url) ? this.authorized(exchange, options) : this.attempt(exchange, NO_GRANT, options),
    );
  }

  /** Sends once: as a stream if the card offers that and the peer keeps to it, and else as a plain call. */
  async *send(
    discovery: Discovery,
    params: SendParams,
    signal?: AbortSignal,
  ): AsyncGenerator<StreamResponse> {
    const answerTo = (call: Call) => withWholeAnswer((stop) => this.events(discovery, call, stop), signal);
    if (discovery.card.streaming) {
      const configuration = { ...params.configuration, returnImmediately: undefined };
      try {
        yield* answerTo({ method: 'SendStreamingMessage', params: { ...params, configuration } });
        return;
      } catch (error) {
        if (!refusesStreams(error)) throw error;
        discovery.card.streaming = false;
      }
    }
    const mustWait = params.configuration?.returnImmediately && !(await this.showsTasks(discovery, signal));
    const configuration = mustWait
      ? { ...params.configuration, returnImmediately: false }
      : params.configuration;
    yield* answerTo({ method: 'SendMessage', params: { ...params, configuration } });
  }

  async *subscribe(id: string, signal?: AbortSignal, extensions?: string[]): AsyncGenerator<StreamResponse> {
    yield* this.events(
      await this.discover(signal),
      { method: 'SubscribeToTask', params: { id }, extensions },
      signal,
    );
  }

  /** The task with its newest message, which may be its answer. Some servers give no history unasked. */
  getTask(id: string, signal?: AbortSignal, extensions?: string[]): Promise<Task> {
    return this.readTask({ method: 'GetTask', params: { id, historyLength: 1 }, extensions }, signal);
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
    const call: Call = { method: 'CancelTask', params: { id } };
    const replies = this.results(await this.discover(), call, { isRead: true, isUnread: true });
    await replies.next();
    await replies.return(undefined);
  }

  async listTasks(
    params: ListParams,
    signal?: AbortSignal,
  ): Promise<{ tasks: Task[]; nextPageToken: string }> {
    const discovery = await this.discover(signal);
    const page = await firstOf(
      this.results(discovery, { method: 'ListTasks', params }, { signal, isRead: true }),
    );
    const listed = readerFor(discovery.endpoint).page(page);
    for (const task of listed.tasks) this.credentials.redactFailure(task);
    return listed;
  }

  /** The card as it is now. Later calls do not go by it. */
  async fetchCard(signal?: AbortSignal): Promise<PeerCard> {
    const { json, url } = await this.fetchRawCard(signal);
    const card = readCard(json, url, this.address.url);
    // gRPC may have another port than the card, but only the peer itself can send its credentials there.
    if (!this.isHome(url) && !this.isHome(card.preferred.url))
      throw peerErrors.unsafePort(card.preferred.url);
    return card;
  }

  /** The card as the peer sent it, and where it was found. */
  fetchRawCard(signal?: AbortSignal): Promise<FoundCard> {
    return findCard((url) => this.getJson(url, signal), this.address.url, this.address.cardUrl);
  }

  /**
   * LiteLLM passes on sends and nothing else, so an answer that is not waited for is lost. A peer may count each call,
   * so only one with a path like LiteLLM's is asked.
   */
  private async showsTasks(discovery: Discovery, signal?: AbortSignal): Promise<boolean> {
    if (!/\/a2a\/[^/]+$/.test(discovery.endpoint.url)) return true;
    discovery.showsTasks ??= await this.getTask('a2a-router-probe', signal).then(
      () => true,
      (error: unknown) => (error instanceof PeerRefusal ? !isRefusal(error, 'METHOD_NOT_FOUND') : undefined),
    );
    return discovery.showsTasks ?? true;
  }

  private isHome(url: string): boolean {
    return new URL(url).origin === new URL(this.address.url).origin;
  }

  private async readTask(call: Call & { params: { id: string } }, signal?: AbortSignal): Promise<Task> {
    const discovery = await this.discover(signal);
    const result = await firstOf(this.results(discovery, call, { signal, isRead: true }));
    const task = readerFor(discovery.endpoint).task(result);
    if (task.id && task.id !== call.params.id) throw peerErrors.mismatch();
    this.credentials.redactFailure(task);
    return task;
  }

  private async *events(
    discovery: Discovery,
    call: Call,
    signal?: AbortSignal,
  ): AsyncGenerator<StreamResponse, void, undefined> {
    let reader: ReplyReader | undefined;
    for await (const result of this.results(discovery, call, { signal })) {
      // Only the first result settles which version the peer speaks.
      reader ??= readerFor(discovery.endpoint);
      const event = reader.event(result);
      if ('task' in event) this.credentials.redactFailure(event.task);
      if ('statusUpdate' in event) this.credentials.redactFailure(event.statusUpdate);
      yield event;
    }
  }

  /** A peer that does not know the method or the version has run nothing, so the other version is tried, once. */
  private async *results(discovery: Discovery, call: Call, options: CallOptions): AsyncGenerator {
    const { endpoint } = discovery;
    const other: Endpoint = { ...endpoint, version: endpoint.version === '1.0' ? '0.3' : '1.0' };
    let refusal: unknown;
    // Only 1.0 lists tasks, and has tenants: without its tenant, a call would reach another agent.
    const needsCurrent =
      call.method === 'ListTasks' || (endpoint.version === '1.0' && endpoint.tenant !== undefined);
    for (const tried of needsCurrent ? [endpoint] : [endpoint, other]) {
      const exchange = await this.exchangeFor(call, tried, options);
      let heard = false;
      try {
        for await (const value of this.authorized(exchange, options)) {
          heard = true;
          discovery.endpoint = tried;
          yield isRecord(value) && 'result' in value ? value.result : value;
        }
        return;
      } catch (error) {
        if (hasCode(error, 'A2A_NOT_FOUND')) this.known = undefined;
        // An error in the middle of a stream proves nothing, whatever its code.
        if (heard && provesRefusal(error))
          throw peerErrors.failed(error instanceof PeerRefusal ? error.words : messageOf(error));
        if (!isWrongVersion(error, tried)) throw error;
        refusal ??= error;
      }
    }
    throw refusal;
  }

  private async exchangeFor(call: Call, endpoint: Endpoint, { isUnread }: CallOptions): Promise<Exchange> {
    if (endpoint.binding === 'GRPC')
      return (await import('./grpc/exchange.js')).grpcExchange(call, endpoint, this.address);
    const request = requestFor(call, endpoint);
    if (!this.isHome(request.url)) throw peerErrors.unsafeCard();
    return httpExchange(this.fetch, request, { isSend: 'message' in call.params, isUnread });
  }

  /** A call that was turned away with 401 has had no effect, so it is made once more if there is a new token. */
  private async *authorized(exchange: Exchange, options: CallOptions): AsyncGenerator {
    const grant = await this.credentials.grant(options.signal);
    let heard = false;
    try {
      for await (const value of this.attempt(exchange, grant, options)) {
        heard = true;
        yield value;
      }
    } catch (error) {
      if (heard || !(error instanceof AccessRefusal) || !grant.drop) throw error;
      // Some gates answer an expired token with 403, so that too has the next call get a new one.
      grant.drop();
      if (error.status !== 401) throw error;
      const renewed = await this.credentials.grant(options.signal);
      if (renewed.headers.authorization === grant.headers.authorization) throw error;
      yield* this.attempt(exchange, renewed, options);
    }
  }

  /** The JSON values of one reply. */
  private async *attempt(exchange: Exchange, grant: Grant, { signal, isRead }: CallOptions): AsyncGenerator {
    const over = new AbortController();
    const stop = (): void => over.abort();
    const timer = isRead
      ? setTimeout(() => over.abort(peerErrors.silent(READ_SECONDS)), READ_SECONDS * 1000)
      : undefined;
    signal?.addEventListener('abort', stop);
    try {
      signal?.throwIfAborted();
      yield* exchange({
        grant,
        redact: (text) => this.credentials.redact(text),
        signal: over.signal,
        watched: (body) => withProgress(body, () => timer?.refresh()),
      });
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
