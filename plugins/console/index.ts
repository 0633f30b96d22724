import { defineFactory, errors, type Plugin, Type } from '../../core/index.js';
import { consoleErrors } from './errors.js';
import type { ConsoleServer } from './server/server.js';

export type { Invitation } from './api/index.js';

const Options = Type.Object({
  enabled: Type.Optional(Type.Boolean({ default: true })),
  port: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: 65535,
      default: 0,
      description: 'The loopback port of the page. 0 takes a free one.',
    }),
  ),
  onlySameUser: Type.Optional(
    Type.Boolean({
      default: true,
      description: "Refuses a browser of any OS user but the router's, even with a link.",
    }),
  ),
});

/**
 * The operator's page. It opens its port, and loads its server, when `a2a-router console` first asks for a link.
 *
 * @example
 * plugins: [operatorConsole({ port: 9920 })]
 */
export const operatorConsole = defineFactory(Options, (options): Plugin => {
  const { enabled = true, port = 0, onlySameUser = true } = options;
  let serving: Promise<ConsoleServer> | undefined;
  let stopped = false;
  return {
    name: 'console',
    setup(router, host) {
      stopped = false;
      host.command('console', async () => {
        if (!enabled) throw consoleErrors.off();
        if (stopped) throw errors.routerStopping();
        serving ??= import('./server/server.js')
          .then(({ serveConsole }) => serveConsole(router, { port, onlySameUser }))
          .catch((error: unknown) => {
            serving = undefined;
            throw error;
          });
        return (await serving).invite();
      });
    },
    async stop() {
      stopped = true;
      const server = await serving?.catch(() => undefined);
      serving = undefined;
      await server?.close();
    },
  };
});

export default operatorConsole;
