import { RouterError } from '../../core/index.js';

const NOT_STARTED = { outcome: 'not-started' } as const;
const UNKNOWN = { outcome: 'unknown' } as const;

/** The peer has answered a call with an A2A error. */
export class PeerRefusal extends RouterError {
  constructor(
    /** The error's A2A name, such as `TASK_NOT_FOUND`. */
    readonly reason: string,
    words: string,
    retryable: boolean,
  ) {
    super('A2A_RPC_ERROR', `The peer refused the call: ${words}`, {
      retryable,
      ...(retryable && NOT_STARTED),
    });
  }
}

export function isRefusal(error: unknown, reason: string): boolean {
  return error instanceof PeerRefusal && error.reason === reason;
}

export const peerErrors = {
  unreachable: (why: string) =>
    new RouterError(
      'A2A_UNREACHABLE',
      `The peer cannot be reached (${why}). Nothing was sent. Check that it runs, and its URL.`,
      {
        ...NOT_STARTED,
        retryable: true,
      },
    ),
  unauthorized: (status: number) =>
    new RouterError(
      'A2A_AUTH',
      `The peer refused the call (${status}). Check the token that it is sent.`,
      NOT_STARTED,
    ),
  rateLimited: () =>
    new RouterError(
      'A2A_RATE_LIMITED',
      'The peer is busy, or limits the rate of calls (429). Nothing ran; try again in a minute.',
      {
        ...NOT_STARTED,
        retryable: true,
      },
    ),
  notFound: () =>
    new RouterError('A2A_NOT_FOUND', 'The peer serves no A2A agent at that URL (404).', NOT_STARTED),
  redirected: (status: number) =>
    new RouterError(
      'A2A_HTTP',
      `The peer answered with a redirect (${status}), which is not followed. Use its final URL.`,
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
  neverSent: () => new RouterError('A2A_NOT_SENT', 'The message had not been sent to the peer.', NOT_STARTED),

  broken: (what: string) =>
    new RouterError('A2A_TRANSPORT_AMBIGUOUS', `The call to the peer broke off (${what}).`, UNKNOWN),
  silent: (seconds: number) =>
    new RouterError('A2A_TIMEOUT', `The peer sent nothing for ${seconds} seconds.`, UNKNOWN),
  flood: (bytes: number) =>
    new RouterError('A2A_INVALID_SSE', `The peer's response passed the limit of ${bytes} bytes.`, UNKNOWN),
  garbled: () =>
    new RouterError(
      'A2A_INVALID_SSE',
      "The peer's response is not valid A2A, or has an event over 4 MiB.",
      UNKNOWN,
    ),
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
};
