import type { Logger } from 'pino';
import { stateName } from '../model/states.js';
import type { Problem } from '../model/validation.js';
import type { TaskState } from '../model/wire.js';
import { brand } from './brand.js';
import type { Finding } from './description.js';

export interface RouterErrorOptions {
  /** The same request may succeed later. */
  retryable?: boolean;
  /** How long to wait before that, if it is known. */
  retryAfterSeconds?: number;
  /**
   * For a backend's errors. `not-started`: nothing ran, so a fallback may take the turn.
   * `unknown`: the work may have run or may still be running, so `recover` is asked.
   */
  outcome?: 'not-started' | 'unknown';
  /** For a backend's errors: the agent has stopped at a usage or rate limit, which `onLimit: 'wait'` waits out. */
  limit?: { resetsAt?: Date };
  /** On an error that ends the search for proof: the code of what left the outcome unknown. */
  unknownCause?: string;
  /** The request field at fault. */
  field?: string;
  /** Kept for the log; never shown to a caller. */
  cause?: unknown;
}

/** An error meant for people. Its message reaches the caller; that of any other error stays in the log. */
export class RouterError extends Error {
  override readonly name: string = 'RouterError';
  readonly retryable: boolean;
  readonly retryAfterSeconds: number | undefined;
  readonly outcome: RouterErrorOptions['outcome'];
  readonly limit: RouterErrorOptions['limit'];
  readonly unknownCause: string | undefined;
  readonly field: string | undefined;

  constructor(
    readonly code: string,
    message: string,
    options: RouterErrorOptions = {},
  ) {
    super(message, { cause: options.cause });
    this.retryable = options.retryable ?? false;
    this.retryAfterSeconds = options.retryAfterSeconds;
    this.outcome = options.outcome;
    this.limit = options.limit;
    this.unknownCause = options.unknownCause;
    this.field = options.field;
  }

  override toString(): string {
    return `${this.code}: ${this.message}`;
  }
}

/** Mistakes in a config, one line each: file, key path, fix. */
export class ConfigError extends RouterError {
  override readonly name = 'ConfigError';

  constructor(
    readonly problems: Problem[],
    readonly file = 'config',
  ) {
    const lines = problems.map(({ path, message }) => [file, path, message].filter(Boolean).join(': '));
    super('INVALID_CONFIG', lines.join('\n'));
  }

