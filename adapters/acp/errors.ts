import { isRecord, messageOf, RouterError } from '../../core/index.js';
import type { Limit } from './limits.js';
import type { Preset } from './preset.js';

const NOT_STARTED = { outcome: 'not-started' } as const;
const SEND_AGAIN = 'send the message again with a new messageId';
const GO_ON = 'What it had done by then stays. Send a follow-up in the same context to go on.';
const AS_ACP = 'Check that `command` and `args` start it as an ACP agent; many need a flag such as --acp.';
const IN_SANDBOX = 'If it has to write a folder of its own, name that in `home`.';
const QUOTED_CHARACTERS = 500;

/** The agent answered a request with an error. */
export class Refusal extends Error {
  /** The SDK words every throw in an agent as "Internal error", and puts what was thrown in `data`. */
  constructor(
    { message, data }: { message: string; data?: unknown },
    /** The limit that it tells of. */
    readonly limit?: Limit,
  ) {
    const detail = isRecord(data) ? (data.details ?? data.message) : data;
    super(typeof detail === 'string' && !message.includes(detail) ? `${message}: ${detail}` : message);
  }
}

/** For a caller: the end of the agent's words, without the addresses of its provider. */
function quoted(words: string): string {
  return words
    .trim()
    .replace(/\b(https?|wss?):\/\/[^\s,)]+/g, '…')
    .slice(-QUOTED_CHARACTERS)
    .toWellFormed();
}

