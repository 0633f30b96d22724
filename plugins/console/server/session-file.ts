import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { hasCode, type Host, type Static, Type } from '../../../core/index.js';
import { SESSIONS_FILE } from '../api/index.js';
import { checked } from './routes/checked.js';

const Saved = Type.Object({
  port: Type.Integer({ minimum: 1, maximum: 65535 }),
  sessions: Type.Array(Type.Object({ publicKey: Type.String(), expiresAt: Type.Number() })),
});
export type Saved = Static<typeof Saved>;

/** Keeps sessions over a restart. It is not in the store, which a cluster's routers share and a backup copies. */
export class SessionFile {
  private readonly path: string;

  constructor(private readonly host: Pick<Host, 'log' | 'stateDir'>) {
    this.path = join(host.stateDir, SESSIONS_FILE);
  }

  /** `undefined` unless a session is still good. */
  read(): Saved | undefined {
    try {
      const { port, sessions } = checked(Saved, JSON.parse(readFileSync(this.path, 'utf8')));
      const good = sessions.filter(({ expiresAt }) => expiresAt > Date.now());
      return good.length > 0 ? { port, sessions: good } : undefined;
    } catch (error) {
      if (!hasCode(error, 'ENOENT'))
        this.host.log.warn({ err: error }, `The console's sessions have ended: ${this.path} cannot be read.`);
      return undefined;
    }
  }

  /** A full disk must not lock the owner out, so a failure is only logged. */
  write(saved: Saved): void {
    try {
      writeFileAtomic.sync(this.path, JSON.stringify(saved), { mode: 0o600 });
    } catch (error) {
      this.host.log.warn({ err: error }, "The console's new session will not outlast a restart.");
    }
  }

  remove(): void {
    rmSync(this.path, { force: true });
  }
}
