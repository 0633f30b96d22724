import { addAuthorizationServer, rateLimit } from '../../adapters/kits/http/index.js';
import { ConfigError, type Host, type Router } from '../../core/index.js';
import { identityOf, isIssuer } from './claims.js';
import { jwtErrors } from './errors.js';
import { KeyCache } from './key-cache.js';
import { audiencesOf, type Options, problemsIn, scopesOf } from './options.js';
import { openIdUrlOf } from './provider.js';
import { unverifiedClaimsOf, verify } from './verify.js';

const NAME = 'jwt-auth';

function authenticate({ hooks }: Router, options: Options, keys: KeyCache): void {
  const count = rateLimit(options.requestsPerMinute);
  // After other plugins, to which a JWT may be a fixed token.
  hooks.authenticate.tapPromise({ name: NAME, stage: 1 }, async ({ token, isRecheck }) => {
    const claims = unverifiedClaimsOf(token);
    if (token === undefined || !claims || !isIssuer(claims.iss, options.issuer)) return undefined;
    // It was verified when its call began, and neither its expiry nor a new key ends that call.
    if (isRecheck) return identityOf(claims, options);
    await verify(token, keys);
    const identity = identityOf(claims, options);
    count(identity.caller);
    return identity;
  });
  // Says what is wrong, once every other plugin and issuer has passed.
  hooks.authenticate.tap({ name: NAME, stage: Infinity }, ({ token }) => {
    const claims = unverifiedClaimsOf(token);
    throw claims ? jwtErrors.otherIssuer(claims.iss) : jwtErrors.noJwt(options.issuer, audiencesOf(options));
  });
}

/** Tells clients where to log in: A2A's on the card, and MCP's through the entry's metadata. */
function advertise({ hooks }: Router, host: Host, options: Options, keys: KeyCache): void {
  const scopes = scopesOf(options);
  const place = host.services.get('authorizationServers')?.length ?? 0;
  const scheme = place === 0 ? 'oidc' : `oidc${place + 1}`;
  addAuthorizationServer(host, {
    scopes,
    get issuer() {
      return keys.published?.issuer ?? options.issuer;
    },
  });
  hooks.card.tap(NAME, (card) => {
    const hasOpenId = keys.published?.hasOpenId ?? options.jwksUrl === undefined;
    if (!hasOpenId) return;
    card.securitySchemes[scheme] = {
      openIdConnectSecurityScheme: { openIdConnectUrl: openIdUrlOf(options.issuer) },
    };
    card.securityRequirements.push({ schemes: { [scheme]: { list: scopes } } });
  });
}

export async function setUp(router: Router, host: Host, options: Options): Promise<KeyCache> {
  const problems = problemsIn(options, router.agents);
  if (host.services.get('authorizationServers')?.some(({ issuer }) => isIssuer(issuer, options.issuer)))
    problems.push({
      path: 'issuer',
      message: 'is that of an earlier jwt-auth. Give one plugin all of its audiences.',
    });
  const keys = new KeyCache(options, host);
  // Before the problems, so that `doctor` does not also find the entries unprotected.
  authenticate(router, options, keys);
  if (problems.length > 0) throw new ConfigError(problems);
  advertise(router, host, options, keys);
  await keys.load();
  return keys;
}
