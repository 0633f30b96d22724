import { messageOf, RouterError } from '../../../core/index.js';

/** What the guarded server refuses with. A transport beside it, such as gRPC, refuses with the same. */
export const httpErrors = {
  portInUse: (address: string) =>
    new RouterError(
      'PORT_IN_USE',
      `${address} is in use by another program. Stop that program, or set another port (\`port\`, or CODEX_A2A_PORT).`,
    ),
  cannotListen: (address: string, cause: unknown) =>
    new RouterError(
      'CANNOT_LISTEN',
      `Cannot listen on ${address} (${messageOf(cause)}). Set a host of this machine, and a port that you may open.`,
    ),

  routeTaken: (address: string, entry: string, cause: unknown) =>
    new RouterError(
      'PORT_IN_USE',
      `${entry} cannot share ${address} with another entry (${messageOf(cause)}). Give it a port of its own.`,
    ),

  notFound: () => new RouterError('NOT_FOUND', 'Nothing is served at this path, or not for this method.'),
  notJson: () =>
    new RouterError('UNSUPPORTED_MEDIA_TYPE', 'Send the request with "Content-Type: application/json".'),
  foreignHost: () =>
    new RouterError(
      'FORBIDDEN',
      'The Host header does not name this router. Set publicUrl or allowedHosts, and a token.',
    ),
  notLoopback: () => new RouterError('FORBIDDEN', 'This server answers to loopback names only.'),
  fromBrowser: () => new RouterError('FORBIDDEN', 'Web pages of other origins may not call this router.'),
  throughProxy: () =>
    new RouterError(
      'FORBIDDEN',
      'The request came through a proxy, and this router has no token. Give it one.',
    ),
  otherUser: () =>
    new RouterError(
      'FORBIDDEN',
      'This router has no token, so it serves only the OS user who runs it, and no sandboxed agent. Give it a token to let others call.',
    ),
  noMadeToken: (file: string) =>
    new RouterError(
      'UNAUTHENTICATED',
      `Send the router's token as "Authorization: Bearer <token>". It is in the file ${file} of its state folder.`,
    ),
  unauthenticated: () =>
    new RouterError('UNAUTHENTICATED', 'Send the router\'s token as "Authorization: Bearer <token>".'),
  notPermitted: () => new RouterError('FORBIDDEN', 'Your token is not good for this agent.'),
  bodyTooLarge: (limit: number) =>
    new RouterError('REQUEST_TOO_LARGE', `The request is larger than ${limit} bytes.`),
  tooManyValues: (limit: number) =>
    new RouterError(
      'REQUEST_TOO_LARGE',
      `The request holds more than ${limit} JSON values and keys. Send large data as a file or as text.`,
    ),
  noMemory: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `Large requests fill the ${limit} bytes that the router has for them. This one was not looked at; send the same one again later.`,
      { retryable: true },
    ),
  badHttp: () => new RouterError('INVALID_REQUEST', 'The request is not valid HTTP.'),

  parseError: () => new RouterError('PARSE_ERROR', 'The body is not valid JSON in UTF-8.'),
  notAsSchema: (problem: string) => new RouterError('INVALID_PARAMS', `${problem}.`),
  tooDeep: (limit: number) =>
    new RouterError('INVALID_REQUEST', `The JSON is nested more than ${limit} levels deep.`),
};
