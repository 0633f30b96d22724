import { type CallOptions, type Client, type Endpoint, headersFor } from './client.js';
import { callHttp, type HttpRequest, streamHttp } from './http.js';
import { at, type JsonObject } from './json.js';
import type { Outcome } from './outcome.js';
import type { Stream } from './stream.js';

const CONFIGS = '/tasks/{taskId}/pushNotificationConfigs';

const ROUTES: Record<string, [method: string, path: string]> = {
  SendMessage: ['POST', '/message:send'],
  SendStreamingMessage: ['POST', '/message:stream'],
  GetTask: ['GET', '/tasks/{id}'],
  ListTasks: ['GET', '/tasks'],
  CancelTask: ['POST', '/tasks/{id}:cancel'],
  SubscribeToTask: ['POST', '/tasks/{id}:subscribe'],
  CreateTaskPushNotificationConfig: ['POST', CONFIGS],
  GetTaskPushNotificationConfig: ['GET', `${CONFIGS}/{id}`],
  ListTaskPushNotificationConfigs: ['GET', CONFIGS],
  DeleteTaskPushNotificationConfig: ['DELETE', `${CONFIGS}/{id}`],
  GetExtendedAgentCard: ['GET', '/extendedAgentCard'],
};

function unwrapRest(body: unknown, status: number): Outcome {
  if (status < 300 && at(body, 'error') === undefined) return { result: body };
  return {
    error: { code: status < 300 ? at(body, 'error.code') : status, details: at(body, 'error.details') },
  };
}

function requestFor(
  endpoint: Endpoint,
  operation: string,
  params: JsonObject,
  options?: CallOptions,
): HttpRequest {
  const route = ROUTES[operation];
  if (!route) throw new Error(`${operation} has no REST route.`);
  const [usualMethod, template] = route;
  const method = options?.method ?? usualMethod;
  const path = template.replace(/\{(\w+)\}/g, (_, key: string) => encodeURIComponent(String(params[key])));
  const rest = Object.entries(params).filter(
    ([key, value]) => value !== undefined && !template.includes(`{${key}}`),
  );
  const tenant = endpoint.tenant && `/${encodeURIComponent(endpoint.tenant)}`;
  const url = `${endpoint.url.replace(/\/+$/, '')}${tenant}${path}`;
  const headers = headersFor(endpoint, options);
  const { timeoutMs } = endpoint;
  if (method === 'POST') {
    const body = JSON.stringify(Object.fromEntries(rest));
    return { method, url, headers: { 'content-type': 'application/a2a+json', ...headers }, body, timeoutMs };
  }
  const query = new URLSearchParams(rest.map(([key, value]): [string, string] => [key, String(value)]));
  return { method, url: rest.length > 0 ? `${url}?${query.toString()}` : url, headers, timeoutMs };
}

const hasNoRoute = ({ status, headers }: Stream): boolean =>
  status === 405 || (status === 404 && !/json|event-stream/.test(String(headers['content-type'])));

export function restClient(endpoint: Endpoint): Client {
  return {
    binding: 'HTTP+JSON',
    endpoint,
    call: (...call) => callHttp(requestFor(endpoint, ...call), unwrapRest),
    async stream(operation, params, options) {
      const open = (method?: string): Promise<Stream> =>
        streamHttp(requestFor(endpoint, operation, params, { method, ...options }), unwrapRest);
      const stream = await open();
      // The specification subscribes by POST in its prose and by GET in its proto, so a server may have either.
      if (operation !== 'SubscribeToTask' || !hasNoRoute(stream)) return stream;
      stream.close();
      return open('GET');
    },
  };
}
