import { messageOf, RouterError } from '../../core/index.js';

const OPEN_AGAIN = 'Run `a2a-router console` for a new link.';

export const consoleErrors = {
  off: () =>
    new RouterError(
      'CONSOLE_OFF',
      "This router's config turns the console off. Remove its `enabled: false`, and start the router again.",
    ),
  cannotListen: (port: number, cause: unknown) =>
    new RouterError(
      'CONSOLE_CANNOT_LISTEN',
      `The console cannot listen on port ${port} (${messageOf(cause)}). Free that port, or change the console's option \`port\`.`,
    ),
  notBuilt: (cause: unknown) =>
    new RouterError('CONSOLE_NOT_BUILT', "The console's page is missing. Run `npm run build`.", { cause }),
  badTicket: () =>
    new RouterError('UNAUTHENTICATED', `This link has been used, or has expired. ${OPEN_AGAIN}`),
  noSession: () =>
    new RouterError('UNAUTHENTICATED', `The router does not know this tab's session. ${OPEN_AGAIN}`),
  otherUser: () =>
    new RouterError(
      'FORBIDDEN',
      "The console serves only the OS user who runs the router. For a browser of another user, set the console's option `onlySameUser: false`.",
    ),
  foreignHost: () => new RouterError('FORBIDDEN', 'The console answers to loopback names only.'),
  foreignPage: () => new RouterError('FORBIDDEN', 'The console answers its own page only.'),
  notFound: () => new RouterError('NOT_FOUND', 'The console has nothing at this address.'),
  notJson: () => new RouterError('INVALID_PARAMS', 'Send the request with "Content-Type: application/json".'),
  contextBusy: () =>
    new RouterError(
      'CONTEXT_BUSY',
      'This context has an open task. Answer it, cancel it or let it end, and then send again.',
    ),
  wrongReply: () =>
    new RouterError('WRONG_REPLY', 'That reply does not fit the request that is open. Nothing was decided.'),
};

const STATUSES: Record<string, number> = {
  INVALID_PARAMS: 400,
  INVALID_REQUEST: 400,
  PARSE_ERROR: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  AGENT_NOT_FOUND: 404,
  TASK_NOT_FOUND: 404,
  REQUEST_TOO_LARGE: 413,
  SERVER_OVERLOADED: 429,
  INTERNAL_ERROR: 500,
};

export function httpStatusOf({ code, retryable }: RouterError): number {
  return STATUSES[code] ?? (retryable ? 503 : 409);
}
