/**
 * The private socket carries one call per connection, as lines of JSON: a request, then any number of
 * values, then `done` or an error. After `attach`, the client goes on sending lines too.
 */
export interface ControlRequest {
  method: string;
  params?: unknown;
  agent?: string;
  activities?: true;
}

export type ControlLine =
  { value: unknown } | { done: true } | { error: { code: string; message: string; retryable: boolean } };

export interface RouterInfo {
  pid: number;
  version: string;
  agents: string[];
  facts: Record<string, string>;
  configFile?: string;
}
