import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import Fastify, { type FastifyInstance } from 'fastify';
import { publicError, type Router, Type } from '../../core/index.js';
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
  api.post('/session', ({ body }) => {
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

export async function serveConsole(router: Router, port: number): Promise<ConsoleServer> {
  const sessions = new Sessions();
  const app = Fastify({
    bodyLimit: 8 * 1024 * 1024,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 4096 },
  });
  app.addHook('onRequest', ({ headers }, reply, done) => {
    void reply.headers(SECURITY_HEADERS);
    checkHost(headers);
    done();
  });
  app.setNotFoundHandler(() => {
    throw consoleErrors.notFound();
  });
  app.setErrorHandler<Error & { statusCode?: number }>((thrown, _request, reply) => {
    if (reply.raw.destroyed) return;
    const isBadHttp = thrown.statusCode !== undefined && thrown.statusCode < 500;
    const error = isBadHttp ? consoleErrors.badRequest(thrown.message) : publicError(thrown, router.log);
    void reply.code(httpStatusOf(error)).send({ code: error.code, message: error.message });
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
