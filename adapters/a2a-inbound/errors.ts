import { messageOf, RouterError } from '../../core/index.js';

export const inboundErrors = {
  portInUse: (address: string) =>
    new RouterError(
      'PORT_IN_USE',
      `${address} is in use by another program. Stop that program, or set another port (\`port\`, or CODEX_A2A_PORT).`,
    ),
  cannotListen: (address: string, cause: unknown) =>
    new RouterError(
      'CANNOT_LISTEN',
      `Cannot listen on ${address} (${messageOf(cause)}). Set a host of this machine, and a port that you may open.`,
    ),

  notFound: () =>
    new RouterError('NOT_FOUND', 'Nothing is served here. POST to /, or GET /.well-known/agent-card.json.'),
  notJson: () =>
    new RouterError('UNSUPPORTED_MEDIA_TYPE', 'Send the request with "Content-Type: application/json".'),
  foreignHost: () =>
    new RouterError(
      'FORBIDDEN',
      'The Host header does not name this router. Set publicUrl or allowedHosts, and a token.',
    ),
  fromBrowser: () => new RouterError('FORBIDDEN', 'Web pages of other origins may not call this router.'),
  throughProxy: () =>
    new RouterError(
      'FORBIDDEN',
      'The request came through a proxy, and this router has no token. Give it one.',
    ),
  unauthenticated: () =>
    new RouterError('UNAUTHENTICATED', 'Send the router\'s token as "Authorization: Bearer <token>".'),
  bodyTooLarge: (limit: number) =>
    new RouterError('REQUEST_TOO_LARGE', `The request is larger than ${limit} bytes.`),
  badHttp: () => new RouterError('INVALID_REQUEST', 'The request is not valid HTTP.'),

  parseError: () => new RouterError('PARSE_ERROR', 'The body is not valid JSON in UTF-8.'),
  tooDeep: (limit: number) =>
    new RouterError('INVALID_REQUEST', `The JSON is nested more than ${limit} levels deep.`),
  badEnvelope: (problem: string) =>
    new RouterError('INVALID_REQUEST', `Not a JSON-RPC 2.0 request: ${problem}`),
  methodNotFound: (known: string[]) =>
    new RouterError('METHOD_NOT_FOUND', `There is no such method. Use one of: ${known.join(', ')}.`),
  versionNotSupported: () =>
    new RouterError(
      'VERSION_NOT_SUPPORTED',
      'This agent speaks A2A 1.0. Send "A2A-Version: 1.0" and its method names.',
    ),
  pushNotSupported: () =>
    new RouterError(
      'PUSH_NOTIFICATION_NOT_SUPPORTED',
      'This agent sends no push notifications. Stream or poll instead.',
    ),
  noExtendedCard: () => new RouterError('UNSUPPORTED_OPERATION', 'This agent has no extended card.'),
};

const HTTP_STATUS: Record<string, number> = {
  PARSE_ERROR: 400,
  INVALID_REQUEST: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  REQUEST_TOO_LARGE: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
};

/** The status of an error that arises before a request is understood. */
export function httpStatusOf({ code }: RouterError): number {
  return HTTP_STATUS[code] ?? 500;
}

const A2A_CODES: Record<string, number> = {
  TASK_NOT_FOUND: -32001,
  TASK_NOT_CANCELABLE: -32002,
  PUSH_NOTIFICATION_NOT_SUPPORTED: -32003,
  UNSUPPORTED_OPERATION: -32004,
  CONTENT_TYPE_NOT_SUPPORTED: -32005,
  INVALID_AGENT_RESPONSE: -32006,
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: -32007,
  EXTENSION_SUPPORT_REQUIRED: -32008,
  VERSION_NOT_SUPPORTED: -32009,
};

/** Router errors that A2A knows under a wider name. */
const UNSUPPORTED_OPERATIONS = ['TASK_NOT_ASKING', 'TASK_ENDED', 'CONTEXT_NOT_OPEN'];

function jsonRpcCodeOf({ code, field, retryable }: RouterError): number {
  if (code === 'PARSE_ERROR') return -32700;
  if (code === 'METHOD_NOT_FOUND') return -32601;
  if (code in HTTP_STATUS) return -32600;
  if (field !== undefined || code.startsWith('INVALID_')) return -32602;
  return retryable ? -32000 : -32603;
}

export interface JsonRpcError {
  code: number;
  message: string;
  data: Record<string, unknown>[];
}

export function jsonRpcErrorOf(error: RouterError): JsonRpcError {
  const { message, field, retryable } = error;
  const reason = UNSUPPORTED_OPERATIONS.includes(error.code) ? 'UNSUPPORTED_OPERATION' : error.code;
  const info = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason,
    domain: 'a2a-protocol.org',
    ...(retryable && { metadata: { retryable: 'true' } }),
  };
  const badRequest = {
    '@type': 'type.googleapis.com/google.rpc.BadRequest',
    fieldViolations: [{ field, description: message }],
  };
  return {
    code: A2A_CODES[reason] ?? jsonRpcCodeOf(error),
    message,
    data: field ? [info, badRequest] : [info],
  };
}

export type RequestId = string | number | null;

export function errorResponse(id: RequestId, error: RouterError): object {
  return { jsonrpc: '2.0', id, error: jsonRpcErrorOf(error) };
}
