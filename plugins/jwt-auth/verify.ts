import {
  decodeJwt,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
  type JWTVerifyResult,
} from 'jose';
import { RouterError } from '../../core/index.js';
import { jwtErrors } from './errors.js';
import type { KeyCache } from './key-cache.js';

const CHECKS = {
  // Those with a public key. With HS256, whoever knows the key could sign.
  algorithms: [
    ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`)),
    'EdDSA',
    'Ed25519',
  ],
  requiredClaims: ['exp'],
  clockTolerance: 5,
};

/** The provider signs other things with the same keys, such as a `logout+jwt`. */
const OTHER_TYPE = /^(?!(application\/)?at\+jwt$).*\+jwt$/i;

/** What a token says of itself, or `undefined` if it is no JWT. */
export function unverifiedClaimsOf(token: string | undefined): JWTPayload | undefined {
  try {
    return token === undefined ? undefined : decodeJwt(token);
  } catch {
    return undefined;
  }
}

function refusalFor(error: unknown): RouterError {
  if (error instanceof errors.JWTExpired) return jwtErrors.expired();
  if (error instanceof errors.JWTClaimValidationFailed)
    return error.claim === 'nbf' && error.reason === 'check_failed'
      ? jwtErrors.notYetValid()
      : jwtErrors.badClaim(error.claim);
  return error instanceof errors.JOSEAlgNotAllowed ? jwtErrors.algorithm() : jwtErrors.malformed();
}

/** `undefined` if none of these keys has signed it. */
async function verifyWith(token: string, keys: JWTVerifyGetKey): Promise<JWTVerifyResult | undefined> {
  try {
    return await jwtVerify(token, keys, CHECKS);
  } catch (error) {
    if (error instanceof RouterError) throw error;
    if (error instanceof errors.JWKSMultipleMatchingKeys) {
      // The token names no key.
      for await (const key of error) {
        const result = await verifyWith(token, () => key);
        if (result) return result;
      }
      return undefined;
    }
    // An error that is not jose's own is that of a key which cannot be used, such as a short one.
    const isOfKey =
      error instanceof errors.JWKSNoMatchingKey ||
      error instanceof errors.JWSSignatureVerificationFailed ||
      !(error instanceof errors.JOSEError);
    if (isOfKey) return undefined;
    throw refusalFor(error);
  }
}

/** Throws unless the provider has signed this access token, and it is valid now. */
export async function verify(token: string, cache: KeyCache): Promise<void> {
  const result =
    // A token that no key could have signed is refused before any is asked for.
    (await verifyWith(token, async (...given) => (await cache.current())(...given))) ??
    // The provider may have a new key, even under an old name.
    (await verifyWith(token, await cache.renewed()));
  if (!result) throw jwtErrors.unknownKey();
  const type = String(result.protectedHeader.typ);
  if (OTHER_TYPE.test(type)) throw jwtErrors.otherType(type);
}
