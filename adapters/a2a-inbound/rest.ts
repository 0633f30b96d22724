import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from 'fastify';
import { errors, isRecord } from '../../core/index.js';
import { wireErrorOf } from './error-codes.js';
import { inboundErrors } from './errors.js';
import { sendEvents } from './event-stream.js';
import type { Handler, Operation, Params } from './handler.js';
import { callOf, type Place, versionOf } from './http-call.js';
import { parseJsonBody } from './json-body.js';
import { restTypeFor } from './server.js';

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

const BOOLEANS: Record<string, boolean | undefined> = { true: true, false: false };

/** A query has only strings. Numbers are read from them as ProtoJSON has it, and this reads the rest. */
function queryOf({ query }: FastifyRequest): Params {
  const read = ([key, value]: [string, unknown]): [string, unknown] => {
    if (/^include_?artifacts$/i.test(key)) return [key, BOOLEANS[String(value)] ?? value];
    return [key, key === 'status' && /^\d$/.test(String(value)) ? Number(value) : value];
  };
  return Object.fromEntries(Object.entries(query as Params).map(read));
}

function paramsOf(request: FastifyRequest): Params {
  const bytes = request.body as Buffer | undefined;
  const body = bytes?.length ? parseJsonBody(bytes) : {};
  if (!isRecord(body)) throw errors.invalidParams({ path: 'The body', message: 'must be an object.' });
  return { ...(request.method === 'POST' ? body : queryOf(request)), ...(request.params as Params) };
}

async function serve(
  handler: Handler,
  place: Place,
  operation: Operation,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  if (versionOf(request) === '0.3') throw inboundErrors.versionNotSupported();
  const call = await callOf(handler, place, '1.0', request, reply);
  const outcome = handler[operation](paramsOf(request), call);
  if (outcome instanceof Promise) {
    const result = await outcome;
    void reply.type(restTypeFor(request)).send(result);
    return;
  }
  await sendEvents(reply, outcome, {
    success: (event) => event as object,
    failure: (error) => ({ event: 'error', data: JSON.stringify({ error: wireErrorOf(error).rest.error }) }),
    gone: call.signal,
    log: handler.router.log,
  });
}

/** The HTTP+JSON binding. The server's error handler answers for what it throws. */
export function addRestRoutes(app: FastifyInstance, handler: Handler, place: Place): void {
  for (const [method, path, operation] of ROUTES) {
    app.route({
      method,
      url: place.path + path,
      config: { agent: place.agent, rest: true },
      handler: (request, reply) => serve(handler, place, operation, request, reply),
    });
  }
}