export const acpErrors = {
  notFound: (cause: unknown, preset?: Preset) =>
    new RouterError(
      'ACP_AGENT_NOT_FOUND',
      preset
        ? `${preset.title} is not installed: \`${preset.command}\` cannot be run. Install it with \`${preset.install}\`, or give its path in \`command\`.`
        : "The agent's command is not installed, or cannot be run. Install it, or give its path in `command`.",
      { ...NOT_STARTED, cause },
    ),
  leftAtStart: (how: string, cause: unknown) =>
    new RouterError(
      'ACP_DID_NOT_START',
      `The agent ended (${how}) before it was ready. ${AS_ACP} ${IN_SANDBOX}`,
      {
        ...NOT_STARTED,
        cause,
      },
    ),
  notAcp: (cause: unknown) =>
    new RouterError(
      'ACP_NOT_SPOKEN',
      `The agent printed something else in place of the protocol. ${AS_ACP}`,
      {
        ...NOT_STARTED,
        cause,
      },
    ),
  silent: (method: string, seconds: number, cause?: unknown) =>
    new RouterError(
      'ACP_AGENT_SILENT',
      `The agent did not answer ${method} within ${seconds} seconds. ${AS_ACP} If it is only slow, raise \`startSeconds\`.`,
      { ...NOT_STARTED, cause },
    ),
  otherVersion: (found: unknown, known: number) =>
    new RouterError(
      'ACP_VERSION_MISMATCH',
      `The agent speaks version ${String(found)} of the protocol, and the router version ${known}. Install a release of the agent that speaks it.`,
      NOT_STARTED,
    ),
  didNotStart: (cause: unknown) =>
    new RouterError(
      'ACP_DID_NOT_START',
      'The agent could not begin the work. Check that it runs in the workspace; `a2a-router doctor` shows its words.',
      { ...NOT_STARTED, cause },
    ),
  loginRequired: (ways: string[], preset: Preset | undefined, outcome?: 'not-started') =>
    new RouterError(
      'ACP_LOGIN_REQUIRED',
      preset
        ? `${preset.title} needs a login. ${preset.login} Do that as the user who runs the router, then ${SEND_AGAIN}.`
        : `The agent needs a login${ways.length > 0 ? ` (it offers: ${ways.join(', ')})` : ''}. ` +
            `Log in with its own command, as the user who runs the router, then ${SEND_AGAIN}. Its sandbox hides the logins of other agents, so name the folder of its own in \`home\`.`,
      { outcome },
    ),
  unknownMode: (mode: string, offered: string[]) =>
    new RouterError(
      'ACP_MODE_NOT_FOUND',
      `The agent has no mode ${JSON.stringify(mode)}. ` +
        (offered.length > 0
          ? `Set \`mode\` to one of: ${offered.join(', ')}.`
          : 'It offers none, so leave `mode` out.'),
      NOT_STARTED,
    ),
  unknownModel: (model: string) =>
    new RouterError(
      'ACP_MODEL_NOT_FOUND',
      `The agent offers no model ${JSON.stringify(model)}. Nothing ran.`,
      NOT_STARTED,
    ),
  workspaceGone: () =>
    new RouterError(
      'WORKSPACE_NOT_FOUND',
      `The agent's workspace no longer exists. Restore it, then ${SEND_AGAIN}.`,
      NOT_STARTED,
    ),
  sessionBusy: () =>
    new RouterError(
      'ACP_SESSION_BUSY',
      `The agent has not stopped this context's canceled turn. It is started anew once its other turns have ended; then ${SEND_AGAIN}.`,
      { ...NOT_STARTED, retryable: true },
    ),
  blankInput: () =>
    new RouterError('INVALID_PARAMS', 'message.parts holds no text.', { field: 'message.parts' }),
  fileNotTaken: (at: number) =>
    new RouterError(
      'CONTENT_TYPE_NOT_SUPPORTED',
      `message.parts[${at}] is a file that this agent does not take. Send it as UTF-8 text, or put it in the workspace.`,
      { field: `message.parts[${at}]` },
    ),
  neverSent: () => new RouterError('ACP_NOT_ASKED', 'The message had not reached the agent.', NOT_STARTED),
  exited: (how: string) =>
    new RouterError(
      'ACP_AGENT_EXITED',
      `The agent ended (${how}) during the turn, and is started anew for the next message.`,
      { outcome: 'unknown' },
    ),
  interrupted: () =>
    new RouterError(
      'TURN_INTERRUPTED',
      `The router stopped the agent before its turn had finished. ${GO_ON}`,
    ),
  cannotGoOn: ({ code, message, cause }: RouterError) =>
    new RouterError(code, `The agent had begun the task, and could not be given your reply. ${message}`, {
      cause,
    }),
  turnFailed: (words: string) =>
    new RouterError('ACP_TURN_FAILED', `The agent could not finish the turn (${quoted(words)}). ${GO_ON}`),
  atLimit({ kind, resetsAt }: Limit, words: string): RouterError {
    const said = quoted(words.replace(/^Internal error: /, ''));
    const [code, message] =
      kind === 'rate'
        ? ['PROVIDER_RATE_LIMITED', `The model provider limits the rate of requests (${said}). Wait a while.`]
        : [
            'PROVIDER_USAGE_LIMIT',
            `The agent's account has reached its usage limit (${said}). Raise it, or wait for its reset.`,
          ];
    return new RouterError(code, message, { limit: { resetsAt }, retryable: kind === 'rate' });
  },
  /** A limit's error, with how to go on from it. */
  afterLimit: ({ code, message, limit, retryable }: RouterError, hasPrompt: boolean) =>
    new RouterError(
      code,
      `${message} ${hasPrompt ? GO_ON : `The agent has not kept the message, so then ${SEND_AGAIN}.`}`,
      {
        limit,
        retryable,
        ...(!hasPrompt && NOT_STARTED),
      },
    ),
  lostWhileParked: () =>
    new RouterError(
      'ACP_SESSION_LOST',
      'The agent could not resume its session after the wait for a limit, so it no longer knows the task. What it had done stays. Send the request again, and say so.',
    ),
  tokenLimit: (said: string) =>
    new RouterError(
      'ACP_MAX_TOKENS',
      `The agent reached its limit of tokens before it had finished. ${GO_ON}${said}`,
    ),
  requestLimit: (said: string) =>
    new RouterError(
      'ACP_MAX_TURN_REQUESTS',
      `The agent reached its limit of model requests for one turn. ${GO_ON}${said}`,
    ),
  unknownStop: (reason: unknown, said: string) =>
    new RouterError(
      'ACP_UNKNOWN_STOP_REASON',
      `The agent stopped for a reason that the router does not know (${String(reason).slice(0, 100)}), so it may not have finished. ${GO_ON}${said}`,
    ),
};

/** Whatever goes wrong before a prompt is sent, no work has begun. */
export function notStarted(error: unknown): RouterError {
  return error instanceof RouterError && error.outcome !== 'unknown' ? error : acpErrors.didNotStart(error);
}

/** The same error with the agent's own words, which only the operator may read. */
export function forOperator({ code, message, outcome, cause }: RouterError): RouterError {
  const words = cause === undefined ? '' : messageOf(cause).trim();
  return new RouterError(code, words ? `${message}\n${words}` : message, { outcome });
}
