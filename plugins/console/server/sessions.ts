import { createHash, createHmac, randomBytes, verify } from 'node:crypto';

const TICKET_MS = 120_000;
const SESSION_MS = 7 * 24 * 3_600_000;

const newSecret = (): string => randomBytes(32).toString('base64url');
export const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64url');

export interface Session {
  /** A browser's: ECDSA on P-256, as SPKI in base64url. */
  publicKey: string;
  expiresAt: number;
}

export const isGood = ({ expiresAt }: Session): boolean => expiresAt > Date.now();

function hasSigned(publicKey: string, text: string, signature: string): boolean {
  const key = Buffer.from(publicKey, 'base64url');
  const options = { key, format: 'der', type: 'spki', dsaEncoding: 'ieee-p1363' } as const;
  try {
    return verify('sha256', Buffer.from(text), options, Buffer.from(signature, 'base64url'));
  } catch {
    // What was given as a key is none.
    return false;
  }
}

/**
 * Who may use the console while its port is open. Other processes can read a browser's command line, so a link holds
 * only a ticket, with which a browser registers its key, once. It then signs the challenge for a token. Whoever takes
 * the port next gets the tokens and signatures that tabs go on sending, so both end with this object.
 */
export class Sessions {
  readonly challenge = newSecret();
  private readonly tokenSecret = newSecret();
  /** When each ticket expires, by its hash. */
  private readonly tickets = new Map<string, number>();
  /** By the hash of each token. */
  private readonly tokens = new Map<string, Session>();

  constructor(private sessions: Session[]) {}

  get good(): Session[] {
    return this.sessions.filter(isGood);
  }

  invite(): { ticket: string; expiresAt: Date } {
    const now = Date.now();
    for (const [hash, expiry] of this.tickets) if (expiry <= now) this.tickets.delete(hash);
    const ticket = newSecret();
    this.tickets.set(hashOf(ticket), now + TICKET_MS);
    return { ticket, expiresAt: new Date(now + TICKET_MS) };
  }

  /** Begins a session, if the ticket is good. */
  begin(ticket: string, publicKey: string): boolean {
    const hash = hashOf(ticket);
    const expiry = this.tickets.get(hash) ?? 0;
    this.tickets.delete(hash);
    if (expiry <= Date.now()) return false;
    this.sessions = [...this.good, { publicKey, expiresAt: Date.now() + SESSION_MS }];
    return true;
  }

  /** A session's token, if its key has signed the challenge. `id` is the hash of the public key. */
  grant(id: string, signature: string): string | undefined {
    const session = this.good.find(({ publicKey }) => hashOf(publicKey) === id);
    if (!session || !hasSigned(session.publicKey, this.challenge, signature)) return undefined;
    // The same for every tab of a browser, so that tokens do not pile up.
    const token = createHmac('sha256', this.tokenSecret).update(id).digest('base64url');
    this.tokens.set(hashOf(token), session);
    return token;
  }

  find(token: string): Session | undefined {
    const session = this.tokens.get(hashOf(token));
    return session && isGood(session) ? session : undefined;
  }
}
