import { hasCode, RouterError } from '../../core/index.js';
import { MAX_REPLY_BYTES, MAX_VALUES } from './limits.js';

const NOT_STARTED = { outcome: 'not-started' } as const;
const UNKNOWN = { outcome: 'unknown' } as const;

/** The peer has answered a call with an error that proves that it did nothing for it. */
export class PeerRefusal extends RouterError {
  constructor(
    /** The error's A2A name, such as `TASK_NOT_FOUND`. */
    readonly reason: string,
    readonly words: string,
    retryable = false,
  ) {
    super('A2A_RPC_ERROR', `The peer refused the call: ${words}`, {
      retryable,
      ...(retryable && NOT_STARTED),
    });
  }
}

/** The peer, or a gate before it, has turned a call away for its credentials. */
export class AccessRefusal extends RouterError {
  constructor(readonly status: number) {
    super(
      'A2A_AUTH',
      `The peer refused the call (${status}). Check the token or key that it is sent.`,
      NOT_STARTED,
    );
  }
}

export function isRefusal(error: unknown, reason: string): boolean {
  return error instanceof PeerRefusal && error.reason === reason;
}

export const isRefusedForGood = (error: unknown): boolean => error instanceof PeerRefusal && !error.retryable;

/** Whether the error of a call proves that the call had no effect. */
export function provesRefusal(error: unknown): boolean {
  return error instanceof PeerRefusal || (error instanceof RouterError && error.outcome === 'not-started');
}

export const isTooLarge = (error: unknown): boolean => hasCode(error, 'OUTPUT_TOO_LARGE');

/** What to do about a connection that has failed for this reason. */
export function adviceOn(why: string): string {
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(why))
    return 'If its certificate is from a private authority, name that in caFile.';
  return /proxy/i.test(why) ? 'Check HTTPS_PROXY and NO_PROXY.' : 'Check that it runs, and its URL.';
}

export const peerErrors = {
  unreachable: (why: string) =>
    new RouterError(
      'A2A_UNREACHABLE',
      `The peer cannot be reached (${why}). Nothing was sent. ${adviceOn(why)}`,
      {
        ...NOT_STARTED,
        retryable: true,
      },
    ),
  unauthorized: (status: number) => new AccessRefusal(status),
  noToken: (why: string, retryable = false) =>
    new RouterError('A2A_NO_TOKEN', `There is no token for the peer, so nothing was sent. ${why}`, {
      ...NOT_STARTED,
      retryable,
    }),
  rateLimited: (resetsAt: Date | undefined) =>
    new RouterError(
      'A2A_RATE_LIMITED',
      'The peer is busy, or limits the rate of calls (429). Nothing ran; try again later.',
      { ...NOT_STARTED, retryable: true, limit: { resetsAt } },
    ),
  /** Its task has begun, and has failed at a limit. */
  atLimit: (code: string, words: string, resetsAt: Date | undefined) =>
    new RouterError(code, `The peer has reached a limit of its provider. It says: ${JSON.stringify(words)}`, {
      retryable: code === 'PROVIDER_RATE_LIMITED',
      limit: { resetsAt },
    }),
  notFound: () =>
    new RouterError('A2A_NOT_FOUND', 'The peer serves no A2A agent at that URL (404).', NOT_STARTED),
  redirected: (status: number) =>
    new RouterError(
      'A2A_HTTP',
      `The peer answered with a redirect (${status}), which is not followed. Use its final URL.`,
      NOT_STARTED,
    ),
  http: (status: number) =>
    new RouterError('A2A_HTTP', `The peer refused the call with HTTP status ${status}.`, NOT_STARTED),
  badCard: (problem: string) =>
    new RouterError('A2A_INVALID_RESPONSE', `The peer's Agent Card ${problem}`, NOT_STARTED),
  unsafeCard: () =>
    new RouterError(
      'UNSAFE_AGENT_CARD',
      "The peer's Agent Card points to another origin, which is not followed. If you trust that one, use its URL.",
      NOT_STARTED,
    ),
  unsafePort: (url: string) =>
    new RouterError(
      'UNSAFE_AGENT_CARD',
      `The Agent Card at cardUrl is on another origin, so it cannot choose the peer's port. If you trust ${url}, use that as url.`,
      NOT_STARTED,
    ),
  /** Whatever kept the card from being read, no message was sent. */
  noCard({ code, message, outcome, retryable, limit }: RouterError): RouterError {
    if (code === 'A2A_INVALID_SSE') return peerErrors.badCard('is not JSON.');
    if (code === 'OUTPUT_TOO_LARGE') return peerErrors.badCard('is too large.');
    if (outcome === 'unknown') return peerErrors.unreachable(message.replace(/\.$/, ''));
    return new RouterError(code, message, { ...NOT_STARTED, retryable, limit });
  },
  neverSent: () => new RouterError('A2A_NOT_SENT', 'The message had not been sent to the peer.', NOT_STARTED),

  broken: (what: string) =>
    new RouterError('A2A_TRANSPORT_AMBIGUOUS', `The call to the peer broke off (${what}).`, UNKNOWN),
  silent: (seconds: number) =>
    new RouterError('A2A_TIMEOUT', `The peer sent nothing for ${seconds} seconds.`, UNKNOWN),
  failed: (words: string) =>
    new RouterError('A2A_PEER_ERROR', `The peer reported an error: ${JSON.stringify(words)}.`, UNKNOWN),
  garbled: (problem: string) =>
    new RouterError('A2A_INVALID_SSE', `The peer's reply cannot be read: ${problem}.`, UNKNOWN),
  mismatch: () =>
    new RouterError(
      'CORRELATION_MISMATCH',
      'The peer spoke of another task or context than this one.',
      UNKNOWN,
    ),
  forgotten: () =>
    new RouterError(
      'A2A_TASK_NOT_FOUND',
      'The peer no longer knows the task; it may have restarted.',
      UNKNOWN,
    ),
  answerNotSeen: () =>
    new RouterError('A2A_TRANSPORT_AMBIGUOUS', 'The peer does not show that it got the answer.', UNKNOWN),
  notIdentified: () => new RouterError('A2A_NO_EVIDENCE', 'No task of the peer names the message.', UNKNOWN),
  notStopped: () =>
    new RouterError('A2A_NOT_STOPPED', 'The peer did not confirm that it has stopped.', UNKNOWN),

  tooLarge: (limit: string) =>
    new RouterError(
      'OUTPUT_TOO_LARGE',
      `The peer's reply passed the limit of ${limit}. The work has run, in whole or in part, and was not run again.`,
    ),
  tooManyBytes: (): RouterError => peerErrors.tooLarge(`${MAX_REPLY_BYTES} bytes`),
  tooManyValues: (): RouterError => peerErrors.tooLarge(`${MAX_VALUES} JSON values`),
};
