import type { IncomingMessage } from 'node:http';
import { finished, PassThrough, type Readable } from 'node:stream';
import { publicError, type Router, type RouterError } from '../../../../core/index.js';

/**
 * What to tell the caller of an error, or `undefined` if it has gone. An unexpected error is logged either way, but
 * not the abort that the caller's leaving has caused.
 */
export function errorForCaller(
  thrown: unknown,
  gone: AbortSignal,
  log: Router['log'],
): RouterError | undefined {
  const isAbort = gone.aborted && [thrown, thrown instanceof Error && thrown.cause].includes(gone.reason);
  const error = isAbort ? undefined : publicError(thrown, log);
  return gone.aborted ? undefined : error;
}

const STATUSES: Record<string, number> = {
  PARSE_ERROR: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  AGENT_NOT_FOUND: 404,
  TASK_NOT_FOUND: 404,
  REQUEST_TOO_LARGE: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
  RATE_LIMITED: 429,
  SERVER_OVERLOADED: 429,
  BUDGET_EXCEEDED: 429,
  INTERNAL_ERROR: 500,
};

export function httpStatusOf({ code, field, retryable, cause }: RouterError): number {
  const known = STATUSES[code];
  if (known) return known;
  if (field !== undefined || code.startsWith('INVALID_')) return 400;
  if (retryable) return 503;
  // A client takes a 500 to mean that its message may have run, so a plain refusal gets none.
  return cause === undefined ? 409 : 500;
}

/** When a queue or memory will be free is not known. A refusal costs little, so callers may soon ask again. */
const RETRY_SECONDS = 1;

/** How long a caller should wait before it sends the same request again, or `undefined` if that would not help. */
export function retrySecondsOf({
  retryable,
  retryAfterSeconds = RETRY_SECONDS,
}: RouterError): number | undefined {
  return retryable ? Math.ceil(retryAfterSeconds) : undefined;
}

/** The end of a response may close the connection, and a caller that is still writing would then see only that. */
export function endingAfterUpload(refusal: string, upload: IncomingMessage): Readable {
  const response = new PassThrough();
  response.write(refusal);
  finished(upload.unpipe().resume(), () => response.end());
  return response;
}
