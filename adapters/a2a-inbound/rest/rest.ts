import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from 'fastify';
import { errors, isRecord } from '../../../core/index.js';
import { wireErrorOf } from '../handler/wire-errors.js';
import { inboundErrors } from '../errors.js';
import type { Handler, Operation, Params } from '../handler/handler.js';
import { announceExtensions, callOf, type Endpoint, versionOf } from '../http/call.js';
import { sendCard } from '../http/card-reply.js';
import { restTypeFor } from '../http/errors.js';

/** Fastify takes a doubled colon for a plain one. */
const TASK = '/tasks/:id(^[^:]+)';
const WEBHOOKS = '/tasks/:taskId/pushNotificationConfigs';

const ROUTES: [HTTPMethods | HTTPMethods[], string, Operation][] = [
  ['POST', '/message::send', 'SendMessage'],
  ['POST', '/message::stream', 'SendStreamingMessage'],
  ['GET', '/tasks', 'ListTasks'],
  ['GET', `${TASK}::subscribe`, 'SubscribeToTask'],
  ['POST', `${TASK}::subscribe`, 'SubscribeToTask'],
  ['POST', `${TASK}::cancel`, 'CancelTask'],
  ['GET', '/tasks/:id', 'GetTask'],
  ['POST', WEBHOOKS, 'CreateTaskPushNotificationConfig'],
  ['GET', WEBHOOKS, 'ListTaskPushNotificationConfigs'],
  ['GET', `${WEBHOOKS}/:id`, 'GetTaskPushNotificationConfig'],
  ['DELETE', `${WEBHOOKS}/:id`, 'DeleteTaskPushNotificationConfig'],
  ['GET', '/extendedAgentCard', 'GetExtendedAgentCard'],
];

interface RestRoute {
  Params: Params;
  Querystring: Params;
}
type RestRequest = FastifyRequest<RestRoute>;

const BOOLEANS: Record<string, boolean | undefined> = { true: true, false: false };

/** A query has only strings. Numbers are read from them as ProtoJSON has it, and this reads the rest. */
function queryOf({ query }: RestRequest): Params {
  const read = ([key, value]: [string, unknown]): [string, unknown] => {
    if (/^include_?artifacts$/i.test(key)) return [key, BOOLEANS[String(value)] ?? value];
    return [key, key === 'status' && /^\d$/.test(String(value)) ? Number(value) : value];
  };
  return Object.fromEntries(Object.entries(query).map(read));
}

function paramsOf(request: RestRequest): Params {
  // The Go SDK sends `null` where an operation has no body.
  const body = request.body ?? {};
  if (!isRecord(body)) throw errors.invalidParams({ path: 'The body', message: 'must be an object.' });
  return { ...(request.method === 'POST' ? body : queryOf(request)), ...request.params };
}

async function serve(
  handler: Handler,
  endpoint: Endpoint,
  operation: Operation,
  request: RestRequest,
  reply: FastifyReply,
): Promise<void> {
  if (versionOf(request) === '0.3') throw inboundErrors.versionNotSupported();
  const call = callOf(endpoint, '1.0', request);
  if (call.extensions.length > 0) await announceExtensions(handler, call, reply);
  const outcome = handler[operation](paramsOf(request), call);
  if (outcome instanceof Promise) {
    const result = await outcome;
    void reply.type(restTypeFor(request));
    void (operation === 'GetExtendedAgentCard' ? sendCard(reply, result, 'extended') : reply.send(result));
    return;
  }
  await reply.sendEvents(outcome, {
    failure: (error) => ({ event: 'error', data: { error: wireErrorOf(error).rest.error } }),
  });
}

/** The HTTP+JSON binding. The server's error handler answers for what it throws. */
export function addRestRoutes(app: FastifyInstance, handler: Handler, endpoint: Endpoint): void {
  for (const [method, path, operation] of ROUTES) {
    app.route<RestRoute>({
      method,
      url: endpoint.path + path,
      config: { agent: endpoint.agent, binding: 'HTTP+JSON' },
      handler: (request, reply) => serve(handler, endpoint, operation, request, reply),
    });
  }
}
