import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import Fastify, { type FastifyInstance } from 'fastify';
import {
  canTellUsers,
  errorForCaller,
  httpErrorOf,
  isSameUser,
  parseJsonBody,
  readBodies,
  retryHeadersOf,
  signalOf,
} from '../../adapters/a2a-inbound/index.js';
import { type Router, Type } from '../../core/index.js';
import type { Invitation } from './api.js';
import { consoleErrors, httpStatusOf } from './errors.js';
import { checkHost, checkOrigin, SECURITY_HEADERS } from './guards.js';
import { addRoutes, checked } from './routes.js';
import { Sessions } from './sessions.js';

const PACKAGE = dirname(createRequire(import.meta.url).resolve('a2a-router/package.json'));
const PAGE_FILES = [
  ['/', 'index.html', 'text/html'],
  ['/main.js', 'main.js', 'text/javascript'],
  ['/style.css', 'style.css', 'text/css'],
  ['/icon.svg', 'icon.svg', 'image/svg+xml'],
] as const;

const Ticket = Type.Object({ ticket: Type.String() });

export interface ConsoleServer {
  invite(): Invitation;
  close(): Promise<void>;
}

async function addPage(app: FastifyInstance): Promise<void> {
  for (const [path, file, type] of PAGE_FILES) {
    const content = await readFile(join(PACKAGE, 'dist/plugins/console/page', file)).catch(
      (error: unknown) => {
        throw consoleErrors.notBuilt(error);
      },
    );
    app.get(path, (_request, reply) => reply.type(`${type}; charset=utf-8`).send(content));
  }
}

function addApi(api: FastifyInstance, router: Router, sessions: Sessions): void {
  api.addHook('onRequest', ({ headers }, _reply, done) => {
    checkOrigin(headers);
    done();
  });
  api.addHook('preHandler', (request, _reply, done) => {
    if (Buffer.isBuffer(request.body)) {
      if (!request.headers['content-type']?.startsWith('application/json')) throw consoleErrors.notJson();
      request.body = parseJsonBody(request.body);
    }
    done();
  });
  // It needs no session, so it takes no more than a ticket.
  api.post('/session', { bodyLimit: 1024 }, ({ body }) => {
    const token = sessions.trade(checked(Ticket, body).ticket);
    if (!token) throw consoleErrors.badTicket();
    return { token };
  });
  void api.register((guarded, _options, registered) => {
    guarded.addHook('onRequest', ({ headers: { authorization = '' } }, _reply, done) => {
      if (!sessions.knows(authorization.replace(/^Bearer /, ''))) throw consoleErrors.noSession();
      done();
    });
    addRoutes(guarded, router);
    registered();
  });
}

export async function serveConsole(
  router: Router,
  { port, onlySameUser }: { port: number; onlySameUser: boolean },
): Promise<ConsoleServer> {
  // Where the system cannot tell users apart, the ticket alone does.
  const checksUser = onlySameUser && (await canTellUsers());
  const sessions = new Sessions();
  const app = Fastify({
    bodyLimit: 8 * 1024 * 1024,
    // An upload holds its room for as long as it lasts.
    requestTimeout: 120_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 4096 },
  });
  app.addHook('onRequest', async ({ headers, socket }, reply) => {
    void reply.headers(SECURITY_HEADERS);
    if (checksUser && !(await isSameUser(socket))) throw consoleErrors.otherUser();
    checkHost(headers);
  });
  readBodies(app);
  app.setNotFoundHandler(() => {
    throw consoleErrors.notFound();
  });
  app.setErrorHandler((thrown, request, reply) => {
    const error = errorForCaller(httpErrorOf(thrown, request), signalOf(request.socket), router.log);
    if (!error) return;
    const { code, message } = error;
    void reply.code(httpStatusOf(error)).headers(retryHeadersOf(error)).send({ code, message });
  });
  await addPage(app);
  await app.register(
    (api, _options, registered) => {
      addApi(api, router, sessions);
      registered();
    },
    { prefix: '/api' },
  );

  const origin = await app.listen({ host: '127.0.0.1', port }).catch((error: unknown) => {
    throw consoleErrors.cannotListen(port, error);
  });
  return {
    invite() {
      const { ticket, expiresAt } = sessions.invite();
      return { url: `${origin}/#ticket=${ticket}`, expiresAt: expiresAt.toISOString() };
    },
    close: () => app.close(),
  };
}
