import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type HttpApp, serveLoopback } from '../../../adapters/kits/http/index.js';
import { hasCode, type Host, type Router } from '../../../core/index.js';
import type { Invitation } from '../api/index.js';
import { consoleErrors } from '../errors.js';
import { addSignIn, requireSession } from './access.js';
import { addRoutes } from './routes/index.js';
import { readSessions, writeSessions } from './session-file.js';
import { type Session, Sessions } from './sessions.js';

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

export interface ServerOptions {
  port: number;
  onlySameUser: boolean;
  /** Where sessions are saved. Without it, they end when the port closes. */
  file?: string;
}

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

export async function openConsole(
  router: Router,
  host: Host,
  { port, onlySameUser, file }: ServerOptions,
  saved: Session[] = [],
): Promise<ConsoleServer> {
  const sessions = new Sessions(saved);
  const save = (boundPort: number): void => {
    try {
      if (file) writeSessions(file, { port: boundPort, sessions: sessions.good });
    } catch (error) {
      // A full disk must not lock the owner out.
      host.log.warn({ err: error }, "the console's new session will not outlast a restart");
    }
  };
  const addToApi = (app: HttpApp, add: (api: HttpApp) => void) =>
    app.register(
      (api, _options, registered) => {
        add(api);
        registered();
      },
      { prefix: '/api' },
    );
  const routes = async (app: HttpApp): Promise<void> => {
    await addPage(app);
    await addToApi(app, (api) => addSignIn(api, sessions, save));
    await addToApi(app, (api) => {
      requireSession(api, sessions);
      addRoutes(api, router, host);
    });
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

/**
 * Serves the saved sessions, if one is still good and the config allows the port that their tabs call. On any other
 * port, a program that has the old one could have a tab sign this router's challenge.
 */
export async function reopenConsole(
  router: Router,
  host: Host,
  options: ServerOptions & { file: string },
): Promise<ConsoleServer | undefined> {
  const { port, sessions } = readSessions(options.file);
  if (sessions.length === 0 || ![0, port].includes(options.port)) return undefined;
  return openConsole(router, host, { ...options, port }, sessions);
}
