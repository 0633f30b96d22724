import type { FastifyReply, FastifyRequest } from 'fastify';
import { errors, isRecord, isSettled, type RouterError, type StreamResponse } from '../../core/index.js';
import { errorForCaller } from './caller-error.js';
import { signalOf } from './connection-signal.js';
import { retryHeadersOf, wireErrorOf } from './error-codes.js';
import { inboundErrors } from './errors.js';
import { sendEvents } from './event-stream.js';
import { type Call, type Handler, OPERATIONS } from './handler.js';
import { callOf, type Place, versionOf } from './http-call.js';
import { parseJsonBody } from './json-body.js';
import { LEGACY_METHODS, type LegacyMethod } from './legacy.js';

type RequestId = string | number | null;

function idOf(body: unknown): RequestId | undefined {
  const id = isRecord(body) ? body.id : undefined;
  return typeof id === 'string' || typeof id === 'number' || id === null ? id : undefined;
}

function readEnvelope(body: unknown): { method: string; params: Record<string, unknown> } {
  if (!isRecord(body)) throw inboundErrors.badEnvelope('the body must be one object.');
  const { jsonrpc, method } = body;
  const params = body.params ?? {};
  if (jsonrpc !== '2.0') throw inboundErrors.badEnvelope('"jsonrpc" must be "2.0".');
  if (typeof method !== 'string') throw inboundErrors.badEnvelope('"method" must be a string.');
  // A notification gets no answer, so its sender would never learn of the task that it started.
  if (idOf(body) === undefined) throw inboundErrors.badEnvelope('"id" must be a string or a number.');
  if (!isRecord(params)) throw errors.invalidParams({ path: '', message: 'must be an object.' });
  return { method, params };
}

function methodOf(name: string, version: Call['version']): LegacyMethod {
  const operation = OPERATIONS.find((known) => known === name);
  const method = version === '0.3' ? LEGACY_METHODS.get(name) : operation && { operation };
  if (!method)
    throw inboundErrors.methodNotFound(
      version,
      version === '0.3' ? [...LEGACY_METHODS.keys()] : [...OPERATIONS],
    );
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
  place: Place,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  const body = parseJsonBody(request.body as Buffer | undefined);
  const id = idOf(body) ?? null;
  const { log } = handler.router;
  try {
    const envelope = readEnvelope(body);
    const version = versionOf(request) ?? (envelope.method.includes('/') ? '0.3' : '1.0');
    const method = methodOf(envelope.method, version);
    const call = await callOf(handler, place, version, request, reply);
    const success = (result: unknown): object => ({
      jsonrpc: '2.0',
      id,
      result: method.result ? method.result(result as never) : result,
    });

    const outcome = handler[method.operation](method.params?.(envelope.params) ?? envelope.params, call);
    if (outcome instanceof Promise) {
      void reply.send(success(await outcome));
    } else {
      const failure = (error: RouterError) => ({
        data: JSON.stringify({ jsonrpc: '2.0', id, error: wireErrorOf(error).jsonRpc.error }),
      });
      await sendEvents(reply, version === '0.3' ? untilFinal(outcome) : outcome, {
        success,
        failure,
        gone: call.signal,
        log,
      });
    }
  } catch (thrown) {
    const refusal = errorForCaller(thrown, signalOf(request.socket), log);
    if (!refusal) return;
    const { status, error } = wireErrorOf(refusal).jsonRpc;
    void reply.code(status).headers(retryHeadersOf(refusal)).send({ jsonrpc: '2.0', id, error });
  }
}
