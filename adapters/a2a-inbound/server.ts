import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyInstance, type FastifyReply } from 'fastify';
import { hasCode, publicError, type Router, type RouterError, unbracketed } from '../../core/index.js';
import { errorResponse, httpStatusOf, inboundErrors } from './errors.js';
import { type Access, mediaTypeRefusal, placeRefusal, tokenRefusal } from './guards.js';

/** The time to deliver a request. Its answer may take as long as the task does. */
const REQUEST_TIMEOUT_MS = 120_000;

/** How long callers have to read their last events once the router stops. */
const FAREWELL_MS = 1000;

export interface Server {
  /** Where the server listens, without a final slash. */
  url: string;
  close(): Promise<void>;
}

function refuse(reply: FastifyReply, error: RouterError): void {
  if (error.code === 'UNAUTHENTICATED') void reply.header('www-authenticate', 'Bearer');
  void reply.code(httpStatusOf(error)).send(errorResponse(null, error));
}

export function createApp(router: Router, access: Access, bodyLimit: number): FastifyInstance {
  const app = Fastify({
    bodyLimit,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true },
    frameworkErrors: (_error, _request, reply) => refuse(reply, inboundErrors.badHttp()),
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  app.addHook('onRequest', ({ method, headers }, reply, done) => {
    const refusal =
      method === 'POST'
        ? (mediaTypeRefusal(headers) ?? placeRefusal(headers, access) ?? tokenRefusal(headers, access))
        : placeRefusal(headers, access);
    if (refusal) refuse(reply, refusal);
    else done();
  });
  app.setNotFoundHandler((_request, reply) => refuse(reply, inboundErrors.notFound()));
  app.setErrorHandler<Error & { statusCode?: number }>((error, _request, reply) => {
    if (error.statusCode === 413) refuse(reply, inboundErrors.bodyTooLarge(bodyLimit));
    else if (error.statusCode && error.statusCode < 500) refuse(reply, inboundErrors.badHttp());
    else refuse(reply, publicError(error, router.log));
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