  override toString(): string {
    return this.message;
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && 'code' in error && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error that may be shown to a caller. Any other is logged, and replaced by one that says nothing of it. */
export function publicError(error: unknown, log: Logger): RouterError {
  const shown = error instanceof RouterError ? error : errors.internal(error);
  if (shown.cause !== undefined) log.error({ err: shown.cause, code: shown.code }, 'request failed');
  return shown;
}

/** The finding for a check that has thrown. */
export function failedFinding(id: string, error: unknown): Finding {
  const code = error instanceof RouterError ? error.code : undefined;
  const lines =
    error instanceof ConfigError
      ? error.problems.map(({ path, message }) => `${path}: ${message}`)
      : [messageOf(error)];
  return { id, ok: false, code, message: lines.join('\n') };
}

const SEE_LOG = "The router's log has the cause.";

/** Only an error with a cause is logged, and code may throw `undefined`. */
const unexpected = (cause: unknown) => ({ cause: cause ?? new Error('Failed with no reason given.') });

/** Every error of the core. An adapter keeps its own catalogue in its `errors.ts`. */
export const errors = {
  invalidParams: ({ path, message }: Problem) =>
    new RouterError('INVALID_PARAMS', `${path || 'params'} ${message}`, { field: path }),
  agentNotFound: (agent: string, known: string[]) =>
    new RouterError(
      'AGENT_NOT_FOUND',
      `There is no agent ${JSON.stringify(agent)}. Use one of: ${known.join(', ')}.`,
    ),
  taskNotFound: () => new RouterError('TASK_NOT_FOUND', 'There is no task with this id.'),
  taskPruned: () =>
    new RouterError(
      'TASK_NOT_FOUND',
      'This messageId was used for a task that has ended and been pruned. Nothing was run again.',
    ),
  contextNotFound: () => new RouterError('CONTEXT_NOT_FOUND', 'There is no context with this id.'),
  taskContextMismatch: () =>
    new RouterError(
      'TASK_CONTEXT_MISMATCH',
      'The task belongs to another context. Leave out the contextId.',
      {
        field: 'message.contextId',
      },
    ),
  idempotencyConflict: () =>
    new RouterError(
      'IDEMPOTENCY_CONFLICT',
      'This messageId was already used for a different message. Give each message its own messageId.',
      { field: 'message.messageId' },
    ),
  taskNotAsking: (state: TaskState) =>
    new RouterError(
      'TASK_NOT_ASKING',
      `The task is ${stateName(state)} and takes no answer. To go on, send the message with the contextId only.`,
    ),
  taskEnding: () =>
    new RouterError(
      'TASK_NOT_ASKING',
      'The task is ending and takes no more messages. To go on, send the message with the contextId only.',
    ),
  tooMuchSteering: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `${limit} messages to this task have yet to reach its agent, which is the limit. Send this one again later.`,
      { retryable: true },
    ),
  questionMoved: () =>
    new RouterError(
      'TASK_NOT_ASKING',
      'That question is no longer open, and the task now asks another. Read the task again.',
    ),
  taskEnded: (state: TaskState) =>
    new RouterError(
      'TASK_ENDED',
      `The task is ${stateName(state)} and has no more events. Get the task instead.`,
    ),
  taskNotCancelable: (state: TaskState) =>
    new RouterError('TASK_NOT_CANCELABLE', `The task is already ${stateName(state)}.`),
  contentTypeNotSupported: (field: string, found: string, modes: string[]) =>
    new RouterError(
      'CONTENT_TYPE_NOT_SUPPORTED',
      `${field} is ${found.slice(0, 100)}, which this agent does not take. It takes: ${modes.join(', ')}.`,
      { field },
    ),
  contextClosed: () => new RouterError('CONTEXT_NOT_OPEN', 'The context is closed. Start a new one.'),
  contextBusy: (taskId: string) =>
    new RouterError(
      'CONTEXT_BUSY',
      `Task ${taskId} of this context has not ended. Wait for it or cancel it.`,
    ),
  taskIdRequired: (taskId: string) =>
    new RouterError(
      'TASK_ID_REQUIRED',
      `Task ${taskId} of this context waits for an answer. Give its id, or cancel it.`,
    ),
  contextConflict: () =>
    new RouterError(
      'CONTEXT_CONFLICT',
      'The conversation and the context do not belong together. Give only one of them.',
    ),
  serverOverloaded: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `The queue is full (${limit} waiting). Nothing was started; send the message again later.`,
      { retryable: true },
    ),
  tooManyWaiting: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `${limit} tasks of this agent wait for an answer, which is the limit. Nothing was started; answer or cancel some.`,
      { retryable: true },
    ),
  /** For a call that fails once it has had its effect, which `done` names. */
  afterEffect: (done: string, { code, message, retryable, cause }: RouterError) =>
    new RouterError(code, `${done} ${message}`, { retryable, cause }),
  tooManyStreams: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `${limit} streams and waits are open, which is the limit. Nothing was started; try again later.`,
      { retryable: true },
    ),
  routerStopping: () =>
    new RouterError(
      'ROUTER_STOPPING',
      'The router is stopping. Accepted tasks are kept: ask again, with the same messageId, once it runs.',
      { retryable: true },
    ),
  internal: (cause: unknown) =>
    new RouterError('INTERNAL_ERROR', `The router failed. ${SEE_LOG}`, unexpected(cause)),

  pluginFailed: (plugin: string, hook: string, cause: unknown) =>
    new RouterError(
      'PLUGIN_FAILED',
      `Plugin "${plugin}" failed in its ${hook} hook. ${SEE_LOG}`,
      unexpected(cause),
    ),
  finishHung: () =>
    new RouterError(
      'PLUGIN_FAILED',
      'The turn had finished, but a plugin did not return from its finish hook.',
    ),
  startFailed: (what: string, cause: unknown) =>
    new RouterError('START_FAILED', `${what} failed to start: ${messageOf(cause)}`, { cause }),
  backendFailed: (backend: string, cause: unknown, outcome?: 'unknown') =>
    new RouterError('BACKEND_FAILED', `Backend "${backend}" failed. ${SEE_LOG}`, {
      ...unexpected(cause),
      outcome,
    }),
  stopUnconfirmed: () =>
    new RouterError('STOP_UNCONFIRMED', 'The backend did not confirm that it has stopped.', {
      outcome: 'unknown',
    }),
  stoppedBeforeStart: () =>
    new RouterError('STOPPED_BEFORE_START', 'The turn was stopped before it started.', {
      outcome: 'not-started',
    }),
  invalidAgentResponse: ({ path, message }: Problem) =>
    new RouterError(
      'INVALID_AGENT_RESPONSE',
      `The agent's output is not valid: ${path || 'an event'} ${message}`,
    ),
  outputTooLarge: (limit: string) =>
    new RouterError(
      'OUTPUT_TOO_LARGE',
      `The agent's output passed the limit of ${limit}, so the turn was stopped.`,
    ),
  turnDeadline: (seconds: number, stopped: boolean) =>
    new RouterError(
      'TURN_DEADLINE',
      `The turn passed its deadline of ${seconds} seconds and ${stopped ? 'was stopped' : 'may still be running'}. ` +
        "Send a follow-up to go on, or raise the agent's deadlineSeconds.",
    ),
  turnStalled: (seconds: number) =>
    new RouterError(
      'TURN_STALLED',
      `The agent gave no sign of life for ${seconds} seconds, so it was told to stop. ` +
        "Send a follow-up to go on, or raise the agent's stallSeconds.",
    ),
  routerRestarted: () =>
    new RouterError('ROUTER_RESTARTED', 'The router stopped while the turn was running.', {
      outcome: 'unknown',
    }),
  /** For `recover` to throw when checking again cannot bring proof. */
  noProof: () => new RouterError('NO_PROOF', 'There is no proof of the outcome.', { outcome: 'unknown' }),
  /** The last word on work of which there is no proof either way. */
  outcomeUnknown: (cause: RouterError) =>
    new RouterError(
      'OUTCOME_UNKNOWN',
      `${cause.message} The work may have run, in whole or in part, and was not run again. Check its effects before you send it again.`,
      { unknownCause: cause.code },
    ),
  promptNotKept: () =>
    new RouterError(
      'PROMPT_NOT_KEPT',
      'The router stopped before it had passed the message on, and private messages are not kept. Nothing ran; send it anew.',
      { retryable: true },
    ),
  agentRemoved: (agent: string, began: boolean) =>
    new RouterError(
      'AGENT_REMOVED',
      `Agent "${agent}", or the backend that had this task, is no longer in the router's config. ` +
        (began ? 'The work had begun and its outcome is not known.' : 'The task never started.'),
    ),
  agentsInUse: (tasks: { id: string; agent: string; status: { state: TaskState } }[]) =>
    new RouterError(
      'AGENT_IN_USE',
      [
        'The new config drops an agent that has open tasks:',
        ...tasks.slice(0, 20).map(({ id, agent, status }) => `  ${id}  ${agent}  ${stateName(status.state)}`),
        ...(tasks.length > 20 ? ['  and more'] : []),
        'Keep the agent until they have ended, or cancel them. With --force, those that are not running fail.',
      ].join('\n'),
    ),
  notReloadable: () =>
    new RouterError(
      'NOT_RELOADABLE',
      'The program that runs this router has given it no config to read again.',
    ),
  backendChanged: (before: string) =>
    new RouterError(
      'BACKEND_CHANGED',
      `The task began on the backend "${before}", which its agent no longer has.`,
      { outcome: 'unknown' },
    ),
  staleTurn: () => new RouterError('STALE_TURN', 'The task has ended or another runner has claimed it.'),

  storeUnavailable: (cause: unknown) =>
    new RouterError(
      'STORE_UNAVAILABLE',
      'The router cannot use its store, which may be full or away. Send the same request again later.',
      { retryable: true, cause },
    ),
  storeDamaged: (cause: unknown) =>
    new RouterError(
      'STORE_DAMAGED',
      "The router's store is damaged, and nothing more is written to it. Its operator has to restore a backup.",
      { cause },
    ),
  notErased: (cause: unknown) =>
    new RouterError(
      'NOT_ERASED',
      `The tasks are pruned, but their text could not be erased from the database's files (${messageOf(cause)}). ` +
        'That needs free space for two copies of what is left, and no other reader. Prune again.',
      { retryable: true },
    ),
  storeTooNew: (file: string, found: number, known: number) =>
    new RouterError(
      'STORE_TOO_NEW',
      `${file} has format ${found}, and this a2a-router reads up to ${known}. It was left untouched. Upgrade a2a-router.`,
    ),
  storeUnreadable: (file: string, cause: unknown) =>
    new RouterError(
      'STORE_UNREADABLE',
      `${file} cannot be opened (${messageOf(cause)}). It was left untouched. Restore it, or choose another stateDir.`,
    ),
  nothingStored: (folder: string) =>
    new RouterError('NOTHING_STORED', `${folder} holds no tasks. For another router, give its --config.`),
  handedOver: (note: string) =>
    new RouterError(
      'STATE_COPIED',
      `This state was copied to another store, where its open tasks go on. To run them here instead, stop the routers there and remove ${note}.`,
    ),
  storeElsewhere: (folder: string) =>
    new RouterError(
      'STORE_ELSEWHERE',
      `The router on ${folder} keeps its tasks in a database server. Start it to read or prune them, and back them up with that server's tools.`,
    ),
  stateUnusable: (folder: string, cause: unknown) =>
    new RouterError(
      'STATE_UNUSABLE',
      `${folder} cannot hold the router's state (${messageOf(cause)}). Set stateDir or A2A_ROUTER_STATE_DIR to a folder you own.`,
    ),
  stateLocked: (folder: string, owner: string) =>
    new RouterError(
      'STATE_LOCKED',
      `${folder} is in use by ${owner}. Stop it with \`a2a-router stop\`, or give this router another stateDir.`,
    ),
  routerNotRunning: (folder: string) =>
    new RouterError(
      'ROUTER_NOT_RUNNING',
      `No router runs on ${folder}. Start one with \`a2a-router start\`, or give the --config of yours.`,
    ),
  settingsDiffer: (folder: string, pid: number) =>
    new RouterError(
      'SETTINGS_DIFFER',
      `The router on ${folder} (process ${pid}) has other settings or another version, and is in use. ` +
        'Run `a2a-router reload`, stop it with `a2a-router stop`, or set another A2A_ROUTER_STATE_DIR.',
    ),
  serviceNotFound: (service: string) =>
    new RouterError('SERVICE_NOT_FOUND', `The router's config has no plugin that serves "${service}".`),
  commandNotFound: (name: string) =>
    new RouterError('COMMAND_NOT_FOUND', `The router's config has no plugin for "${name}".`),
  routerGone: () =>
    new RouterError(
      'ROUTER_GONE',
      'The router stopped before it had answered. Accepted tasks are kept: see `a2a-router tasks list`.',
      { retryable: true },
    ),
};

brand(RouterError, 'RouterError');
brand(ConfigError, 'ConfigError');
