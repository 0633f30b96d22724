import { type Identity, isRecord } from '../../core/index.js';
import { jwtErrors } from './errors.js';
import {
  agentsOf,
  audiencesOf,
  DEFAULT_CLAIM,
  GOOGLE,
  type Options,
  prefixOf,
  type Rule,
  withoutSlash,
} from './options.js';

type Claims = Record<string, unknown>;

/** OpenID Connect's limit for `sub`. */
const MAX_NAME = 255;
/** A store turns different broken characters into one, and an invisible one makes two names look alike. */
const UNFIT_FOR_NAME = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]|^\s|\s$/u;
/** It marks a logout token, whose header need not. */
const LOGOUT_EVENT = 'events.http://schemas.openid.net/event/backchannel-logout';

export function isIssuer(iss: unknown, issuer: string): boolean {
  if (typeof iss !== 'string') return false;
  // Google has tokens with and without the scheme.
  return withoutSlash(iss === 'accounts.google.com' ? GOOGLE : iss) === withoutSlash(issuer);
}

/** A dot leads into a nested claim, or is a part of a name, as in `https://example.com/roles`. */
function claimAt(value: unknown, path: string): unknown {
  if (!isRecord(value)) return undefined;
  if (Object.hasOwn(value, path)) return value[path];
  return Object.keys(value)
    .filter((key) => path.startsWith(`${key}.`))
    .map((key) => claimAt(value[key], path.slice(key.length + 1)))
    .find((found) => found !== undefined);
}

/** Providers have either name, and either a list or words. */
const scopesIn = ({ scope, scp }: Claims): string[] =>
  [scope, scp].flat().flatMap((words) => (typeof words === 'string' ? words.split(' ') : []));

/** Many providers let a user enter any address. Some give this claim as text. */
function isEmailVerified({ email_verified: verified }: Claims, options: Options): boolean {
  return verified === undefined
    ? options.assumeEmailVerified === true
    : verified === true || verified === 'true';
}

function meets(claims: Claims, rule: Rule, options: Options): boolean {
  if (rule.scope !== undefined && !scopesIn(claims).includes(rule.scope)) return false;
  return Object.entries(rule.claims ?? {}).every(
    ([path, wanted]) =>
      [claimAt(claims, path)].flat().includes(wanted) &&
      (path !== 'email' || isEmailVerified(claims, options)),
  );
}

function callerOf(claims: Claims, options: Options): string {
  const { callerClaim = DEFAULT_CLAIM } = options;
  const name = claimAt(claims, callerClaim);
  if (typeof name !== 'string' || name === '' || name.length > MAX_NAME || UNFIT_FOR_NAME.test(name))
    throw jwtErrors.badName(callerClaim, MAX_NAME);
  if (callerClaim === 'email' && !isEmailVerified(claims, options)) throw jwtErrors.emailNotVerified();
  return prefixOf(options) + name;
}

/** Who has a token with these claims, and which agents they give. Throws unless they let someone in. */
export function identityOf(claims: Claims, options: Options): Identity {
  const audiences = audiencesOf(options);
  if (!audiences.some((audience) => [claims.aud].flat().includes(audience)))
    throw jwtErrors.otherAudience(claims.aud, audiences);
  if (isRecord(claims.cnf) && Object.keys(claims.cnf).length > 0) throw jwtErrors.boundToKey();
  if (claimAt(claims, LOGOUT_EVENT) !== undefined) throw jwtErrors.otherType('logout+jwt');
  const caller = callerOf(claims, options);
  const met = options.allow?.filter((rule) => meets(claims, rule, options));
  if (met?.length === 0) throw jwtErrors.noRule();
  return { caller, agents: agentsOf(met) };
}
