import { Agent, buildConnector, fetch } from 'undici';
import { isRecord, messageOf, RouterError } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import type { HttpRequest } from './requests.js';

const CONNECT_MS = 10_000;

export interface HttpReply {
  status: number;
  retryAfter: string | null;
  body: AsyncIterable<Uint8Array>;
}

export type GuardedFetch = (request: HttpRequest, signal: AbortSignal) => Promise<HttpReply>;

function codeOf(error: unknown): string {
  return isRecord(error) && typeof error.code === 'string' ? error.code : messageOf(error);
}

/** Every call gets a new connection, so an error of the connector, and no other, proves that nothing was sent. */
function dispatcherFor(silenceMs: number): Agent {
  const connect = buildConnector({ timeout: CONNECT_MS });
  return new Agent({
    pipelining: 0,
    headersTimeout: silenceMs,
    bodyTimeout: silenceMs,
    connect: (options, done) =>
      connect(options, (...result) =>
        result[0] ? done(peerErrors.unreachable(codeOf(result[0])), null) : done(...result),
      ),
  });
}

/** What a failure of `fetch`, or of reading its body, means for the call. */
export function transportError(error: unknown, silenceSeconds: number): RouterError {
  if (error instanceof RouterError) return error;
  // The error's own message may quote a header, and so the token.
  if (!(error instanceof TypeError) || error.cause === undefined)
    return peerErrors.broken(error instanceof Error ? error.name : 'it was stopped');
  if (error.cause instanceof RouterError) return error.cause;
  const code = codeOf(error.cause);
  return code.endsWith('_TIMEOUT') ? peerErrors.silent(silenceSeconds) : peerErrors.broken(code);
}

/** A `fetch` that stays on one origin, follows no redirect, and gives up on silence. */
export function guardedFetch(
  origin: string,
  token: string | undefined,
  silenceSeconds: number,
): GuardedFetch {
  const dispatcher = dispatcherFor(silenceSeconds * 1000);
  return async ({ url, method, body, headers: given }, signal) => {
    if (new URL(url).origin !== origin) throw peerErrors.unsafeCard();
    const headers = { ...given, ...(token && { authorization: `Bearer ${token}` }) };
    const response = await fetch(url, { method, body, headers, signal, dispatcher, redirect: 'manual' });
    const chunks = async function* (): AsyncGenerator<Uint8Array> {
      yield* (response.body ?? []) as AsyncIterable<Uint8Array>;
    };
    return { status: response.status, retryAfter: response.headers.get('retry-after'), body: chunks() };
  };
}
