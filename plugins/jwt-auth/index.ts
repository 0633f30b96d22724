import { defineFactory, type Plugin } from '../../core/index.js';
import type { KeyCache } from './key-cache.js';
import { agentsOf, audiencesOf, DEFAULT_CLAIM, Options, prefixOf } from './options.js';

/**
 * Lets in the callers of an OpenID Connect or OAuth provider, by the JWTs that it signs. To one caller, the tasks of
 * another do not exist.
 *
 * @example
 * plugins: [jwtAuth({ issuer: 'https://id.example', audience: 'a2a-router' })]
 */
export const jwtAuth = defineFactory(Options, (options): Plugin => {
  const { issuer, allow, callerClaim = DEFAULT_CLAIM } = options;
  const prefix = prefixOf(options);
  let keys: KeyCache | undefined;
  /** Among the config's providers, from 1. */
  let place = 1;
  return {
    name: 'jwt-auth',
    callers: [{ caller: prefix, isPrefix: true, agents: agentsOf(allow) }],
    async setup(router, host) {
      keys = await (await import('./setup.js')).setUp(router, host, options);
      place = host.services.get('authorizationServers')?.length ?? 1;
    },
    // A provider that is down must not keep the router's tasks from running.
    start: () => void keys?.refresh(),
    stop: () => keys?.stop(),
    check: async (_router, host) => (await import('./findings.js')).findingsOf(options, host),
    facts: () => ({
      [place === 1 ? 'Issuer' : `Issuer ${place}`]:
        `${issuer} (audience ${audiencesOf(options).join(', ')}; callers ${prefix}<${callerClaim}>)`,
    }),
  };
});

export default jwtAuth;
