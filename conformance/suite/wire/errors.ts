import { demand, type Evidence } from '../check.js';
import type { Binding } from './client.js';
import type { WireError } from './outcome.js';
import { textAt } from './json.js';

/** The table of §5.4, by reason. */
const CODES = {
  TASK_NOT_FOUND: [-32001, 404, 'NOT_FOUND'],
  TASK_NOT_CANCELABLE: [-32002, 400, 'FAILED_PRECONDITION'],
  PUSH_NOTIFICATION_NOT_SUPPORTED: [-32003, 400, 'FAILED_PRECONDITION'],
  UNSUPPORTED_OPERATION: [-32004, 400, 'FAILED_PRECONDITION'],
  CONTENT_TYPE_NOT_SUPPORTED: [-32005, 400, 'INVALID_ARGUMENT'],
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: [-32007, 400, 'FAILED_PRECONDITION'],
  EXTENSION_SUPPORT_REQUIRED: [-32008, 400, 'FAILED_PRECONDITION'],
  VERSION_NOT_SUPPORTED: [-32009, 400, 'FAILED_PRECONDITION'],
  INVALID_PARAMS: [-32602, 400, 'INVALID_ARGUMENT'],
} as const;
const COLUMN = { JSONRPC: 0, 'HTTP+JSON': 1, GRPC: 2 } as const;

export type ErrorName = keyof typeof CODES;

export interface Refusable extends Evidence {
  error?: WireError | undefined;
}

/** The error's detail of a type such as `ErrorInfo`. */
export function detailIn({ error }: Refusable, type: string): unknown {
  const details: unknown[] = Array.isArray(error?.details) ? error.details : [];
  return details.find((detail) => textAt(detail, '@type') === `type.googleapis.com/google.rpc.${type}`);
}

/** Several errors share a status on REST and gRPC, so there the reason tells them apart. */
export function isError(binding: Binding, reply: Refusable, name: ErrorName): boolean {
  if (reply.error?.code !== CODES[name][COLUMN[binding]]) return false;
  const reason = textAt(detailIn(reply, 'ErrorInfo'), 'reason');
  if (binding === 'JSONRPC' || reason === '' || reason === name) return true;
  return name === 'INVALID_PARAMS' && !(reason in CODES);
}

export const isA2aError = ({ error }: Refusable): boolean =>
  Object.values(CODES).some((codes) => codes.some((code) => code === error?.code));

export function demandError(binding: Binding, reply: Refusable, name: ErrorName, occasion: string): void {
  demand(isError(binding, reply, name), `${name} (${CODES[name][COLUMN[binding]]}) for ${occasion}`, reply);
}
