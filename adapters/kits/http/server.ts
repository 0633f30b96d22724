import Fastify, { type FastifyReply, type FastifyRequest } from 'fastify';
import { hasCode, type Router, type RouterError } from '../../../core/index.js';
import { checkAgent } from './access/guards.js';
import { httpErrors } from './errors.js';
import type { ErrorBody, HttpApp } from './fastify-types.js';
import { addressOf, unbracketed } from './loopback.js';
import { httpErrorOf, readBodies } from './requests/bodies.js';
import { signalOf } from './requests/connection-signal.js';
import { endingAfterUpload, errorForCaller, httpStatusOf, retrySecondsOf } from './responses/errors.js';
import { sendEvents } from './responses/event-stream.js';
import { offHeap } from './responses/off-heap.js';
import { traceIn } from './trace.js';

/** How long callers have to read their last events once the router stops. */
const CLOSE_GRACE_MS = 1000;

/** One plugin's routes, behind that plugin's guard. */
export interface Mount {
  /** Throws to refuse a request, before its body is read. */
  guard: (request: FastifyRequest, reply: FastifyReply) => Promise<void>;
  routes: (app: HttpApp) => Promise<void> | void;
  maxBodyBytes: number;
  errorBody: ErrorBody | undefined;
}

function sendError(reply: FastifyReply, error: RouterError, errorBody: ErrorBody | undefined): void {
  const { code, message } = error;
  const seconds = retrySecondsOf(error);
  if (seconds !== undefined) void reply.header('retry-after', seconds);
  if (code === 'UNAUTHENTICATED' && !reply.hasHeader('www-authenticate'))
    void reply.header('www-authenticate', 'Bearer');
  void reply.code(httpStatusOf(error));
  void reply.send(errorBody ? errorBody(error, reply) : { code, message });
}

function decorate(app: HttpApp, log: Router['log']): void {
  app.decorateRequest('identity');
  app.decorateRequest('gone', {
    getter() {
      return signalOf(this.socket);
    },
  });
  app.decorateRequest('scope', function (agent) {
    checkAgent(this.identity, agent);
    return { agent, caller: this.identity.caller, trace: traceIn(this.headers), signal: this.gone };
  });
  app.decorateReply<FastifyReply['sendEvents']>(
    'sendEvents',
    function (this: FastifyReply, events, format = {}) {
      return sendEvents(this, events, format, log);
    },
  );
}

/** The Fastify server on one port. This module loads Fastify, so it is imported when a port opens. */
export class Server {
  private readonly app: HttpApp;
  /** It also answers for requests that match no route. */
  private first: Mount | undefined;
  /** The server of a newer config, which gets this one's requests. */
  private successor: Server | undefined;

  constructor(
    private readonly log: Router['log'],
    requestSeconds: number,
  ) {
    const requestTimeout = requestSeconds * 1000;
    this.app = Fastify({
      // An entry may load a library, or open another port, as it adds its routes.
      pluginTimeout: 0,
      requestTimeout,
      http: { requestTimeout, connectionsCheckingInterval: 1000 },
      return503OnClosing: false,
      routerOptions: { ignoreTrailingSlash: true, maxParamLength: 4096 },
      frameworkErrors: (_error, _request, reply) =>
        sendError(reply, httpErrors.badHttp(), this.first?.errorBody),
    });
    this.app.addHook('onRequest', (request, reply, done) => {
      if (this.successor) this.successor.app.routing(request.raw, reply.hijack().raw);
      done();
    });
    decorate(this.app, log);
    readBodies(this.app);
    this.app.addHook('onSend', ({ raw }, reply, payload, done) => {
      if (reply.statusCode < 400 || raw.complete || typeof payload !== 'string') done(null, offHeap(payload));
      else {
        void reply.header('content-length', Buffer.byteLength(payload));
        done(null, endingAfterUpload(payload, raw));
      }
    });
  }

  async mount(mount: Mount): Promise<void> {
    this.first ??= mount;
    // A Fastify plugin of its own, so that its hooks reach no other mount's routes.
    await this.app.register(async (app) => {
      app.addHook('onRoute', (route) => {
        route.bodyLimit ??= mount.maxBodyBytes;
      });
      app.addHook('onRequest', mount.guard);
      app.setErrorHandler((thrown, request, reply) => {
        const error = errorForCaller(httpErrorOf(thrown, request), request.gone, this.log);
        if (error) sendError(reply, error, mount.errorBody);
      });
      if (mount === this.first)
        app.setNotFoundHandler(() => {
          throw httpErrors.notFound();
        });
      await mount.routes(app);
    });
  }

  /** Call it once all is mounted. */
  async ready(): Promise<void> {
    await this.app.ready();
  }

  /** Has a server that does not listen answer every request from now on. Fastify's routes cannot be changed. */
  forwardTo(successor: Server): void {
    this.successor = successor;
    const { requestTimeout, headersTimeout } = successor.app.server;
    Object.assign(this.app.server, { requestTimeout, headersTimeout });
  }

  /** Resolves with the server's URL, without a final slash. */
  async listen(host: string, port: number): Promise<string> {
    await this.ready();
    try {
      await this.app.listen({ host: unbracketed(host), port });
    } catch (error) {
      const address = addressOf(host, port);
      throw hasCode(error, 'EADDRINUSE')
        ? httpErrors.portInUse(address)
        : httpErrors.cannotListen(address, error);
    }
    const bound = this.app.server.address();
    return `http://${addressOf(host, typeof bound === 'object' && bound ? bound.port : port)}`;
  }

  async close(graceMs = CLOSE_GRACE_MS): Promise<void> {
    const timer = setTimeout(() => this.app.server.closeAllConnections(), graceMs);
    await this.app.close();
    clearTimeout(timer);
  }
}
