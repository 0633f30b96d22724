import { ConfigError, defineFactory, type Plugin, type Router, suggest } from '../../core/index.js';
import { Cards } from './cards.js';
import { checkEntry } from './findings.js';
import { Handler } from './handler.js';
import { HttpEntry } from './http-entry.js';
import { DEFAULT_PORT, Options } from './options.js';
import { type Signer, signerFor } from './signing.js';

export { errorForCaller } from './caller-error.js';
export { signalOf } from './connection-signal.js';
export { retryHeadersOf } from './error-codes.js';
export { inboundErrors } from './errors.js';
export { tokenMatcher } from './guards.js';
export { HttpEntry } from './http-entry.js';
export { HTTP_DEFAULTS, HttpOptions, Port } from './http-options.js';
export { parseJsonBody, weighValues } from './json-body.js';
export { legacyTaskOf } from './legacy.js';
export { withNullData } from './null-data.js';
export { readProtoJson } from './proto-json.js';
export { httpErrorOf, readBodies } from './request-bodies.js';
export { roomFor } from './request-room.js';
export { canTellUsers, isSameUser } from './same-user.js';
export { provideWebhooks, type Webhooks, type WebhookScope } from './webhooks.js';

export interface A2aInbound extends Plugin {
  /** Where the entry listens, once it has started. */
  readonly url: string | undefined;
}

function checkOptions(router: Router, { agents, cards = {} }: Options): void {
  router.assertAgents(agents);
  const strangers = Object.keys(cards).filter((name) => !agents.includes(name));
  const problems = strangers.map((name) => ({
    path: `cards.${name}`,
    message: `is not among the agents. ${suggest(name, agents)}`,
  }));
  if (problems.length > 0) throw new ConfigError(problems);
}

/**
 * Serves agents over A2A 1.0, by JSON-RPC, HTTP+JSON and with a `grpcPort` gRPC, and over A2A 0.3 by JSON-RPC.
 *
 * @example
 * plugins: [a2aInbound({ port: 9910, agents: ['codex'] })]
 */
export const a2aInbound = defineFactory(Options, (options): A2aInbound => {
  const { grpcPort, signingKeyEnv } = options;
  const agents = [...new Set(options.agents)];
  const http = new HttpEntry({ ...options, port: options.port ?? DEFAULT_PORT });
  let signer: Signer | undefined;
  let grpc: { port: number; close(): Promise<void> } | undefined;
  return {
    name: 'a2a-inbound',
    secrets: [http.tokenEnv, ...(signingKeyEnv ? [signingKeyEnv] : [])],
    opensPort: true,
    exposes: agents,
    get url() {
      return http.url;
    },
    async setup(router, host) {
      checkOptions(router, options);
      await http.setup(router, host);
      signer = signingKeyEnv === undefined ? undefined : signerFor(signingKeyEnv, host.secret(signingKeyEnv));
    },
    async check(_router, _host, { running }) {
      return [...http.check(), ...(await checkEntry(http.host, options.port ?? DEFAULT_PORT, running))];
    },
    async start(router) {
      const cards = new Cards(router, options, http, signer);
      const handler = new Handler(router, cards);
      await http.start(router, async (app) => {
        (await import('./routes.js')).addRoutes(app, handler, cards, agents);
        if (grpcPort === undefined) return;
        // Before HTTP listens, so that no card is served without it.
        grpc = await (await import('./grpc.js')).serveGrpc({ handler, http, agents }, grpcPort);
        cards.grpcPort = grpc.port;
      });
    },
    async stop() {
      await Promise.all([http.stop(), grpc?.close()]);
    },
    facts: () => ({
      ...http.facts('Agent Card', '/.well-known/agent-card.json'),
      ...(grpc && { gRPC: `${new URL(http.url ?? '').hostname}:${grpc.port}` }),
    }),
  };
});

export default a2aInbound;
