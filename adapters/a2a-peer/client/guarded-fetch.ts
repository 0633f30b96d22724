import type { SecureContext } from 'node:tls';
import { Agent, fetch } from 'undici';
import { ConnectError, outboundConnector } from '../../kits/http/index.js';
import { isRecord, messageOf, RouterError } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import type { HttpRequest } from './requests.js';

export interface HttpReply {
  status: number;
  retryAfter: string | null;
  location: string | null;
  body: AsyncIterable<Uint8Array>;
}

export type GuardedFetch = (request: HttpRequest, signal: AbortSignal) => Promise<HttpReply>;

export function codeOf(error: unknown): string {
  return isRecord(error) && typeof error.code === 'string' ? error.code : messageOf(error);
}

/** What a failure of a call, or of reading its reply, means for it. */
export function transportError(error: unknown, silenceSeconds: number): RouterError {
  if (error instanceof RouterError) return error;
  if (error instanceof ConnectError) return peerErrors.unreachable(error.message);
  // The error's own message may quote a header, and so the token.
  if (!(error instanceof TypeError) || error.cause === undefined)
    return peerErrors.broken(error instanceof Error ? error.name : 'it was stopped');
  if (error.cause instanceof RouterError || error.cause instanceof ConnectError)
    return transportError(error.cause, silenceSeconds);
  const code = codeOf(error.cause);
  return code.endsWith('_TIMEOUT') ? peerErrors.silent(silenceSeconds) : peerErrors.broken(code);
}

/** A `fetch` that follows no redirect, and gives up on silence. Abort its signal to end a reply. */
export function guardedFetch(silenceSeconds: number, secureContext: SecureContext | undefined): GuardedFetch {
  // Every call gets a new connection, so an error of the connector, and no other, proves that nothing was sent.
  const dispatcher = new Agent({
    pipelining: 0,
    headersTimeout: silenceSeconds * 1000,
    bodyTimeout: silenceSeconds * 1000,
    connect: outboundConnector(secureContext),
  });
  return async ({ url, method, body, headers }, signal) => {
    const response = await fetch(url, { method, body, headers, signal, dispatcher, redirect: 'manual' });
    const chunks = async function* (): AsyncGenerator<Uint8Array> {
      // The signal ends the reply. After it a cancel would throw, at a reader that has all it wants.
      yield* (response.body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>;
    };
    return {
      status: response.status,
      retryAfter: response.headers.get('retry-after'),
      location: response.headers.get('location'),
      body: chunks(),
    };
  };
}
