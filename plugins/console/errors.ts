import { RouterError } from '../../core/index.js';

const OPEN_AGAIN = 'Run `a2a-router console` for a new link.';

export const consoleErrors = {
  off: () =>
    new RouterError(
      'CONSOLE_OFF',
      "This router's config turns the console off. Remove its `enabled: false`, and start the router again.",
    ),
  cannotListen: (port: number, reason: string) =>
    new RouterError(
      'CONSOLE_CANNOT_LISTEN',
      `The console cannot listen on port ${port} (${reason}). Free that port, or change the console's option \`port\`.`,
    ),
  notBuilt: (cause: unknown) =>
    new RouterError('CONSOLE_NOT_BUILT', "The console's page is missing. Run `npm run build`.", { cause }),
  badTicket: () =>
    new RouterError('UNAUTHENTICATED', `This link has been used, or has expired. ${OPEN_AGAIN}`),
  noSession: () => new RouterError('UNAUTHENTICATED', `This session has ended. ${OPEN_AGAIN}`),
  otherUser: () =>
    new RouterError(
      'FORBIDDEN',
      "The console serves only the OS user who runs the router. For a browser of another user, set the console's option `onlySameUser: false`.",
    ),
  contextBusy: () =>
    new RouterError(
      'CONTEXT_BUSY',
      'This context has an open task. Answer it, cancel it or let it end, and then send again.',
    ),
  wrongReply: () =>
    new RouterError('WRONG_REPLY', 'That reply does not fit the request that is open. Nothing was decided.'),
};
