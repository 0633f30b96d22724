import * as sdk from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { A2AError } from '@a2a-js/sdk/errors';
import {
  hasCode,
  type ListParams,
  RouterError,
  type SendParams,
  type StreamResponse,
  type Task,
} from '../../core/index.js';
import { withNullData } from '../a2a-inbound/index.js';
import { cardUrlsOf, usableCard } from './card.js';
import { isRefusal, peerErrors, PeerRefusal } from './errors.js';
import { guardedFetch, transportError } from './guarded-fetch.js';

const READ_MS = 30_000;
const CARD_LIFETIME_MS = 5 * 60_000;

export interface PeerAddress {
  url: string;
  token: string | undefined;
  silenceSeconds: number;
}

export interface Discovery {
  card: sdk.AgentCard;
  client: Client;
}

const isHeaderText = (value: unknown): boolean => typeof value === 'string' && /^[ -~]+$/.test(value);

function refusalIn(error: unknown): PeerRefusal | undefined {
  // The SDK wraps an error that arrives as an event of a stream.
  const found = [error, error instanceof Error && error.cause].find(
    (candidate) => candidate instanceof A2AError,
  );
  if (!found) return undefined;
  const details = JSON.stringify([found.metadata, 'data' in found && found.data]);
  // A peer that gives no reason for an internal error may have failed in the middle of the work.
  const isVague = found.reason === 'INTERNAL_ERROR' && !/"reason":"(?!INTERNAL_ERROR)/.test(details);
  const words =
    found.message.slice(0, 1000) + (isVague ? ' (That is an internal error: the work may have run.)' : '');
  return new PeerRefusal(found.reason, words, details.includes('"retryable":"true"'));
}

/**
 * Calls an A2A agent through the SDK's transports, in wire JSON. Every error is a `RouterError` whose `outcome`
 * says what is known of the call. Tasks come as the peer sent them, so any of their fields may be missing.
 */
export class PeerClient {
  private readonly fetch: typeof fetch;
  private known: (Discovery & { until: number }) | undefined;

  constructor(private readonly address: PeerAddress) {
    this.fetch = guardedFetch(new URL(address.url).origin, address.token, address.silenceSeconds);
  }

  /** Reads the card, unless it was read a short while ago. Reading it starts nothing, whatever goes wrong. */
  async discover(signal?: AbortSignal, { refresh = false } = {}): Promise<Discovery> {
    if (this.known && this.known.until > Date.now() && !refresh) return this.known;
    try {
      const card = usableCard(await this.readCard(signal), new URL(this.address.url));
      const options = { fetchImpl: this.fetch, legacyCompat: { enabled: true } };
      const factory = new ClientFactory({
        transports: [new JsonRpcTransportFactory(options), new RestTransportFactory(options)],
      });
      this.known = {
        card,
        client: await factory.createFromAgentCard(card),
        until: Date.now() + CARD_LIFETIME_MS,
      };
      return this.known;
    } catch (error) {
      if (!(error instanceof RouterError)) throw peerErrors.badCard('is not valid.');
      if (error.code === 'A2A_INVALID_SSE') throw peerErrors.badCard('is not JSON.');
      if (error.outcome === 'unknown') throw peerErrors.unreachable(error.message.replace(/\.$/, ''));
      throw new RouterError(error.code, error.message, {
        outcome: 'not-started',
        retryable: error.retryable,
      });
    }
  }

  /** The JSON at `url`, which is on the peer's origin. */
  getJson(url: string, signal?: AbortSignal): Promise<unknown> {
    return this.read(signal, async (options) => {
      const response = await this.fetch(url, { ...options, headers: { 'A2A-Version': '1.0' } });
      if (!response.ok)
        throw response.status === 404 ? peerErrors.notFound() : peerErrors.http(response.status);
      return response.json();
    });
  }

