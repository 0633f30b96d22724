import type { FastifyReply, FastifyRequest } from 'fastify';
import { isRecord } from '../../../core/index.js';
import { type Call, extensionsIn, type Handler, versionIn } from '../handler/handler.js';

/** An agent, and the path at which it is served. */
export interface Endpoint {
  agent: string;
  path: string;
}

export function versionOf({ headers, query }: FastifyRequest): ReturnType<typeof versionIn> {
  return versionIn(headers['a2a-version'] ?? (isRecord(query) ? query['A2A-Version'] : undefined));
}

const extensionsHeaderOf = (version: Call['version']): string =>
  version === '1.0' ? 'a2a-extensions' : 'x-a2a-extensions';

/** The call that an HTTP request makes. */
export function callOf({ agent, path }: Endpoint, version: Call['version'], request: FastifyRequest): Call {
  const { headers, host } = request;
  const { caller, trace, signal } = request.scope(agent);
  const extensions = extensionsIn(headers[extensionsHeaderOf(version)] ?? headers['a2a-extensions']);
  return { agent, path, host, caller, version, extensions, trace, signal };
}

/** Tells the caller which of the extensions that it has asked for are active. */
export async function announceExtensions(handler: Handler, call: Call, reply: FastifyReply): Promise<void> {
  const activated = await handler.activated(call);
  if (activated.length > 0) void reply.header(extensionsHeaderOf(call.version), activated.join(', '));
}
