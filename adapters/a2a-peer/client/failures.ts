import { isRecord, type RouterError } from '../../../core/index.js';
import { peerErrors, PeerRefusal } from '../errors.js';
import { timeToWaitFor } from '../limits.js';

/** Sorts a peer's errors into those that prove that nothing ran, and all others. */

/** The errors that a server gives before it does any work. An internal error or a code of its own may come at any time. */
const REFUSALS = new Map([
  [-32700, 'PARSE_ERROR'],
  [-32600, 'INVALID_REQUEST'],
  [-32601, 'METHOD_NOT_FOUND'],
  [-32602, 'INVALID_PARAMS'],
  [-32001, 'TASK_NOT_FOUND'],
  [-32002, 'TASK_NOT_CANCELABLE'],
  [-32003, 'PUSH_NOTIFICATION_NOT_SUPPORTED'],
  [-32004, 'UNSUPPORTED_OPERATION'],
  [-32005, 'CONTENT_TYPE_NOT_SUPPORTED'],
  [-32007, 'EXTENDED_AGENT_CARD_NOT_CONFIGURED'],
  [-32008, 'EXTENSION_SUPPORT_REQUIRED'],
  [-32009, 'VERSION_NOT_SUPPORTED'],
]);

/** REST names an error by its reason alone. The last is a router's, for a full queue. */
const REFUSING_REASONS = new Set([...REFUSALS.values(), 'SERVER_OVERLOADED']);

const INTERNAL_ERRORS = new Set([-32603, -32006]);

/** Servers and gateways give these also for work that began: see other, timeout, conflict, failed dependency, closed. */
const AFTER_WORK = new Set([303, 408, 409, 424, 499]);

const MAX_WORDS = 1000;

/** The error of a JSON-RPC or REST reply. In 0.3's REST it is the whole body. */
function errorIn(body: unknown) {
  if (!isRecord(body)) return undefined;
  const isBare = typeof body.code === 'number' && typeof body.message === 'string';
  // A failed task may have an `error` of its own.
  const given = isBare ? body : isRecord(body.status) ? undefined : body.error;
  if (!given) return undefined;
  const error = isRecord(given) ? given : { message: given };
  const details = [error.data, error.details].flat().filter(isRecord);
  const { reason, metadata } = details.find((detail) => typeof detail.reason === 'string') ?? {};
  const said = isRecord(metadata) ? metadata : {};
  return {
    code: typeof error.code === 'number' ? error.code : 0,
    words: typeof error.message === 'string' ? error.message.slice(0, MAX_WORDS) : 'It gave no reason.',
    reason: typeof reason === 'string' ? reason : '',
    retryable: said.retryable === 'true',
    /** A router says so where its code leaves that open. */
    refused: said.refused === 'true',
  };
}

type PeerError = NonNullable<ReturnType<typeof errorIn>>;

function refusalIn({ code, reason, words, retryable, refused }: PeerError): PeerRefusal | undefined {
  const isNamed = refused || (REFUSING_REASONS.has(reason) && !INTERNAL_ERRORS.has(code));
  const name = REFUSALS.get(code) ?? (isNamed ? reason : undefined);
  return name === undefined ? undefined : new PeerRefusal(name, words, retryable);
}

/** The error in a reply or an event that came with HTTP's success, if it holds one. */
export function failureIn(value: unknown): RouterError | undefined {
  const error = errorIn(value);
  return error && (refusalIn(error) ?? peerErrors.failed(error.words));
}

/** What RFC 9457 and FastAPI say of a refusal. FastAPI gives a list of the fields that it does not accept. */
function detailIn(body: unknown): string | undefined {
  if (!isRecord(body) || !body.detail) return undefined;
  return (typeof body.detail === 'string' ? body.detail : JSON.stringify(body.detail)).slice(0, MAX_WORDS);
}

/** `Retry-After` holds seconds, or a date. */
function timeIn(retryAfter: string | null): Date | undefined {
  if (retryAfter === null) return undefined;
  return timeToWaitFor(
    /^\d+$/.test(retryAfter) ? Date.now() + Number(retryAfter) * 1000 : Date.parse(retryAfter),
  );
}

/** The error for a status from 300 up. The body is `undefined` if it could not be read. */
export function httpFailure(status: number, body: unknown, retryAfter: string | null): RouterError {
  const error = errorIn(body);
  if (status === 401 || status === 403) return peerErrors.unauthorized(status);
  if (!error?.refused) {
    // A gateway may have passed the message on before it failed.
    if (status >= 500) return peerErrors.broken(`HTTP status ${status}`);
    if (error && INTERNAL_ERRORS.has(error.code)) return peerErrors.failed(error.words);
  }
  if (status === 429) return peerErrors.rateLimited(timeIn(retryAfter));
  const refusal = error && refusalIn(error);
  if (refusal) return refusal;
  if (AFTER_WORK.has(status)) return peerErrors.broken(`HTTP status ${status}`);
  if (status < 400) return peerErrors.redirected(status);
  if (status === 404) return peerErrors.notFound();
  const words = error?.words ?? detailIn(body);
  return words === undefined ? peerErrors.http(status) : new PeerRefusal(error?.reason ?? '', words);
}
