import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { hasCode, type Router, type RouterError } from '../../core/index.js';
import { unbracketed } from '../kits/http/index.js';
import { errorForCaller } from './caller-error.js';
import { signalOf } from './connection-signal.js';
import { retryHeadersOf, wireErrorOf } from './handler/wire-errors.js';
import { inboundErrors } from './errors.js';
import { mediaTypeRefusal } from './guards.js';
import type { HttpEntry } from './http-entry.js';
import { offHeap } from './off-heap.js';
import { httpErrorOf, readBodies } from './request-bodies.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Errors have the shape of HTTP+JSON, and not that of JSON-RPC. */
    rest?: boolean;
  }
}

/** How long callers have to read their last events once the router stops. */
const FAREWELL_MS = 1000;

export interface Server {
  /** Where the server listens, without a final slash. */
  url: string;
  close(): Promise<void>;
}

/** A2A's own media type, unless the caller takes plain JSON only. */
export function restTypeFor({ headers: { accept = '' } }: FastifyRequest): string {
  return accept.includes('application/json') && !accept.includes('a2a+json')
    ? 'application/json'
    : 'application/a2a+json';
}

function refuse(reply: FastifyReply, thrown: RouterError): void {
  const { request } = reply;
  const { rest, jsonRpc } = wireErrorOf(thrown);
  void reply.headers(retryHeadersOf(thrown));
  if (thrown.code === 'UNAUTHENTICATED') void reply.header('www-authenticate', 'Bearer');
  if (request.is404 || request.routeOptions.config.rest) {
    void reply.code(rest.status).type(restTypeFor(request)).send({ error: rest.error });
  } else {
    void reply.code(rest.status).send({ jsonrpc: '2.0', id: null, error: jsonRpc.error });
  }
}

export function createApp(router: Router, entry: HttpEntry): FastifyInstance {
  const app = Fastify({
    bodyLimit: entry.maxBodyBytes,
    requestTimeout: entry.requestMs,
    http: { requestTimeout: entry.requestMs, connectionsCheckingInterval: 1000 },
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 4096 },
    frameworkErrors: (_error, _request, reply) => refuse(reply, inboundErrors.badHttp()),
  });
  readBodies(app);

  app.decorateRequest('identity');
  app.addHook('onRequest', async (request) => {
    const { method, headers, is404, routeOptions } = request;
    await entry.checkUser(request.socket);
    const refusal = method === 'POST' ? mediaTypeRefusal(headers) : undefined;
    if (refusal) throw refusal;
    entry.checkPlace(headers);
    if (is404) throw inboundErrors.notFound();
    if (!routeOptions.config.public)
      request.identity = await entry.identify(headers, routeOptions.config.agent);
  });
  app.addHook('onSend', (_request, _reply, payload, done) => done(null, offHeap(payload)));
  app.setErrorHandler((thrown, request, reply) => {
    const error = errorForCaller(httpErrorOf(thrown, request), signalOf(request.socket), router.log);
    if (error) refuse(reply, error);
  });
  return app;
}

export async function listen(app: FastifyInstance, host: string, port: number): Promise<Server> {
  const address = unbracketed(host);
  const shown = address.includes(':') ? `[${address}]` : address;
  try {
    await app.listen({ host: address, port });
  } catch (error) {
    const place = `${shown}:${port}`;
    throw hasCode(error, 'EADDRINUSE')
      ? inboundErrors.portInUse(place)
      : inboundErrors.cannotListen(place, error);
  }
  return {
    url: `http://${shown}:${(app.server.address() as AddressInfo).port}`,
    async close() {
      const timer = setTimeout(() => app.server.closeAllConnections(), FAREWELL_MS);
      await app.close();
      clearTimeout(timer);
    },
  };
}
