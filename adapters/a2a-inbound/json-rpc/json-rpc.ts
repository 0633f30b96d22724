import type { FastifyReply, FastifyRequest } from 'fastify';
import { errors, isRecord, isSettled, type StreamResponse } from '../../../core/index.js';
import { errorForCaller, httpErrors, retrySecondsOf } from '../../kits/http/index.js';
import { wireErrorOf } from '../handler/wire-errors.js';
import { inboundErrors } from '../errors.js';
import { type Call, type Handler, OPERATIONS } from '../handler/handler.js';
import { announceExtensions, callOf, type Endpoint, versionOf } from '../http/call.js';
import { LEGACY_METHODS, type Method } from './legacy.js';

type RequestId = string | number | null;

function idOf(body: unknown): RequestId | undefined {
  const id = isRecord(body) ? body.id : undefined;
  return typeof id === 'string' || typeof id === 'number' || id === null ? id : undefined;
}

function readEnvelope(
  body: unknown,
  id: RequestId | undefined,
): { method: string; params: Record<string, unknown> } {
  if (!isRecord(body)) throw inboundErrors.badEnvelope('the body must be one object.');
  const { jsonrpc, method } = body;
  const params = body.params ?? {};
  if (jsonrpc !== '2.0') throw inboundErrors.badEnvelope('"jsonrpc" must be "2.0".');
  if (typeof method !== 'string') throw inboundErrors.badEnvelope('"method" must be a string.');
  // A notification gets no answer, so its sender would never learn of the task that it started.
  if (id === undefined) throw inboundErrors.badEnvelope('"id" must be a string or a number.');
  if (!isRecord(params)) throw errors.invalidParams({ path: '', message: 'must be an object.' });
  return { method, params };
}

const METHODS: Record<Call['version'], Map<string, Method>> = {
  '1.0': new Map(OPERATIONS.map((operation) => [operation, { operation }])),
  '0.3': LEGACY_METHODS,
};

function methodOf(name: string, version: Call['version']): Method {
  const method = METHODS[version].get(name);
  if (!method) throw inboundErrors.methodNotFound(version, [...METHODS[version].keys()]);
  return method;
}

/** In 0.3 every stream ends with the event that is marked final, a subscription too. */
async function* untilFinal(events: AsyncGenerator<StreamResponse>): AsyncGenerator<StreamResponse> {
  for await (const event of events) {
    yield event;
    if ('statusUpdate' in event && isSettled(event.statusUpdate.status.state)) return;
  }
}

/** Answers one JSON-RPC request, of 1.0 or 0.3. With no version given, the method's name tells which. */
export async function serveJsonRpc(
  handler: Handler,
  endpoint: Endpoint,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  const { body } = request;
  if (body === undefined) throw httpErrors.parseError();
  const id = idOf(body);
  try {
    const envelope = readEnvelope(body, id);
    const version = versionOf(request) ?? (envelope.method.includes('/') ? '0.3' : '1.0');
    const method = methodOf(envelope.method, version);
    const call = callOf(endpoint, version, request);
    if (call.extensions.length > 0) await announceExtensions(handler, call, reply);
    const success = (result: unknown): object => ({
      jsonrpc: '2.0',
      id,
      result: method.result ? method.result(result as never) : result,
    });

    const outcome = handler[method.operation](method.params?.(envelope.params) ?? envelope.params, call);
    if (outcome instanceof Promise) {
      void reply.send(success(await outcome));
    } else {
      await reply.sendEvents(version === '0.3' ? untilFinal(outcome) : outcome, {
        data: success,
        failure: (error) => ({ data: { jsonrpc: '2.0', id, error: wireErrorOf(error).jsonRpc.error } }),
      });
    }
  } catch (thrown) {
    const refusal = errorForCaller(thrown, request.gone, handler.router.log);
    if (!refusal) return;
    const { status, error } = wireErrorOf(refusal).jsonRpc;
    const seconds = retrySecondsOf(refusal);
    if (seconds !== undefined) void reply.header('retry-after', seconds);
    void reply.code(status).send({ jsonrpc: '2.0', id: id ?? null, error });
  }
}
