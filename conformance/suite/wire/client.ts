import type { Evidence } from '../check.js';
import type { JsonObject } from './json.js';
import type { Outcome } from './outcome.js';
import type { Stream } from './stream.js';

export type Binding = 'JSONRPC' | 'HTTP+JSON' | 'GRPC';

/** An interface of the card, and how the suite calls it. */
export interface Endpoint {
  url: string;
  tenant: string;
  token: string | undefined;
  /** Sent with every call. */
  headers: Record<string, string>;
  timeoutMs: number;
}

export interface CallOptions {
  /** Stands in for the caller's token. `null` sends none. */
  token?: string | null;
  /** In lower case. `undefined` leaves out a header that is otherwise sent. */
  headers?: Record<string, string | undefined>;
  /** For REST: stands in for the operation's HTTP method. */
  method?: string;
}

export interface Reply extends Evidence, Outcome {
  /** Of HTTP; absent on gRPC. */
  status?: number;
  headers: Record<string, unknown>;
  /** The whole JSON body; absent on gRPC. */
  body?: unknown;
}

/** Speaks one binding. Operations go by their JSON-RPC names, and data is wire JSON that nothing has checked. */
export interface Client {
  readonly binding: Binding;
  readonly endpoint: Endpoint;
  call(operation: string, params: JsonObject, options?: CallOptions): Promise<Reply>;
  stream(operation: string, params: JsonObject, options?: CallOptions): Promise<Stream>;
  close?(): void;
}

export function headersFor(endpoint: Endpoint, options: CallOptions = {}): Record<string, string> {
  const { token = endpoint.token } = options;
  const all = {
    ...endpoint.headers,
    authorization: token ? `Bearer ${token}` : undefined,
    ...options.headers,
  };
  return Object.fromEntries(
    Object.entries(all).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}

/** Headers as a report shows them. */
export function headerLines(headers: Record<string, unknown>): string[] {
  return Object.entries(headers).map(
    ([name, value]) => `${name}: ${/^(authorization|set-cookie)$/.test(name) ? '[hidden]' : String(value)}`,
  );
}
