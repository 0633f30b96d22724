import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { errors, type Host, type Router } from '../../core/index.js';
import { type Invitation, SESSIONS_FILE } from './api/session.js';
import { consoleErrors } from './errors.js';
import type { ConsoleServer } from './server/server.js';

interface PortOptions {
  enabled: boolean;
  port: number;
  onlySameUser: boolean;
  keepSessions: boolean;
}

/** The consoles that have started and not closed, oldest first. A reload starts one before it retires the other. */
const started = new Set<ConsolePort>();

/** Decides when the console listens. It loads the server only then. */
export class ConsolePort {
  private server: ConsoleServer | undefined;
  /** The end of the last step. Steps open or close the port, so they take turns. */
  private idle: Promise<unknown> = Promise.resolve();
  private closing: Promise<void> | undefined;
  private readonly file: string;

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly options: PortOptions,
  ) {
    this.file = join(host.stateDir, SESSIONS_FILE);
  }

  async start(): Promise<void> {
    started.add(this);
    // After a reload, `stop` may come hours later.
    this.host.retired.addEventListener('abort', () => void this.close().catch(() => undefined));
    if (this.oldestHere() === this) await this.reopen();
  }

  invite(): Promise<Invitation> {
    return this.inTurn(async () => {
      if (!this.options.enabled) throw consoleErrors.off();
      if (this.closing) throw errors.routerStopping();
      const { openConsole } = await import('./server/server.js');
      const file = this.options.keepSessions ? this.file : undefined;
      this.server ??= await openConsole(this.router, this.host, { ...this.options, file });
      return this.server.invite();
    });
  }

  /** It closes the port too, so that the next link can lead to an origin in which nothing has run yet. */
  signOut(): Promise<object> {
    return this.inTurn(async () => {
      await this.server?.close();
      this.server = undefined;
      rmSync(this.file, { force: true });
      return {};
    });
  }

  close(): Promise<void> {
    if (this.closing) return this.closing;
    const hadPort = this.oldestHere() === this;
    started.delete(this);
    this.closing = this.inTurn(() => this.server?.close());
    if (hadPort) void this.oldestHere()?.reopen(this.closing);
    return this.closing;
  }

  private oldestHere(): ConsolePort | undefined {
    return [...started].find(({ file }) => file === this.file);
  }

  /** Once the port is `free`, opens it for the tabs that are still open, or else ends their sessions. It never rejects. */
  private reopen(free?: Promise<void>): Promise<void> {
    const { router, host, options, file } = this;
    return this.inTurn(async () => {
      await free;
      if (this.closing || !existsSync(file)) return;
      try {
        if (!options.enabled || !options.keepSessions) return;
        const { reopenConsole } = await import('./server/server.js');
        this.server ??= await reopenConsole(router, host, { ...options, file });
      } finally {
        if (!this.server) rmSync(file, { force: true });
      }
    }).catch((error: unknown) => {
      const message = "the console's sessions have ended; run `a2a-router console` for a new link";
      host.log.warn({ reason: error instanceof Error ? error.message : String(error) }, message);
    });
  }

  private inTurn<T>(step: () => T | Promise<T>): Promise<T> {
    const result = this.idle.then(step);
    this.idle = result.catch(() => undefined);
    return result;
  }
}
