import { Agent, buildConnector, fetch as undiciFetch, type RequestInit } from 'undici';
import { isRecord, messageOf, RouterError } from '../../core/index.js';
import { peerErrors } from './errors.js';

const CONNECT_MS = 10_000;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;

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

/** What a failure of `fetch`, or of reading its body, means for the call. `undefined` if it is none. */
export function transportError(error: unknown, silenceSeconds: number): RouterError | undefined {
  if (error instanceof RouterError) return error;
  if (!(error instanceof TypeError) || error.cause === undefined) return undefined;
  if (error.cause instanceof RouterError) return error.cause;
  const code = codeOf(error.cause);
  return code.endsWith('_TIMEOUT') ? peerErrors.silent(silenceSeconds) : peerErrors.broken(code);
}

/** Counts what arrives after decompression. */
function limited(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
  let bytes = 0;
  return body.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        bytes += chunk.byteLength;
        if (bytes > MAX_RESPONSE_BYTES) throw peerErrors.flood(MAX_RESPONSE_BYTES);
        controller.enqueue(chunk);
      },
    }),
  );
}

/** The error that an HTTP status stands for, unless the body holds an A2A error that says more. */
async function statusError(response: Response): Promise<RouterError | undefined> {
  const { status } = response;
  if (status < 400) return peerErrors.redirected(status);
  if (status === 401 || status === 403) return peerErrors.unauthorized(status);
  if (status === 429) return peerErrors.rateLimited();
  // A gateway may have passed the message on before it failed.
  if (status >= 500) return peerErrors.broken(`HTTP status ${status}`);

  const body: unknown = await response
    .clone()
    .json()
    .catch(() => undefined);
  if (isRecord(body) && isRecord(body.error)) return undefined;
  return status === 404 ? peerErrors.notFound() : peerErrors.http(status);
}

/** A `fetch` for the SDK's transports. It stays on one origin, follows no redirect, and bounds time and size. */
export function guardedFetch(
  origin: string,
  token: string | undefined,
  silenceSeconds: number,
): typeof fetch {
  const dispatcher = dispatcherFor(silenceSeconds * 1000);
  return async (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    if (url.origin !== origin) throw peerErrors.unsafeCard();
    const headers = {
      ...Object.fromEntries(new Headers(init?.headers)),
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const raw = await undiciFetch(url, { ...(init as RequestInit), headers, dispatcher, redirect: 'manual' });

    const body = raw.body && limited(raw.body as ReadableStream<Uint8Array>);
    const response = new Response(body, { status: raw.status, headers: [...raw.headers] });
    const error = response.ok ? undefined : await statusError(response);
    if (!error) return response;
    await response.body?.cancel();
    throw error;
  };
}
