import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Router, RouterError } from '../../../core/index.js';
import { OWNER } from './access/access.js';
import { checkLoopbackHost, checkOwnPage, mediaTypeRefusal } from './access/guards.js';
import { canTellUsers, isSameUser } from './access/same-user.js';
import { httpErrors } from './errors.js';
import type { ErrorBody, HttpApp } from './fastify-types.js';
import { HTTP_DEFAULTS } from './options.js';

export interface LoopbackOptions {
  log: Router['log'];
  /** 0 picks a free port. */
  port: number;
  /** Adds Fastify routes, and the hook that authenticates their callers. */
  routes: (app: HttpApp) => Promise<void> | void;
  /** Refuses other OS users, where the system can tell them apart. @default true */
  onlySameUser?: boolean;
  /** What another OS user is told. */
  otherUser?: () => RouterError;
  /** Sent with every response, a refusal too. */
  headers?: Record<string, string>;
  /** @default 16 MiB */
  maxBodyBytes?: number;
  /** @default `{ code, message }` */
  errorBody?: ErrorBody;
}

export interface LoopbackServer {
  /** Without a final slash. */
  url: string;
  /** Ends open connections at once. */
  close(): Promise<void>;
}

/**
 * Serves a web page for the owner on 127.0.0.1, at any time in a router's life. It takes loopback names only, and calls
 * from its own page only, except on `public` routes. It asks for no token, since a browser has none: the routes have to
 * authenticate their callers. Anything that callers reach agents through is an `httpEntry`.
 */
export async function serveLoopback(options: LoopbackOptions): Promise<LoopbackServer> {
  const { log, port, routes, errorBody, headers = {}, maxBodyBytes = HTTP_DEFAULTS.maxBodyBytes } = options;
  const { onlySameUser = true, otherUser = httpErrors.otherUser } = options;
  const checksUser = onlySameUser && (await canTellUsers());
  const guard = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    void reply.headers(headers);
    if (checksUser && !(await isSameUser(request.socket))) throw otherUser();
    checkLoopbackHost(request.headers);
    if (request.is404) throw httpErrors.notFound();
    if (!request.routeOptions.config.public) checkOwnPage(request.headers);
    const refusal = request.method === 'POST' ? mediaTypeRefusal(request.headers) : undefined;
    if (refusal) throw refusal;
    request.identity = OWNER;
  };

  const { Server } = await import('./server.js');
  const server = new Server(log, HTTP_DEFAULTS.requestSeconds);
  await server.mount({ guard, routes, maxBodyBytes, errorBody });
  return { url: await server.listen('127.0.0.1', port), close: () => server.close(0) };
}
