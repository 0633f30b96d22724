import { defineFactory, type Plugin } from '../../core/index.js';
import { HttpEntry } from './http-entry.js';
import { DEFAULT_PORT, Options } from './options.js';

export { HttpEntry } from './http-entry.js';
export { HttpOptions, Port } from './http-options.js';
export { parseJsonBody } from './json-body.js';

export interface A2aInbound extends Plugin {
  /** Where the entry listens, once it has started. */
  readonly url: string | undefined;
}

/**
 * Serves agents over A2A 1.0.
 *
 * @example
 * plugins: [a2aInbound({ port: 9910, agents: ['codex'] })]
 */
export const a2aInbound = defineFactory(Options, (options): A2aInbound => {
  const http = new HttpEntry({ ...options, port: options.port ?? DEFAULT_PORT });
  return {
    name: 'a2a-inbound',
    secrets: [http.tokenEnv],
    opensPort: true,
    get url() {
      return http.url;
    },
    setup(router, host) {
      router.assertAgents(options.agents);
      http.setup(host);
    },
    start: (router) =>
      http.start(router, async (app) => (await import('./routes.js')).addRoutes(app, router, options, http)),
    stop: () => http.stop(),
    facts: () => http.facts('Agent Card', '/.well-known/agent-card.json'),
  };
});

export default a2aInbound;
