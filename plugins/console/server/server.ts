import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type HttpApp, serveLoopback } from '../../../adapters/kits/http/index.js';
import { hasCode, type Router, Type } from '../../../core/index.js';
import type { Invitation } from '../api/index.js';
import { consoleErrors } from '../errors.js';
import { checked } from './routes/checked.js';
import { addRoutes } from './routes/index.js';
import { Sessions } from './sessions.js';

const PACKAGE = dirname(createRequire(import.meta.url).resolve('a2a-router/package.json'));
const PAGE_FILES = [
  ['/', 'index.html', 'text/html'],
  ['/main.js', 'main.js', 'text/javascript'],
  ['/style.css', 'style.css', 'text/css'],
  ['/icon.svg', 'icon.svg', 'image/svg+xml'],
] as const;

const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no policy allowed, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

const MAX_BODY_BYTES = 8 * 1024 * 1024;

const Ticket = Type.Object({ ticket: Type.String() });

export interface ConsoleServer {
  invite(): Invitation;
  close(): Promise<void>;
}

async function addPage(app: HttpApp): Promise<void> {
  for (const [path, file, type] of PAGE_FILES) {
    const content = await readFile(join(PACKAGE, 'dist/plugins/console/page', file)).catch(
      (error: unknown) => {
        throw consoleErrors.notBuilt(error);
      },
    );
    app.get(path, { config: { public: true } }, (_request, reply) =>
      reply.type(`${type}; charset=utf-8`).send(content),
    );
  }
}

function addApi(api: HttpApp, router: Router, sessions: Sessions): void {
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
  const sessions = new Sessions();
  const routes = async (app: HttpApp): Promise<void> => {
    await addPage(app);
    await app.register(
      (api, _options, registered) => {
        addApi(api, router, sessions);
        registered();
      },
      { prefix: '/api' },
    );
  };
  const server = await serveLoopback({
    log: router.log,
    port,
    onlySameUser,
    otherUser: consoleErrors.otherUser,
    headers: SECURITY_HEADERS,
    maxBodyBytes: MAX_BODY_BYTES,
    routes,
  }).catch((error: unknown) => {
    if (hasCode(error, 'PORT_IN_USE')) throw consoleErrors.cannotListen(port, 'it is in use');
    throw hasCode(error, 'CANNOT_LISTEN') ? consoleErrors.cannotListen(port, 'the system refuses it') : error;
  });
  return {
    invite() {
      const { ticket, expiresAt } = sessions.invite();
      return { url: `${server.url}/#ticket=${ticket}`, expiresAt: expiresAt.toISOString() };
    },
    close: () => server.close(),
  };
}
