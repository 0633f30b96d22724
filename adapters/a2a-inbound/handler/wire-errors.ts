import type { status as grpcStatus } from '@grpc/grpc-js';
import type { RouterError } from '../../../core/index.js';

type Codes = [jsonRpc: number, http: number, status: keyof typeof grpcStatus];

/** Errors of the transport, which have their HTTP status on JSON-RPC too. */
const OF_TRANSPORT: Record<string, Codes> = {
  UNAUTHENTICATED: [-32600, 401, 'UNAUTHENTICATED'],
  FORBIDDEN: [-32600, 403, 'PERMISSION_DENIED'],
  NOT_FOUND: [-32600, 404, 'NOT_FOUND'],
  REQUEST_TOO_LARGE: [-32600, 413, 'INVALID_ARGUMENT'],
  UNSUPPORTED_MEDIA_TYPE: [-32005, 415, 'INVALID_ARGUMENT'],
  RATE_LIMITED: [-32000, 429, 'RESOURCE_EXHAUSTED'],
};

const OF_A2A: Record<string, Codes> = {
  PARSE_ERROR: [-32700, 400, 'INVALID_ARGUMENT'],
  INVALID_REQUEST: [-32600, 400, 'INVALID_ARGUMENT'],
  METHOD_NOT_FOUND: [-32601, 404, 'UNIMPLEMENTED'],
  TASK_NOT_FOUND: [-32001, 404, 'NOT_FOUND'],
  TASK_NOT_CANCELABLE: [-32002, 400, 'FAILED_PRECONDITION'],
  PUSH_NOTIFICATION_NOT_SUPPORTED: [-32003, 400, 'FAILED_PRECONDITION'],
  UNSUPPORTED_OPERATION: [-32004, 400, 'FAILED_PRECONDITION'],
  CONTENT_TYPE_NOT_SUPPORTED: [-32005, 400, 'INVALID_ARGUMENT'],
  INVALID_AGENT_RESPONSE: [-32006, 500, 'INTERNAL'],
  EXTENSION_SUPPORT_REQUIRED: [-32008, 400, 'FAILED_PRECONDITION'],
  VERSION_NOT_SUPPORTED: [-32009, 400, 'FAILED_PRECONDITION'],
};

/** Router errors that A2A knows under a wider name. */
const UNSUPPORTED_OPERATIONS = ['TASK_NOT_ASKING', 'TASK_ENDED', 'CONTEXT_NOT_OPEN'];

function codesOf(reason: string, { field, retryable, cause }: RouterError): Codes {
  const known = OF_TRANSPORT[reason] ?? OF_A2A[reason];
  if (known) return known;
  if (field !== undefined || reason.startsWith('INVALID_')) return [-32602, 400, 'INVALID_ARGUMENT'];
  // A client takes a 5xx to mean that its message may have run, so a plain refusal gets none.
  if (retryable)
    return reason === 'SERVER_OVERLOADED' || reason === 'BUDGET_EXCEEDED'
      ? [-32000, 429, 'RESOURCE_EXHAUSTED']
      : [-32000, 503, 'UNAVAILABLE'];
  return cause === undefined ? [-32603, 400, 'FAILED_PRECONDITION'] : [-32603, 500, 'INTERNAL'];
}

/** An error in the terms of each binding. */
export function wireErrorOf(error: RouterError) {
  const { message, field, retryable } = error;
  const reason = UNSUPPORTED_OPERATIONS.includes(error.code) ? 'UNSUPPORTED_OPERATION' : error.code;
  const [jsonRpc, http, status] = codesOf(reason, error);
  // These two codes alone do not tell a client whether its message was taken.
  const isRefusal =
    (jsonRpc === -32603 || jsonRpc === -32000) &&
    error.cause === undefined &&
    error.outcome !== 'unknown' &&
    reason !== 'ROUTER_STOPPING';
  const metadata =
    retryable || isRefusal
      ? { ...(retryable && { retryable: 'true' }), ...(isRefusal && { refused: 'true' }) }
      : undefined;
  const info = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason,
    domain: 'a2a-protocol.org',
    metadata,
  };
  const badRequest = {
    '@type': 'type.googleapis.com/google.rpc.BadRequest',
    fieldViolations: [{ field, description: message }],
  };
  const details = field ? [info, badRequest] : [info];
  return {
    jsonRpc: {
      status: reason in OF_TRANSPORT ? http : 200,
      error: { code: jsonRpc, message, data: details },
    },
    rest: { status: http, error: { code: http, status, message, details } },
    grpc: { status, message, reason, metadata, field },
  };
}
