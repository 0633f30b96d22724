import { peerErrors } from '../errors.js';
import type { TokenCache } from './token-cache.js';

/** A shorter value would match unrelated text. */
const SHORTEST_SECRET = 8;

/** The credentials of one call. */
export interface Grant {
  headers: Record<string, string>;
  /** Has the next call get a new token. Missing where there is no other to get. */
  drop?: () => void;
}

export const NO_GRANT: Grant = { headers: {} };

/** Other calls may wait for the same token, so an abort ends only this one's wait. */
function unlessAborted<T>(waited: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(peerErrors.neverSent());
    if (signal?.aborted) stop();
    signal?.addEventListener('abort', stop);
    void waited.then(resolve, reject).finally(() => signal?.removeEventListener('abort', stop));
  });
}

/** What a peer is shown: fixed headers, and a bearer token that is fixed or renewed. */
export class Credentials {
  constructor(
    private readonly token?: string | TokenCache,
    private readonly headers: Record<string, string> = {},
  ) {}

  /** Every error proves that nothing was sent. */
  async grant(signal?: AbortSignal): Promise<Grant> {
    const { token, headers } = this;
    if (!token) return { headers };
    if (typeof token === 'string') return { headers: { ...headers, authorization: `Bearer ${token}` } };
    const value = await unlessAborted(token.get(), signal);
    return { headers: { ...headers, authorization: `Bearer ${value}` }, drop: () => token.drop(value) };
  }
}

/** A peer's error may quote the request, and goes on to the log and to callers. */
export function withoutSecrets(text: string, { headers }: Grant): string {
  return (
    Object.values(headers)
      // Without its scheme, such as `Bearer`.
      .map((value) => value.replace(/^[a-z]+ +/i, ''))
      .filter((secret) => secret.length >= SHORTEST_SECRET)
      .reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text)
  );
}
