import {
  ConfigError,
  defineFactory,
  type Host,
  type Plugin,
  type Router,
  suggest,
} from '../../core/index.js';
import { type HttpApp, httpEntry } from '../kits/http/index.js';
import { Cards } from './cards/cards.js';
import { type Signer, signerFor } from './cards/signing.js';
import { checkRunning } from './findings.js';
import { Handler } from './handler/handler.js';
import { errorBody } from './http/errors.js';
import { addRoutes } from './http/routes.js';
import { legacyTaskOf } from './json-rpc/legacy.js';
import { DEFAULT_PORT, Options } from './options.js';

export type { Webhook, Webhooks, WebhookScope } from './handler/webhooks.js';

export interface A2aInbound extends Plugin {
  /** Where the entry listens, once it has started. */
  readonly url: string | undefined;
}

function checkCards({ agents, cards = {} }: Options): void {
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
  const { port = DEFAULT_PORT, grpcPort, signingKeyEnv } = options;
  const agents = [...new Set(options.agents)];
  let signer: Signer | undefined;
  let grpc: { port: number; close(): Promise<void> } | undefined;

  async function routes(app: HttpApp, router: Router, host: Host): Promise<void> {
    const cards = new Cards(router, options, http.access, signer);
    const handler = new Handler(router, cards, host.services.get('webhooks'));
    addRoutes(app, handler, cards, agents);
    if (grpcPort === undefined) return;
    // Before HTTP listens, so that no card is served without it.
    grpc = await (
      await import('./grpc/port.js')
    ).serveGrpc({ ...options, handler, http, agents }, grpcPort, host);
    cards.grpcPort = grpc.port;
  }

  const http = httpEntry({
    ...options,
    name: 'a2a-inbound',
    port,
    label: 'Agent Card',
    path: '/.well-known/agent-card.json',
    routes,
    errorBody,
    checkRunning,
  });
  return {
    ...http,
    exposes: agents,
    secrets: [...http.secrets, ...(signingKeyEnv ? [signingKeyEnv] : [])],
    get url() {
      return http.url;
    },
    async setup(router, host) {
      await http.setup(router, host);
      checkCards(options);
      signer = signingKeyEnv === undefined ? undefined : signerFor(signingKeyEnv, host.secret(signingKeyEnv));
      if (!host.services.get('a2aLegacy')) host.services.provide('a2aLegacy', { taskOf: legacyTaskOf });
    },
    async stop() {
      await Promise.all([http.stop(), grpc?.close()]);
    },
    facts: () => ({
      ...http.facts(),
      ...(grpc && http.url && { gRPC: `${new URL(http.url).hostname}:${grpc.port}` }),
    }),
  };
});

export default a2aInbound;
