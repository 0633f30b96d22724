import { createHash, randomBytes } from 'node:crypto';

const TICKET_MS = 120_000;

const newSecret = (): string => randomBytes(32).toString('base64url');
const hashOf = (secret: string): string => createHash('sha256').update(secret).digest('hex');

/**
 * Who may use the console, as hashes in memory. Other processes can read a browser's command line, so a link
 * holds only a ticket, which the page trades once for its token.
 */
export class Sessions {
  /** When each ticket expires. */
  private readonly tickets = new Map<string, number>();
  private readonly tokens = new Set<string>();

  invite(): { ticket: string; expiresAt: Date } {
    const now = Date.now();
    for (const [hash, expiry] of this.tickets) if (expiry <= now) this.tickets.delete(hash);
    const ticket = newSecret();
    this.tickets.set(hashOf(ticket), now + TICKET_MS);
    return { ticket, expiresAt: new Date(now + TICKET_MS) };
  }

  /** A new session's token, if the ticket is good. */
  trade(ticket: string): string | undefined {
    const hash = hashOf(ticket);
    const expiry = this.tickets.get(hash) ?? 0;
    this.tickets.delete(hash);
    if (expiry <= Date.now()) return undefined;
    const token = newSecret();
    this.tokens.add(hashOf(token));
    return token;
  }

  knows(token: string): boolean {
    return this.tokens.has(hashOf(token));
  }
}
