import pLimit from 'p-limit';
import { errors, type Host } from '../../core/index.js';
import { AppServer } from './app-server.js';
import type { Settings } from './options.js';

/** Keeps one app-server for all contexts, and starts another when it is next needed after that one has gone. */
export class WarmServer {
  current: AppServer | undefined;
  private readonly oneAtATime = pLimit(1);
  private stopped = false;

  constructor(
    private readonly settings: Settings,
    private readonly host: Host,
  ) {}

  /** The running server. The caller must count down its `users` when done. */
  lease(): Promise<AppServer> {
    return this.oneAtATime(async () => {
      if (this.stopped) throw errors.stoppedBeforeStart();
      if (this.current?.stale && this.current.users === 0) await this.current.process.stop();
      if (this.current?.process.ending) await this.current.connection.closed;
      const server = this.current && !this.current.process.ending ? this.current : await this.start();
      server.users++;
      return server;
    });
  }

  async use<T>(work: (server: AppServer) => Promise<T>): Promise<T> {
    const server = await this.lease();
    try {
      return await work(server);
    } finally {
      server.users--;
    }
  }

  stop(): Promise<void> {
    this.stopped = true;
    return this.oneAtATime(() => this.current?.process.stop());
  }

  private async start(): Promise<AppServer> {
    if (this.current) this.host.log.info('starting Codex again');
    this.current = await AppServer.start(this.settings, this.host);
    return this.current;
  }
}
