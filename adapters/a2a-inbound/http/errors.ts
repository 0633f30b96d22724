import type { FastifyRequest } from 'fastify';
import type { ErrorBody } from '../../kits/http/index.js';
import { inboundErrors } from '../errors.js';
import { wireErrorOf } from '../handler/wire-errors.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Whose errors the route answers with. */
    binding?: 'JSONRPC' | 'HTTP+JSON';
  }
}

const MALFORMED = ['PARSE_ERROR', 'INVALID_REQUEST'];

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
  const binding = request.is404 ? 'HTTP+JSON' : request.routeOptions.config.binding;
  // A guard's refusal keeps its status, which proxies and clients act on. A malformed body is JSON-RPC's own matter.
  void reply.code(binding === 'JSONRPC' && MALFORMED.includes(error.code) ? jsonRpc.status : rest.status);
  if (binding !== 'HTTP+JSON') return { jsonrpc: '2.0', id: null, error: jsonRpc.error };
  void reply.type(restTypeFor(request));
  return { error: rest.error };
};
