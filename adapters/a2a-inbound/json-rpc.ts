import type { FastifyReply, FastifyRequest } from 'fastify';
import { errors, isRecord, publicError, type Router } from '../../core/index.js';
import { errorResponse, httpStatusOf, inboundErrors, type RequestId } from './errors.js';
import { sendEvents } from './event-stream.js';
import { parseJsonBody } from './json-body.js';
import { OPERATIONS } from './operations.js';

const LEGACY_METHOD = /^(message|tasks|agent)\//;

function idOf(body: unknown): RequestId | undefined {
  const id = isRecord(body) ? body.id : undefined;
  return typeof id === 'string' || typeof id === 'number' || id === null ? id : undefined;
}

function readCall(body: unknown): { method: string; params: Record<string, unknown> } {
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

/** With no version given, the method's name tells which one the caller speaks. */
function checkVersion({ headers, query }: FastifyRequest, method: string): void {
  const asked = headers['a2a-version'] ?? (query as Record<string, string | undefined>)['A2A-Version'] ?? '';
  const isServed = asked === '' ? !LEGACY_METHOD.test(method) : /^1\.0(\.\d+)?$/.test(String(asked));
  if (!isServed) throw inboundErrors.versionNotSupported();
}

function extensionsOf({ headers }: FastifyRequest): string[] {
  return String(headers['a2a-extensions'] ?? '').match(/[^,\s]+/g) ?? [];
}

/** Answers one JSON-RPC request to `agent`. */
export async function serveJsonRpc(
  router: Router,
  agent: string,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  const body = parseJsonBody(request.body as Buffer | undefined);
  const id = idOf(body) ?? null;
  const gone = new AbortController();
  reply.raw.on('close', () => gone.abort('the caller has gone'));
  const success = (result: unknown): object => ({ jsonrpc: '2.0', id, result });
  const failure = (error: unknown): object => errorResponse(id, publicError(error, router.log));

  try {
    const { method, params } = readCall(body);
    checkVersion(request, method);
    const operation = OPERATIONS.get(method);
    if (!operation) throw inboundErrors.methodNotFound([...OPERATIONS.keys()]);

    const outcome = operation(router, params, {
      agent,
      extensions: extensionsOf(request),
      signal: gone.signal,
    });
    if (outcome instanceof Promise) void reply.send(success(await outcome));
    else await sendEvents(reply, outcome, { success, failure, gone: gone.signal });
  } catch (error) {
    if (gone.signal.aborted) return;
    const shown = publicError(error, router.log);
    void reply
      .code(shown.code === 'INVALID_REQUEST' ? httpStatusOf(shown) : 200)
      .send(errorResponse(id, shown));
  }
}
