import { SendMessageRequest, StreamResponse as SdkStreamResponse } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { Agent, fetch as undiciFetch, type RequestInit } from 'undici';
import { messageOf, RouterError, type SendParams, type StreamResponse } from '../core/index.js';

/** A `fetch` that waits as long as a task takes, and keeps the token to the origin that the user named. */
function fetchFor(origin: string, token: string | undefined): typeof fetch {
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  return async (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    const headers = new Headers(init?.headers);
    if (token !== undefined && url.origin !== origin) {
      throw new RouterError(
        'UNSAFE_AGENT_CARD',
        `The agent's card points to ${url.origin}. To send the token there, give that URL.`,
      );
    }
    if (token !== undefined) headers.set('authorization', `Bearer ${token}`);
    const request = {
      ...(init as RequestInit),
      headers: [...headers],
      dispatcher,
      redirect: 'error' as const,
    };
    const response = await undiciFetch(url, request);
    if (response.status === 401) {
      throw new RouterError(
        'UNAUTHENTICATED',
        `${origin} wants a valid token. Name its variable with --token-env.`,
      );
    }
    return response;
  };
}

/** Sends a message to the A2A agent at `url`, which is its base URL or that of its card. */
export async function* streamFrom(
  url: string,
  params: SendParams,
  token: string | undefined,
): AsyncGenerator<StreamResponse> {
  try {
    const fetchImpl = fetchFor(new URL(url).origin, token);
    const factory = new ClientFactory({
      transports: [new JsonRpcTransportFactory({ fetchImpl }), new RestTransportFactory({ fetchImpl })],
      cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
    });
    const cardUrl = url.endsWith('.json') ? url : `${url.replace(/\/+$/, '')}/.well-known/agent-card.json`;
    const client = await factory.createFromUrl(cardUrl, '');
    for await (const event of client.sendMessageStream(SendMessageRequest.fromJSON(params))) {
      yield SdkStreamResponse.toJSON(event) as StreamResponse;
    }
  } catch (error) {
    if (error instanceof RouterError) throw error;
    const cause = error instanceof TypeError && error.cause ? ` (${messageOf(error.cause)})` : '';
    throw new RouterError('SEND_FAILED', `${url}: ${messageOf(error)}${cause}`);
  }
}
