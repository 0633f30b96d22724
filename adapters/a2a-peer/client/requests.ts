import { randomUUID } from 'node:crypto';
import { isRecord, type ListParams, type Part, type SendParams } from '../../../core/index.js';
import { type Endpoint, withoutSlash } from './card-interfaces.js';
import { PeerRefusal } from '../errors.js';

export type Call = {
  /** The extensions to ask for. By default they are those of the message that is sent. */
  extensions?: string[];
} & (
  | { method: 'SendMessage' | 'SendStreamingMessage'; params: SendParams }
  | { method: 'GetTask'; params: { id: string; historyLength: number } }
  | { method: 'CancelTask' | 'SubscribeToTask'; params: { id: string } }
  | { method: 'ListTasks'; params: ListParams }
);

export interface HttpRequest {
  url: string;
  headers: Record<string, string>;
  method: 'GET' | 'POST';
  body?: string;
}

const METHODS_03 = {
  SendMessage: 'message/send',
  SendStreamingMessage: 'message/stream',
  GetTask: 'tasks/get',
  CancelTask: 'tasks/cancel',
  SubscribeToTask: 'tasks/resubscribe',
};

/** In 0.3 data is an object. The mark is the one by which the official SDKs unwrap any other value. */
export function dataOf03({ data, metadata }: Part): { data: object; metadata: Part['metadata'] } {
  return isRecord(data)
    ? { data, metadata }
    : { data: { value: data }, metadata: { ...metadata, data_part_compat: true } };
}

function jsonRpcPart03(part: Part): object {
  const { text, raw, url, mediaType, filename, metadata } = part;
  if (text !== undefined) return { kind: 'text', text, metadata };
  if (part.data !== undefined) return { kind: 'data', ...dataOf03(part) };
  return { kind: 'file', file: { bytes: raw, uri: url, mimeType: mediaType, name: filename }, metadata };
}

function restPart03(part: Part): object {
  const { text, raw, url, mediaType } = part;
  if (text !== undefined) return { text };
  if (part.data !== undefined) return { data: { data: dataOf03(part).data } };
  return { file: { fileWithBytes: raw, fileWithUri: url, mimeType: mediaType } };
}

function sendParams03({ message, configuration, metadata }: SendParams, { binding }: Endpoint): object {
  const { parts, referenceTaskIds, ...common } = message;
  const spelt =
    binding === 'JSONRPC'
      ? { ...common, kind: 'message', role: 'user', parts: parts.map(jsonRpcPart03), referenceTaskIds }
      : { ...common, content: parts.map(restPart03) };
  const { returnImmediately, historyLength } = configuration ?? {};
  return {
    message: spelt,
    // Servers of 0.2 require the list of modes.
    configuration: { blocking: !returnImmediately, acceptedOutputModes: [], historyLength },
    metadata,
  };
}

function paramsOf(call: Call, endpoint: Endpoint): object {
  return endpoint.version === '0.3' && 'message' in call.params
    ? sendParams03(call.params, endpoint)
    : call.params;
}

function queryOf(params: object): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== '');
  return new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)])).toString();
}

function restRequest(
  call: Call,
  endpoint: Endpoint,
): { method: 'GET' | 'POST'; path: string; body?: object } {
  const task = 'id' in call.params ? `/tasks/${encodeURIComponent(call.params.id)}` : '';
  switch (call.method) {
    case 'SendMessage':
      return { method: 'POST', path: '/message:send', body: paramsOf(call, endpoint) };
    case 'SendStreamingMessage':
      return { method: 'POST', path: '/message:stream', body: paramsOf(call, endpoint) };
    case 'GetTask':
      return { method: 'GET', path: `${task}?historyLength=${call.params.historyLength}` };
    case 'CancelTask':
      return { method: 'POST', path: `${task}:cancel` };
    case 'SubscribeToTask':
      return { method: endpoint.version === '0.3' ? 'GET' : 'POST', path: `${task}:subscribe` };
    case 'ListTasks':
      return { method: 'GET', path: `/tasks?${queryOf(call.params)}` };
  }
}

export function headersOf(
  { method, params, extensions }: Call,
  { version }: Endpoint,
): Record<string, string> {
  const send = 'message' in params ? params : undefined;
  const streams = method === 'SendStreamingMessage' || method === 'SubscribeToTask';
  const headers = Object.entries({
    'Content-Type': 'application/json',
    Accept: streams ? 'text/event-stream' : 'application/json, application/a2a+json',
    'A2A-Version': version,
    [version === '0.3' ? 'X-A2A-Extensions' : 'A2A-Extensions']: (extensions ?? send?.message.extensions)
      ?.filter((uri) => /^[!-+\--~]+$/.test(uri))
      .join(','),
    traceparent: send?.metadata?.a2a_router_traceparent,
    tracestate: send?.metadata?.a2a_router_tracestate,
  });
  const isHeader = (header: [string, unknown]): header is [string, string] =>
    typeof header[1] === 'string' && /^[ -~]+$/.test(header[1]);
  return Object.fromEntries(headers.filter(isHeader));
}

/** A call, spelt exactly as the endpoint's binding and version of A2A have it. */
export function requestFor(call: Call, endpoint: Endpoint): HttpRequest {
  const { url, binding, version } = endpoint;
  const headers = headersOf(call, endpoint);
  let method: string = call.method;
  if (version === '0.3') {
    if (call.method === 'ListTasks') throw new PeerRefusal('METHOD_NOT_FOUND', 'A2A 0.3 lists no tasks.');
    method = METHODS_03[call.method];
  }
  const tenant = version === '0.3' ? undefined : endpoint.tenant;
  if (binding === 'JSONRPC') {
    const params = { ...paramsOf(call, endpoint), tenant };
    // LiteLLM runs a call whose id is a number, and then fails to answer it.
    return {
      url,
      headers,
      method: 'POST',
      body: JSON.stringify({ jsonrpc: '2.0', id: randomUUID(), method, params }),
    };
  }
  const rest = restRequest(call, endpoint);
  const prefix = version === '0.3' ? '/v1' : tenant ? `/${encodeURIComponent(tenant)}` : '';
  return {
    url: withoutSlash(url) + prefix + rest.path,
    headers,
    method: rest.method,
    body: rest.body && JSON.stringify(rest.body),
  };
}
