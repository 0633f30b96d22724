import { createHash, createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import type { AgentCard } from '@a2a-js/sdk';
import stableStringify from 'safe-stable-stringify';
import { type Card, ConfigError, isRecord } from '../../../core/index.js';

const ALGORITHMS: Record<string, string> = {
  ed25519: 'EdDSA',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  rsa: 'RS256',
};

export interface Signer {
  sign(card: Card): Promise<Card>;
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

/** A2A signs a card less its default values. Of those, a card of the router's can hold only these. */
function withoutDefaults(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutDefaults);
  if (!isRecord(value)) return value;
  const isDefault = (key: string, field: unknown): boolean =>
    key === 'required' ? field === false : key !== 'tags' && Array.isArray(field) && field.length === 0;
  const kept = Object.entries(value).filter(([key, field]) => !isDefault(key, field));
  return Object.fromEntries(
    kept.map(([key, field]) => [key, key === 'params' ? field : withoutDefaults(field)]),
  );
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
    /** The SDK's canonical form is not the specification's, so there is a signature for each. One that verifies is enough. */
    async sign(card) {
      const [{ generateAgentCardSignature }, { FlattenedSign }] = await Promise.all([
        import('@a2a-js/sdk'),
        import('jose'),
      ]);
      const header = { alg, kid, typ: 'JOSE' };
      // Given its own form of a card in place of the wire JSON, the SDK leaves the security schemes unsigned.
      const { signatures } = await generateAgentCardSignature(
        key,
        header,
      )({ ...card } as unknown as AgentCard);
      const canonical = Buffer.from(stableStringify(withoutDefaults(card)) ?? '');
      const whole = await new FlattenedSign(canonical).setProtectedHeader(header).sign(key);
      return {
        ...card,
        signatures: [...signatures, { protected: whole.protected, signature: whole.signature }],
      };
    },
  };
}
