import { RouterError } from '../../core/index.js';

export const inboundErrors = {
  notFound: () =>
    new RouterError('NOT_FOUND', 'Nothing is served here. POST to /, or GET /.well-known/agent-card.json.'),
  badProtobuf: () =>
    new RouterError(
      'PARSE_ERROR',
      'The call has no valid protobuf message, or one that is nested too deep or has text that is not UTF-8.',
    ),
  notFinite: (value: number) =>
    new RouterError(
      'INVALID_PARAMS',
      `Data or metadata holds the number ${value}, which JSON does not have.`,
    ),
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
