import { messageOf, RouterError } from '../../core/index.js';

export const inboundErrors = {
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

  notFound: () =>
    new RouterError('NOT_FOUND', 'Nothing is served here. POST to /, or GET /.well-known/agent-card.json.'),
  notJson: () =>
    new RouterError('UNSUPPORTED_MEDIA_TYPE', 'Send the request with "Content-Type: application/json".'),
  foreignHost: () =>
    new RouterError(
      'FORBIDDEN',
      'The Host header does not name this router. Set publicUrl or allowedHosts, and a token.',
    ),
  fromBrowser: () => new RouterError('FORBIDDEN', 'Web pages of other origins may not call this router.'),
  throughProxy: () =>
    new RouterError(
      'FORBIDDEN',
      'The request came through a proxy, and this router has no token. Give it one.',
    ),
  otherUser: () =>
    new RouterError(
      'FORBIDDEN',
      'This router has no token, so it serves only the OS user who runs it. Give it a token to let others call.',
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
  noRoom: (limit: number) =>
    new RouterError(
      'SERVER_OVERLOADED',
      `Large requests fill the ${limit} bytes that the router has for them. This one was not looked at; send the same one again later.`,
      { retryable: true },
    ),
  badHttp: () => new RouterError('INVALID_REQUEST', 'The request is not valid HTTP.'),

  parseError: () => new RouterError('PARSE_ERROR', 'The body is not valid JSON in UTF-8.'),
  badProtobuf: () =>
    new RouterError('PARSE_ERROR', 'The call has no valid protobuf message, or one that is nested too deep.'),
  tooDeep: (limit: number) =>
    new RouterError('INVALID_REQUEST', `The JSON is nested more than ${limit} levels deep.`),
  badEnvelope: (problem: string) =>
    new RouterError('INVALID_REQUEST', `Not a JSON-RPC 2.0 request: ${problem}`),
  methodNotFound: (version: string, known: string[]) =>
    new RouterError(
      'METHOD_NOT_FOUND',
      `A2A ${version} has no such method. Use one of: ${known.join(', ')}.`,
    ),
  versionNotSupported: () =>
    new RouterError(
      'VERSION_NOT_SUPPORTED',
      'This agent speaks A2A 1.0, and over JSON-RPC also 0.3. Send "A2A-Version: 1.0".',
    ),
  extensionRequired: (uri: string) =>
    new RouterError(
      'EXTENSION_SUPPORT_REQUIRED',
      `This agent needs the extension ${uri}. Name it in A2A-Extensions.`,
    ),
  unknownTenant: () =>
    new RouterError('INVALID_PARAMS', 'tenant names no agent. Copy it from the Agent Card.', {
      field: 'tenant',
    }),
  pushNotSupported: () =>
    new RouterError(
      'PUSH_NOTIFICATION_NOT_SUPPORTED',
      'This agent sends no push notifications. Stream or poll instead.',
    ),
  noExtendedCard: () =>
    new RouterError(
      'UNSUPPORTED_OPERATION',
      'This agent has no extended card, since its callers have no tokens.',
    ),
};
