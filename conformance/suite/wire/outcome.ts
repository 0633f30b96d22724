export interface WireError {
  /** The JSON-RPC code, the HTTP status or the name of the gRPC status. */
  code: unknown;
  details: unknown;
}

/** What a reply, or an event of a stream, holds on any binding. */
export interface Outcome {
  result?: unknown;
  error?: WireError;
}
