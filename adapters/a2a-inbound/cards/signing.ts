import { createHash, createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { ConfigError } from '../../../core/index.js';

const ALGORITHMS: Record<string, string> = {
  ed25519: 'EdDSA',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  rsa: 'RS256',
};

export interface Signer {
  /** A card's `signatures`: one for each payload. */
  sign(payloads: string[]): Promise<object[]>;
  /** The public key, as a JSON Web Key Set. */
  keys: object;
}

function keyIn(pem: string | undefined): KeyObject | undefined {
  try {
    // An env file often holds a key on one line.
    return createPrivateKey(pem?.replaceAll('\\n', '\n') ?? '');
  } catch {
    return undefined;
  }
}

export function signerFor(variable: string, pem: string | undefined): Signer {
  const key = keyIn(pem);
  const alg = ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ''];
  if (!key || !alg) {
    const message = `${variable} holds no Ed25519, P-256, P-384 or RSA private key in PEM. Make one with \`openssl genpkey -algorithm ed25519\`.`;
    throw new ConfigError([{ path: 'signingKeyEnv', message }]);
  }
  const jwk = createPublicKey(key).export({ format: 'jwk' });
  const kid = createHash('sha256').update(JSON.stringify(jwk)).digest('base64url').slice(0, 16);
  return {
    keys: { keys: [{ ...jwk, kid, alg, use: 'sig' }] },
    async sign(payloads) {
      const { FlattenedSign } = await import('jose');
      const header = { alg, kid, typ: 'JOSE' };
      const signed = await Promise.all(
        payloads.map((payload) =>
          new FlattenedSign(Buffer.from(payload)).setProtectedHeader(header).sign(key),
        ),
      );
      return signed.map((jws) => ({ protected: jws.protected, signature: jws.signature }));
    },
  };
}
