import { ConfigError, defineFactory, type Plugin } from '../../core/index.js';
import { DEFAULTS, needsToken, Options, unknownAgents } from './options.js';
import type { Server } from './server.js';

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
  const tokenEnv = options.tokenEnv ?? DEFAULTS.tokenEnv;
  let token: string | undefined;
  let server: Server | undefined;
  return {
    name: 'a2a-inbound',
    secrets: [tokenEnv],
    opensPort: true,
    get url() {
      return server?.url;
    },
    setup(router, host) {
      token = host.secret(tokenEnv);
      const problems = [
        ...unknownAgents(options.agents, router.agents),
        ...(token ? [] : needsToken(options)),
      ];
      if (problems.length > 0) throw new ConfigError(problems);
    },
    async start(router) {
      const { startServer } = await import('./server.js');
      server = await startServer(router, options, token);
    },
    stop: () => server?.close(),
    facts: () => ({
      'Agent Card': `${options.publicUrl?.replace(/\/+$/, '') ?? server?.url ?? ''}/.well-known/agent-card.json`,
      ...(options.publicUrl && server && { 'Listening on': server.url }),
      Token: token ? `required (${tokenEnv})` : 'none; programs on this machine only',
    }),
  };
});

export default a2aInbound;
