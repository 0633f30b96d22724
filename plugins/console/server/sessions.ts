import { createHash, randomBytes, verify } from 'node:crypto';
import { proofText } from '../api/index.js';

const TICKET_MS = 120_000;
const SESSION_MS = 7 * 24 * 3_600_000;

const newSecret = (): string => randomBytes(32).toString('base64url');
const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64url');

export interface Session {
  /** ECDSA on P-256, as SPKI in base64url. A session that has none ends with its token. */
  publicKey?: string;
  expiresAt: number;
}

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

export const proofOf = ({ publicKey = '' }: Session, token: string): string =>
  hashOf(proofText(publicKey, token));

/**
 * Who may use the console while its port is open. Other processes can read a browser's command line, so a link holds
 * only a ticket, which the page trades once for a session. Whoever takes the port next gets the tokens that tabs go on
 * sending, so those end with this object. Only a browser's key, which it never sends, gets a token from the next one.
 */
export class Sessions {
  readonly challenge = newSecret();
  /** When each ticket expires, by its hash. */
  private readonly tickets = new Map<string, number>();
  /** By the hash of each token. */
  private readonly tokens = new Map<string, Session>();

  constructor(private keyed: Required<Session>[]) {}

  /** The sessions that can outlast a restart. */
  get lasting(): Required<Session>[] {
    return this.keyed.filter(({ expiresAt }) => expiresAt > Date.now());
  }

  invite(): { ticket: string; expiresAt: Date } {
    const now = Date.now();
    for (const [hash, expiry] of this.tickets) if (expiry <= now) this.tickets.delete(hash);
    const ticket = newSecret();
    this.tickets.set(hashOf(ticket), now + TICKET_MS);
    return { ticket, expiresAt: new Date(now + TICKET_MS) };
  }

  /** A new session's token, if the ticket is good. */
  trade(ticket: string, publicKey?: string): string | undefined {
    const hash = hashOf(ticket);
    const expiry = this.tickets.get(hash) ?? 0;
    this.tickets.delete(hash);
    if (expiry <= Date.now()) return undefined;
    const expiresAt = Date.now() + SESSION_MS;
    if (publicKey !== undefined) this.keyed = [...this.lasting, { publicKey, expiresAt }];
    return this.grant({ publicKey, expiresAt });
  }

  /** Another token, if the key of a session has signed the challenge. `id` is the hash of its public key. */
  resume(id: string, signature: string): string | undefined {
    const session = this.lasting.find(({ publicKey }) => hashOf(publicKey) === id);
    return session && hasSigned(session.publicKey, this.challenge, signature)
      ? this.grant(session)
      : undefined;
  }

  find(token: string): Session | undefined {
    const session = this.tokens.get(hashOf(token));
    return session && session.expiresAt > Date.now() ? session : undefined;
  }

  /** Links that have not been used end too. */
  endAll(): void {
    this.keyed = [];
    this.tokens.clear();
    this.tickets.clear();
  }

  private grant(session: Session): string {
    for (const [hash, { expiresAt }] of this.tokens) if (expiresAt <= Date.now()) this.tokens.delete(hash);
    const token = newSecret();
    this.tokens.set(hashOf(token), session);
    return token;
  }
}
