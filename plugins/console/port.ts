import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { errors, type Host, type Router } from '../../core/index.js';
import { type Invitation, SESSIONS_FILE } from './api/session.js';
import { consoleErrors } from './errors.js';
import type { ConsoleServer, ServerOptions } from './server/server.js';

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
    private readonly options: ServerOptions & { enabled: boolean },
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
      this.server ??= await openConsole(this.router, this.host, this.options);
      return this.server.invite();
    });
  }

  signOut(): Promise<object> {
    return this.inTurn(() => {
      this.server?.signOut();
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

  /** Opens the port for the tabs that are still open, once it is `free`. It never fails the router's start. */
  private reopen(free?: Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      await free;
      if (this.closing || !existsSync(this.file)) return;
      if (!this.options.enabled) return rmSync(this.file);
      const { reopenConsole } = await import('./server/server.js');
      this.server ??= await reopenConsole(this.router, this.host, this.options);
    }).catch((error: unknown) => this.host.log.warn({ err: error }, "The console's sessions have ended."));
  }

  private inTurn<T>(step: () => T | Promise<T>): Promise<T> {
    const result = this.idle.then(step);
    this.idle = result.catch(() => undefined);
    return result;
  }
}
