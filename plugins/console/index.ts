import { defineFactory, type Plugin, Type } from '../../core/index.js';
import { ConsolePort } from './port.js';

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
  keepSessions: Type.Optional(
    Type.Boolean({
      default: true,
      description: 'Keeps the port and the sessions over a restart, so that open tabs reconnect.',
    }),
  ),
});

/**
 * The operator's page. It opens its port, and loads its server, when `a2a-router console` first asks for a link, or
 * at the start if a session is still good.
 *
 * @example
 * plugins: [operatorConsole({ port: 9920 })]
 */
export const operatorConsole = defineFactory(Options, (options): Plugin => {
  const { enabled = true, port = 0, onlySameUser = true, keepSessions = true } = options;
  const settings = { enabled, port, onlySameUser, keepSessions };
  let consolePort: ConsolePort | undefined;
  return {
    name: 'console',
    setup(router, host) {
      const own = (consolePort = new ConsolePort(router, host, settings));
      host.command('console', () => own.invite());
      host.command('console-sign-out', () => own.signOut());
    },
    start: () => consolePort?.start(),
    stop: () => consolePort?.close(),
  };
});

export default operatorConsole;
