import { isRecord, type RouterError } from '../../../core/index.js';
import type { Grant } from '../access/credentials.js';
import { peerErrors } from '../errors.js';
import { failureIn, httpFailure } from './failures.js';
import type { GuardedFetch, HttpReply } from './guarded-fetch.js';
import { jsonIn, valuesIn } from './reply-body.js';
import type { HttpRequest } from './requests.js';

/** What one try of a call is given. */
export interface Attempt {
  grant: Grant;
  /** Takes the credentials out of an error's text. */
  redact: (text: string) => string;
  /** It is aborted at the end of the try, however that ends. */
  signal: AbortSignal;
  /** The reply's bytes go through this, which keeps a read from timing out while they come. */
  watched: (body: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array>;
}

/** Makes one request, over any binding, and yields the JSON values of its reply. */
export type Exchange = (attempt: Attempt) => AsyncIterable<unknown>;

function redacted(json: unknown, redact: Attempt['redact']): unknown {
  return JSON.parse(JSON.stringify(json ?? null), (_key, value: unknown) =>
    typeof value === 'string' ? redact(value) : value,
  );
}

/** A server may pass on the 401 that its agent got from a model or a tool. Then the body tells of work. */
function tellsOfWork(body: unknown): boolean {
  if (!isRecord(body)) return false;
  const { code } = isRecord(body.error) ? body.error : body;
  return code === -32603 || code === -32006 || isRecord(body.result) || isRecord(body.task);
}

function failureOf(status: number, body: unknown, retryAfter: string | null, isSend: boolean): RouterError {
  return isSend && (status === 401 || status === 403) && tellsOfWork(body)
    ? peerErrors.broken(`HTTP status ${status}, from behind the gate`)
    : httpFailure(status, body, retryAfter);
}

/**
 * The one redirect that is followed: Starlette's, to the same path with or without its last slash. Behind a gateway its
 * `Location` names the wrong origin, so that is not used.
 */
function slashRedirect(from: string, { status, location }: HttpReply): string | undefined {
  if ((status !== 307 && status !== 308) || location === null || !URL.canParse(location, from))
    return undefined;
  const [url, { pathname, search }] = [new URL(from), new URL(location, from)];
  const isSlash = pathname === `${url.pathname}/` || `${pathname}/` === url.pathname;
  return isSlash && search === url.search ? url.origin + pathname + search : undefined;
}

export function httpExchange(
  fetch: GuardedFetch,
  request: HttpRequest,
  { isSend = false, isUnread = false } = {},
): Exchange {
  return async function* ({ grant, redact, signal, watched }) {
    const headers = { ...request.headers, ...grant.headers };
    const first = await fetch({ ...request, headers }, signal);
    const url = slashRedirect(request.url, first);
    const { status, retryAfter, body } =
      url === undefined ? first : await fetch({ ...request, url, headers }, signal);
    if (status >= 300) {
      const said = await jsonIn(body).catch(() => undefined);
      throw failureOf(status, redacted(said, redact), retryAfter, isSend);
    }
    if (isUnread) return;
    for await (const value of valuesIn(watched(body))) {
      const failure = failureIn(value) && failureIn(redacted(value, redact));
      if (failure) throw failure;
      yield value;
    }
  };
}
