import type { FastifyReply, FastifyRequest } from 'fastify';
import { traceIn } from '../kits/http/index.js';
import { signalOf } from './connection-signal.js';
import { type Call, extensionsIn, type Handler, versionIn } from './handler.js';

export interface Place {
  agent: string;
  path: string;
}

export function versionOf({ headers, query }: FastifyRequest): ReturnType<typeof versionIn> {
  return versionIn(headers['a2a-version'] ?? (query as Record<string, unknown>)['A2A-Version']);
}

/** The call that an HTTP request makes. */
export async function callOf(
  handler: Handler,
  place: Place,
  version: Call['version'],
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<Call> {
  const header = version === '1.0' ? 'a2a-extensions' : 'x-a2a-extensions';
  const extensions = extensionsIn(request.headers[header] ?? request.headers['a2a-extensions']);
  const call = {
    agent: place.agent,
    path: place.path,
    host: request.host,
    caller: request.identity.caller,
    version,
    extensions,
    trace: traceIn(request.headers),
    signal: signalOf(request.socket),
  };

  const activated = await handler.activated(call);
  if (activated.length > 0) void reply.header(header, activated.join(', '));
  return call;
}
