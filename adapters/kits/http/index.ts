/** `a2a-router/http`: the guarded server under every HTTP entry. Fastify loads only when a port opens. */
export { tokenMatcher } from './access/guards.js';
export { type Identify, type OpenCall, OpenCalls } from './access/open-calls.js';
export { addAuthorizationServer, type AuthorizationServer } from './access/oauth.js';
export { rateLimit, RequestsPerMinute } from './access/rate-limit.js';
export { TokenRefusal } from './access/refusal-log.js';
export { httpEntry, type HttpEntry, type HttpEntryDefinition } from './entry.js';
export { httpErrors } from './errors.js';
export type { ErrorBody, HttpApp, RequestScope } from './fastify-types.js';
export { type Listener, Listeners } from './listeners.js';
export { isLoopback, isSafeUrl, unbracketed } from './loopback.js';
export { type LoopbackOptions, type LoopbackServer, serveLoopback } from './loopback-server.js';
export { HTTP_DEFAULTS, HttpOptions, Port } from './options.js';
export {
  ConnectError,
  type ConnectOptions,
  openConnection,
  outboundConnector,
} from './outbound/connection.js';
export type { HttpListener } from './ports.js';
export { RequestMemory } from './requests/memory.js';
export { errorForCaller, retrySecondsOf } from './responses/errors.js';
export type { EventFormat } from './responses/event-stream.js';
export { traceIn } from './trace.js';
export {
  retryDelivery,
  type WebhookPost,
  WebhookSender,
  type WebhookSenderOptions,
} from './webhooks/index.js';
