import { createHash, generateKeyPairSync, sign } from 'node:crypto';

/** A key such as the console's page makes for its session. */
export function browserKey() {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const publicKey = pair.publicKey.export({ format: 'der', type: 'spki' }).toString('base64url');
  const signer = { key: pair.privateKey, dsaEncoding: 'ieee-p1363' } as const;
  return {
    publicKey,
    /** What the console gives a token for. */
    answer: (challenge: string) => ({
      id: createHash('sha256').update(publicKey).digest('base64url'),
      signature: sign('sha256', Buffer.from(challenge), signer).toString('base64url'),
    }),
  };
}
