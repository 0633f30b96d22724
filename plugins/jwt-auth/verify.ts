import {
  decodeJwt,
  decodeProtectedHeader,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
} from 'jose';
import type { RouterError } from '../../core/index.js';
import { jwtErrors } from './errors.js';
import type { KeyCache } from './key-cache.js';

/** Those with a public key. With HS256, whoever knows the key could sign. */
const ALGORITHM = /^((RS|PS|ES)(256|384|512)|EdDSA|Ed25519)$/;
/** The provider signs other things with the same keys, such as a `logout+jwt`. */
const OTHER_TYPE = /^(?!(application\/)?at\+jwt$).*\+jwt$/i;
const CHECKS = { requiredClaims: ['exp'], clockTolerance: 5 };
const MAX_REMEMBERED = 1000;

/** The tokens that each set of keys has verified, with their `exp`. Checking a signature makes a send a quarter slower. */
const remembered = new WeakMap<JWTVerifyGetKey, Map<string, number>>();

function attempt<T>(decode: () => T): T | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}

/** What a token says of itself, or `undefined` if it is no JWT. */
export const unverifiedClaimsOf = (token: string | undefined): JWTPayload | undefined =>
  token === undefined ? undefined : attempt(() => decodeJwt(token));

function checkHeader(token: string): void {
  const header = attempt((): Record<string, unknown> => decodeProtectedHeader(token));
  if (!header) throw jwtErrors.malformed();
  const { alg, typ } = header;
  if (typeof alg !== 'string' || !ALGORITHM.test(alg)) throw jwtErrors.algorithm();
  if (typeof typ === 'string' && OTHER_TYPE.test(typ)) throw jwtErrors.otherType(typ);
}

/** `undefined` if the fault may be that of the keys: the right one is missing, or cannot be used. */
function refusalFor(error: unknown): RouterError | undefined {
  if (error instanceof errors.JWTExpired) return jwtErrors.expired();
  if (error instanceof errors.JWTClaimValidationFailed)
    return error.claim === 'nbf' && error.reason === 'check_failed'
      ? jwtErrors.notYetValid()
      : jwtErrors.badClaim(error.claim);
  const isMalformed = error instanceof errors.JWSInvalid || error instanceof errors.JWTInvalid;
  return isMalformed ? jwtErrors.malformed() : undefined;
}

/** `undefined` if none of these keys has signed it. */
async function verifiedClaimsOf(token: string, keys: JWTVerifyGetKey): Promise<JWTPayload | undefined> {
  try {
    return (await jwtVerify(token, keys, CHECKS)).payload;
  } catch (error) {
    const refusal = refusalFor(error);
    if (refusal) throw refusal;
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return undefined;
    // The token names no key.
    for await (const key of error) {
      const claims = await verifiedClaimsOf(token, () => key);
      if (claims) return claims;
    }
    return undefined;
  }
}

async function isValidBy(token: string, keys: JWTVerifyGetKey): Promise<boolean> {
  const known = remembered.get(keys) ?? new Map<string, number>();
  remembered.set(keys, known);
  if (Date.now() / 1000 < (known.get(token) ?? 0)) return true;
  const claims = await verifiedClaimsOf(token, keys);
  if (!claims) return false;
  if (known.size >= MAX_REMEMBERED) known.clear();
  known.set(token, claims.exp ?? 0);
  return true;
}

/** Throws unless the provider has signed this access token, and it is valid now. */
export async function verify(token: string, cache: KeyCache): Promise<void> {
  checkHeader(token);
  if (await isValidBy(token, await cache.current())) return;
  // The provider may have a new key, even under an old name.
  if (!(await isValidBy(token, await cache.renewed()))) throw jwtErrors.unknownKey();
}
