import { type Problem, RouterError } from '../../core/index.js';

/** The arguments that have an error code of their own. */
const ARGUMENT_CODES: Record<string, string> = {
  message: 'INVALID_MESSAGE',
  profile: 'UNSUPPORTED_PROFILE',
  mode: 'INVALID_MODE',
  timeout: 'INVALID_TIMEOUT',
  origin: 'INVALID_ORIGIN',
  expected_origin: 'INVALID_ORIGIN',
  conversation_key: 'INVALID_CONVERSATION_KEY',
  status: 'INVALID_STATUS',
  action: 'INVALID_ACTION',
};

export const toolErrors = {
  badArgument: ({ path, message }: Problem) =>
    new RouterError(ARGUMENT_CODES[path.split('.')[0] ?? ''] ?? 'INVALID_ARGUMENTS', `${path} ${message}`),
  messageTooLarge: (limit: number) =>
    new RouterError('MESSAGE_TOO_LARGE', `The message is longer than ${limit} characters. Shorten it.`),
  originMismatch: () => new RouterError('ORIGIN_MISMATCH', 'The job has another origin.'),
  resultMismatch: () =>
    new RouterError(
      'RESULT_MISMATCH',
      "That is not the job's current result_id. Read the job again, then acknowledge.",
    ),
};

const forbidden = (message: string): RouterError =>
  new RouterError('FILE_NOT_ALLOWED', `${message} Nothing was sent.`);

export const fileErrors = {
  notTaken: (why: string) => forbidden(`${why}. Put the text into the message.`),
  outside: (name: string, folder: string) =>
    forbidden(`${JSON.stringify(name)} is not in your working folder, ${folder}, or is a link out of it.`),
  hidden: (name: string) => forbidden(`${JSON.stringify(name)} may hold credentials or other callers' work.`),
  hardLink: (name: string) =>
    forbidden(`${JSON.stringify(name)} is a hard link, whose other names cannot be checked.`),
  unreadable: (name: string, why: string) =>
    new RouterError('FILE_UNREADABLE', `${JSON.stringify(name)} ${why}. Nothing was sent.`),
  tooLarge: (name: string, limit: number) =>
    new RouterError(
      'FILES_TOO_LARGE',
      `With ${JSON.stringify(name)} the files have more than ${limit} bytes. Nothing was sent.`,
    ),
};

/** The router's errors that the tools know under other names, and in their own terms. */
const TRANSLATED: Record<string, { code: string; message: string }> = {
  IDEMPOTENCY_CONFLICT: {
    code: 'idempotency_conflict',
    message: 'This idempotency_key was already used for a different request. Give each request its own key.',
  },
  TASK_NOT_ASKING: {
    code: 'invalid_task_state',
    message:
      'The job has ended, is ending, or no longer asks what this message answers. Nothing was sent. To go on, send the message with its conversation_key and no task_id.',
  },
  TASK_CONTEXT_MISMATCH: {
    code: 'task_conflict',
    message: 'The job belongs to another context. Leave out context_id.',
  },
};

const TO_STEER = 'To add to that job or correct it, send the message with its id as task_id.';

export function refusalOf({ code, message: words, retryable }: RouterError): Record<string, unknown> {
  const message = code === 'CONTEXT_BUSY' ? `${words} ${TO_STEER}` : words;
  return { ok: false, error: { code: code.toLowerCase(), message, ...TRANSLATED[code] }, retryable };
}

const JSON_RPC_CODES: Record<string, number> = {
  PARSE_ERROR: -32700,
  UNSUPPORTED_MEDIA_TYPE: -32005,
  INTERNAL_ERROR: -32603,
};

/** The body of an HTTP error, in the form that the A2A entry gives it, since the two may share a port. */
export function httpErrorBodyOf({ code: reason, message, retryable }: RouterError): object {
  const code = JSON_RPC_CODES[reason] ?? (retryable ? -32000 : -32600);
  const info = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason,
    domain: 'a2a-protocol.org',
    metadata: retryable ? { retryable: 'true' } : undefined,
  };
  return { jsonrpc: '2.0', id: null, error: { code, message, data: [info] } };
}
