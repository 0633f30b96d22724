import { decodeJwt } from 'jose/jwt/decode';

/** A token is renewed this long before it expires, or halfway through a shorter life. */
const MARGIN_MS = 60_000;

/** What can stand after `Bearer` in a header. */
export const isToken = (text: string): boolean => /^[!-~]+$/.test(text);

export interface Token {
  value: string;
  /** If its source says so. */
  lifetimeSeconds?: number;
}

/** Gets a new token. It throws only errors that may be shown, and ends by itself. */
export type TokenSource = () => Promise<Token>;

function expiryOf({ value, lifetimeSeconds }: Token, askedAt: number): number {
  if (lifetimeSeconds !== undefined) return askedAt + lifetimeSeconds * 1000;
  try {
    const { exp = 0 } = decodeJwt(value);
    // A token that is born expired shows a wrong clock, and then only the peer can tell.
    return exp * 1000 > Date.now() ? exp * 1000 : Infinity;
  } catch {
    return Infinity;
  }
}

/** Keeps a token until it is about to expire or is refused. Calls that need a new one share one request for it. */
export class TokenCache {
  private held: { value: string; renewAt: number; expiresAt: number } | undefined;
  private renewal: Promise<string> | undefined;

  constructor(private readonly source: TokenSource) {}

  async get(): Promise<string> {
    if (this.held && Date.now() < this.held.renewAt) return this.held.value;
    return (this.renewal ??= this.renew().finally(() => (this.renewal = undefined)));
  }

  /** A late refusal of an older token leaves the present one alone. */
  drop(value: string): void {
    if (this.held?.value === value) this.held = undefined;
  }

  private async renew(): Promise<string> {
    const askedAt = Date.now();
    try {
      const token = await this.source();
      const expiresAt = expiryOf(token, askedAt);
      const renewAt = expiresAt - Math.min(MARGIN_MS, (expiresAt - askedAt) / 2);
      this.held = { value: token.value, renewAt, expiresAt };
      return token.value;
    } catch (error) {
      const { held } = this;
      if (!held || Date.now() >= held.expiresAt) throw error;
      // The old token is still good, and not every call should wait for a source that is down.
      held.renewAt = (Date.now() + held.expiresAt) / 2;
      return held.value;
    }
  }
}
