import { readFileSync } from 'node:fs';
import writeFileAtomic from 'write-file-atomic';
import { type Static, Type } from '../../../core/index.js';
import { checked } from './routes/checked.js';
import { isGood } from './sessions.js';

/** What outlasts a restart. It is not in the store, which a cluster's routers share and a backup copies. */
const Saved = Type.Object({
  port: Type.Integer({ minimum: 1, maximum: 65535 }),
  sessions: Type.Array(Type.Object({ publicKey: Type.String(), expiresAt: Type.Number() })),
});
type Saved = Static<typeof Saved>;

/** Leaves out the sessions that have expired. */
export function readSessions(file: string): Saved {
  const { port, sessions } = checked(Saved, JSON.parse(readFileSync(file, 'utf8')));
  return { port, sessions: sessions.filter(isGood) };
}

export function writeSessions(file: string, saved: Saved): void {
  writeFileAtomic.sync(file, JSON.stringify(saved), { mode: 0o600 });
}