  /** Sends once: as a stream if the card offers that, and else asking for the task at once. */
  async *send(
    { card, client }: Discovery,
    params: SendParams,
    signal?: AbortSignal,
  ): AsyncGenerator<StreamResponse> {
    const returnImmediately =
      !card.capabilities?.streaming && (params.configuration?.returnImmediately ?? false);
    const request = sdk.SendMessageRequest.fromJSON({
      ...params,
      configuration: { ...params.configuration, returnImmediately },
    });
    const extensions = params.message.extensions?.filter((uri) => /^[!-+\--~]+$/.test(uri)).join(',');
    const { a2a_router_traceparent: traceparent, a2a_router_tracestate: tracestate } = params.metadata ?? {};
    const headers = Object.entries({ 'A2A-Extensions': extensions, traceparent, tracestate });
    const serviceParameters = Object.fromEntries(
      headers.filter((header): header is [string, string] => isHeaderText(header[1])),
    );
    yield* this.events(client.sendMessageStream(withNullData(request), { signal, serviceParameters }));
  }

  async *subscribe(id: string, signal?: AbortSignal): AsyncGenerator<StreamResponse> {
    const { client } = await this.discover(signal);
    yield* this.events(client.resubscribeTask(sdk.SubscribeToTaskRequest.fromJSON({ id }), { signal }));
  }

  async getTask(id: string, signal?: AbortSignal): Promise<Task> {
    const { client } = await this.discover(signal);
    const task = await this.read(signal, (options) =>
      client.getTask(sdk.GetTaskRequest.fromJSON({ id }), options),
    );
    return sdk.Task.toJSON(task) as Task;
  }

  /** The task after the cancel. One that had ended already is returned as it ended. */
  async cancelTask(id: string): Promise<Task> {
    const { client } = await this.discover();
    try {
      const task = await this.read(undefined, (options) =>
        client.cancelTask(sdk.CancelTaskRequest.fromJSON({ id }), options),
      );
      return sdk.Task.toJSON(task) as Task;
    } catch (error) {
      if (!isRefusal(error, 'TASK_NOT_CANCELABLE')) throw error;
      return this.getTask(id);
    }
  }

  async listTasks(
    params: ListParams,
    signal?: AbortSignal,
  ): Promise<{ tasks: Task[]; nextPageToken: string }> {
    const { client } = await this.discover(signal);
    const page = await this.read(signal, (options) =>
      client.listTasks(sdk.ListTasksRequest.fromJSON(params), options),
    );
    return {
      tasks: page.tasks.map((task) => sdk.Task.toJSON(task) as Task),
      nextPageToken: page.nextPageToken,
    };
  }

  private async readCard(signal?: AbortSignal): Promise<unknown> {
    for (const url of cardUrlsOf(this.address.url)) {
      try {
        return await this.getJson(url, signal);
      } catch (error) {
        if (!hasCode(error, 'A2A_NOT_FOUND')) throw error;
      }
    }
    throw peerErrors.notFound();
  }

  private async read<T>(
    signal: AbortSignal | undefined,
    call: (options: { signal: AbortSignal }) => Promise<T>,
  ): Promise<T> {
    const timeout = AbortSignal.timeout(READ_MS);
    try {
      return await call({ signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
    } catch (error) {
      throw timeout.aborted ? peerErrors.silent(READ_MS / 1000) : this.explain(error);
    }
  }

  private async *events(stream: AsyncIterable<sdk.StreamResponse>): AsyncGenerator<StreamResponse> {
    try {
      for await (const event of stream) yield sdk.StreamResponse.toJSON(event) as StreamResponse;
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** The SDK's own messages quote whole responses, so they are not passed on. */
  private explain(error: unknown): RouterError {
    const explained =
      refusalIn(error) ?? transportError(error, this.address.silenceSeconds) ?? peerErrors.garbled();
    if (explained.code === 'A2A_NOT_FOUND') this.known = undefined;
    return explained;
  }
}
