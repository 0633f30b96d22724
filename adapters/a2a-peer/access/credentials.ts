import type { TaskStatus } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import type { TokenCache } from './token-cache.js';

/** A shorter value would match unrelated text. */
const SHORTEST_SECRET = 8;
/** A task may quote the token of an earlier call, which may still be good. */
const TOKENS_REMEMBERED = 10;

/** In these states a task's message is an error's text. In others it is the answer, which is never changed. */
const FAILING = ['TASK_STATE_FAILED', 'TASK_STATE_REJECTED', 'TASK_STATE_AUTH_REQUIRED'];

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
  private tokensShown: string[] = [];

  constructor(
    private readonly token?: string | TokenCache,
    private readonly headers: Record<string, string> = {},
  ) {}

  /** Every error proves that nothing was sent. */
  async grant(signal?: AbortSignal): Promise<Grant> {
    const { token, headers } = this;
    if (!token) return { headers };
    const isFixed = typeof token === 'string';
    const value = isFixed ? token : await unlessAborted(token.get(), signal);
    this.tokensShown = [...new Set([value, ...this.tokensShown])].slice(0, TOKENS_REMEMBERED);
    return {
      headers: { ...headers, authorization: `Bearer ${value}` },
      drop: isFixed ? undefined : () => token.drop(value),
    };
  }

  /** A peer's error may quote the request, and goes on to the log, the store and callers. */
  redact(text: string): string {
    // Without a scheme, such as `Basic`.
    const keys = Object.values(this.headers).map((value) => value.replace(/^[a-z]+ +/i, ''));
    return (
      [...keys, ...this.tokensShown]
        .filter((secret) => secret.length >= SHORTEST_SECRET)
        // One may be the start of another.
        .sort((a, b) => b.length - a.length)
        .reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text)
    );
  }

  /** The SDKs make a failed task of an agent's exception, with that error's words. */
  redactFailure({ status: { state, message } }: { status: TaskStatus }): void {
    if (!FAILING.includes(state)) return;
    for (const part of message?.parts ?? []) if (part.text) part.text = this.redact(part.text);
  }
}
