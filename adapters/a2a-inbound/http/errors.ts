import type { FastifyRequest } from 'fastify';
import type { ErrorBody } from '../../kits/http/index.js';
import { inboundErrors } from '../errors.js';
import { wireErrorOf } from '../handler/wire-errors.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Errors have the shape of HTTP+JSON, and not that of JSON-RPC. */
    rest?: boolean;
  }
}

/** A2A's own media type, unless the caller takes plain JSON only. */
export function restTypeFor({ headers: { accept = '' } }: FastifyRequest): string {
  return accept.includes('application/json') && !accept.includes('a2a+json')
    ? 'application/json'
    : 'application/a2a+json';
}

/** An error in the shape of the binding that the route belongs to. */
export const errorBody: ErrorBody = (error, reply) => {
  const { request } = reply;
  const { rest, jsonRpc } = wireErrorOf(
    request.is404 && error.code === 'NOT_FOUND' ? inboundErrors.notFound() : error,
  );
  void reply.code(rest.status);
  if (!request.is404 && !request.routeOptions.config.rest)
    return { jsonrpc: '2.0', id: null, error: jsonRpc.error };
  void reply.type(restTypeFor(request));
  return { error: rest.error };
};
