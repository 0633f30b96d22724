import { RouterError } from '../../core/index.js';
import { resetTimeIn } from './client/limits.js';
import type { TurnError } from './client/protocol.js';

const NOT_STARTED = { outcome: 'not-started' } as const;
const SEND_AGAIN = 'send the message again with a new messageId';
const GO_ON =
  'What it had done by then stays, and nothing was run again. Send a follow-up in the same context to go on.';

/** Codex refused a request. Its code is nearly always the same, so only the message tells refusals apart. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export function isRefusal(error: unknown, pattern: RegExp): boolean {
  return error instanceof Refusal && pattern.test(error.message);
}

export const codexErrors = {
  notFound: (cause: unknown) =>
    new RouterError(
      'CODEX_NOT_FOUND',
      'Codex is not installed, or cannot be run. Install it with `npm install -g @openai/codex`, ' +
        'or give its path (`bin`, or CODEX_CLI_BIN).',
      { ...NOT_STARTED, cause },
    ),
  didNotStart: (cause: unknown) =>
    new RouterError(
      'CODEX_DID_NOT_START',
      "Codex could not begin the work, and nothing ran. Check that `codex` starts in the workspace; the router's log has its words.",
      { ...NOT_STARTED, cause },
    ),
  notLoggedIn: () =>
    new RouterError(
      'CODEX_NOT_LOGGED_IN',
      `Codex has no account. Run \`codex login\`, then ${SEND_AGAIN}.`,
      NOT_STARTED,
    ),
  noWindowsSandbox: () =>
    new RouterError(
      'NO_SANDBOX',
      'On Windows, only the elevated and the MXC sandbox of Codex can keep your credentials from it, and Codex has not ' +
        'reported either. Set `windows.sandbox = "elevated"` in its config.toml, or run the router in WSL 2. ' +
        'With `sandbox: danger-full-access` it runs unconfined.',
      NOT_STARTED,
    ),
  workspaceGone: () =>
    new RouterError(
      'WORKSPACE_NOT_FOUND',
      `Codex's workspace no longer exists. Restore it, then ${SEND_AGAIN}.`,
      NOT_STARTED,
    ),
  threadBusy: (threadId: string) =>
    new RouterError(
      'CODEX_THREAD_BUSY',
      `This context's thread (${threadId}) is open in another Codex. Close it there, then ${SEND_AGAIN}.`,
      { ...NOT_STARTED, retryable: true },
    ),
  blankInput: () =>
    new RouterError('INVALID_PARAMS', 'message.parts holds no text.', { field: 'message.parts' }),
  inputTooLarge: (limit: number) =>
    new RouterError(
      'CODEX_INPUT_TOO_LARGE',
      `Codex takes at most ${limit} characters of text. Put the rest in a file in its workspace.`,
      { field: 'message.parts' },
    ),
  neverSent: () => new RouterError('CODEX_NOT_ASKED', 'The message had not reached Codex.', NOT_STARTED),
  exited: (cause: unknown) =>
    new RouterError('CODEX_EXITED', 'Codex exited during the turn.', { outcome: 'unknown', cause }),
  silent: (method: string) =>
    new RouterError('CODEX_SILENT', `Codex did not answer ${method}.`, { outcome: 'unknown' }),
  noEvidence: (cause: unknown) =>
    new RouterError('CODEX_NO_EVIDENCE', "Codex's record of the turn cannot be read.", {
      outcome: 'unknown',
      cause,
    }),
  noRecord: () =>
    new RouterError('CODEX_NO_RECORD', 'Codex or the router stopped, and Codex has no record of the turn.'),
  interrupted: () =>
    new RouterError('TURN_INTERRUPTED', `Codex or the router stopped before the turn had finished. ${GO_ON}`),
  providerUnreachable: () =>
    new RouterError(
      'PROVIDER_UNREACHABLE',
      "Codex cannot reach its model provider. Check the network and the provider in Codex's config.toml, then send a follow-up.",
      { retryable: true },
    ),
};

/** The provider's own words, without the addresses that Codex adds to them. */
function quoted(message: string): string {
  return message.replace(/(, url: )?\b(https?|wss?):\/\/[^\s,)]+/g, '').slice(0, 500);
}

/** What a failed turn tells the caller. */
export function turnFailure(error: TurnError | null, failedAt = new Date()): RouterError {
  const info = error?.codexErrorInfo ?? 'other';
  const [kind, detail] = typeof info === 'string' ? [info] : (Object.entries(info)[0] ?? ['other']);
  const status = detail?.httpStatusCode ?? 0;
  const later = { retryable: true };
  const limit = { resetsAt: resetTimeIn(error?.message ?? '', failedAt) };

  if (kind === 'unauthorized' || status === 401) {
    const text =
      "The model provider refused Codex's credentials (401). Run `codex login` or renew the API key";
    return new RouterError('PROVIDER_UNAUTHORIZED', `${text}, then ${SEND_AGAIN}.`);
  }
  if (kind === 'rateLimitExceeded' || status === 429) {
    const text = 'The model provider limits the rate of requests (429). Wait a while, then send a follow-up.';
    return new RouterError('PROVIDER_RATE_LIMITED', text, { ...later, limit });
  }
  // No wait lifts this one.
  if (error?.message.startsWith('To use Codex with your ChatGPT plan'))
    return new RouterError(
      'PROVIDER_USAGE_LIMIT',
      "The plan of Codex's account does not include Codex. Change it, then send a follow-up.",
    );
  if (kind.endsWith('LimitExceeded')) {
    const text =
      "Codex's account has reached its usage limit. Raise it or wait for its reset, then send a follow-up.";
    return new RouterError('PROVIDER_USAGE_LIMIT', text, { limit });
  }
  if (kind === 'contextWindowExceeded') {
    return new RouterError(
      'CONTEXT_WINDOW_EXCEEDED',
      'The conversation no longer fits the model. Send a follow-up, for which Codex shortens it, or start a new context.',
    );
  }
  if (kind === 'serverOverloaded' || kind === 'internalServerError' || status >= 500) {
    const text = 'The model provider is overloaded or failing. Wait a while, then send a follow-up.';
    return new RouterError('PROVIDER_UNAVAILABLE', text, later);
  }
  if (kind.endsWith('ConnectionFailed') && status === 0) return codexErrors.providerUnreachable();
  return new RouterError(
    'CODEX_TURN_FAILED',
    `Codex could not finish the turn: ${quoted(error?.message ?? 'it gave no reason')}`,
  );
}

/** Whatever goes wrong before the turn is started, no work has begun. */
export function notStarted(error: unknown): never {
  throw error instanceof RouterError && error.outcome !== 'unknown' ? error : codexErrors.didNotStart(error);
}
