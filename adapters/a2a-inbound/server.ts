import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import Fastify, { type FastifyInstance, type FastifyReply } from 'fastify';
import { FastifySSEPlugin } from 'fastify-sse-v2';
import { hasCode, publicError, type Router, type RouterError, version } from '../../core/index.js';
import { CAPABILITIES, cardOf } from './card.js';
import { httpStatusOf, inboundErrors } from './errors.js';
import { type Access, mediaTypeRefusal, placeRefusal, tokenRefusal } from './guards.js';
import { errorResponse, serveJsonRpc } from './json-rpc.js';
import { DEFAULTS, type Options } from './options.js';

const CARD_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];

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

function createApp(router: Router, access: Access, bodyLimit: number): FastifyInstance {
  const app = Fastify({
    bodyLimit,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true },
    frameworkErrors: (_error, _request, reply) => refuse(reply, inboundErrors.badHttp()),
  });
  void app.register(FastifySSEPlugin, { retryDelay: false });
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

function addRoutes(app: FastifyInstance, router: Router, options: Options, needsToken: boolean): void {
  const publicUrl = options.publicUrl?.replace(/\/+$/, '');
  const agents = [...new Set(options.agents)];
  const places = agents.flatMap((agent, at) =>
    [...(at === 0 ? [''] : []), `/agents/${agent}`].map((path) => ({ agent, path })),
  );

  app.get('/health', () => ({ ok: true, service: 'a2a-router', version, capabilities: CAPABILITIES }));
  for (const { agent, path } of places) {
    const name = (agent === agents[0] ? options.name : undefined) ?? agent;
    app.post(`${path}/`, async (request, reply) => {
      await serveJsonRpc(router, agent, request, reply);
      return reply;
    });
    for (const cardPath of CARD_PATHS) {
      app.get(path + cardPath, ({ host }) => {
        const url = `${publicUrl ?? `http://${host}`}${path}/`;
        return cardOf({ name, url, backend: router.describe(agent), needsToken });
      });
    }
  }
}

export async function startServer(
  router: Router,
  options: Options,
  token: string | undefined,
): Promise<Server> {
  const { host = DEFAULTS.host, port = DEFAULTS.port, publicUrl, allowedHosts = [] } = options;
  const hosts = [host, hostname(), ...allowedHosts, ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
  const app = createApp(router, { token, hosts, publicUrl }, options.maxBodyBytes ?? DEFAULTS.maxBodyBytes);
  addRoutes(app, router, options, token !== undefined);

  const address = host.replace(/^\[(.*)\]$/, '$1');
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
