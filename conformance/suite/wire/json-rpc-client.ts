import { type CallOptions, type Client, type Endpoint, headersFor } from './client.js';
import { callHttp, type HttpRequest, streamHttp } from './http.js';
import { at, type JsonObject } from './json.js';
import type { Outcome } from './outcome.js';

export const REQUEST_ID = 'conform-1';

export function unwrapJsonRpc(body: unknown, status: number): Outcome {
  const failed = at(body, 'error') !== undefined || status >= 300;
  if (failed) return { error: { code: at(body, 'error.code'), details: at(body, 'error.data') } };
  return { result: at(body, 'result') };
}

/** A POST of any text to the endpoint. */
export function postTo(endpoint: Endpoint, body: string, options?: CallOptions): HttpRequest {
  const headers = { 'content-type': 'application/json', ...headersFor(endpoint, options) };
  return { method: 'POST', url: endpoint.url, headers, body, timeoutMs: endpoint.timeoutMs };
}

export function jsonRpcClient(endpoint: Endpoint): Client {
  const requestFor = (method: string, given: JsonObject, options?: CallOptions): HttpRequest => {
    const params = endpoint.tenant ? { tenant: endpoint.tenant, ...given } : given;
    return postTo(endpoint, JSON.stringify({ jsonrpc: '2.0', id: REQUEST_ID, method, params }), options);
  };
  return {
    binding: 'JSONRPC',
    endpoint,
    call: (...call) => callHttp(requestFor(...call), unwrapJsonRpc),
    stream: (...call) => streamHttp(requestFor(...call), unwrapJsonRpc),
  };
}
