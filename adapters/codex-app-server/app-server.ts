import { type Host, version } from '../../core/index.js';
import { CodexProcess } from './codex-process.js';
import { Connection, type Listener } from './connection.js';
import { codexErrors } from './errors.js';
import type { Settings } from './options.js';
import { refusalOf } from './requests.js';
import { Threads } from './threads.js';

/** Without this, Codex holds a released thread for another minute. */
const ARGUMENTS = ['app-server', '-c', 'thread_unload_delay_secs=0'];

/** One running `codex app-server`. */
export class AppServer {
  readonly connection: Connection;
  readonly threads: Threads;
  /** Callers of `WarmServer.lease` that have not finished. */
  users = 0;
  /** Codex reads its credentials at start, so a process that lacked good ones is replaced once it is idle. */
  stale = false;
  private loggedIn = false;

  private constructor(
    readonly process: CodexProcess,
    settings: Settings,
    host: Host,
  ) {
    const listener: Listener = {
      notified: (notification) => this.threads.notified(notification),
      asked: refusalOf,
    };
    this.connection = new Connection(process, listener, host.log);
    this.threads = new Threads(this.connection, settings);
    void this.connection.closed.then((error) => this.threads.lost(error));
  }

  static async start(settings: Settings, host: Host): Promise<AppServer> {
    const process = await CodexProcess.start(settings.bin, ARGUMENTS, host.childEnvironment(settings.env));
    const server = new AppServer(process, settings, host);
    try {
      const clientInfo = { name: 'a2a-router', version };
      await server.connection.request('initialize', { clientInfo, capabilities: { experimentalApi: true } });
      server.connection.send({ method: 'initialized' });
      return server;
    } catch (error) {
      await process.stop();
      throw codexErrors.didNotStart(process.lastWords.trim() ? new Error(process.lastWords.trim()) : error);
    }
  }

  /** Codex starts a turn even without an account, and fails only after many retries. */
  async isLoggedIn(): Promise<boolean> {
    if (this.loggedIn) return true;
    const { account, requiresOpenaiAuth } = await this.connection.request('account/read', {});
    this.loggedIn = account !== null || !requiresOpenaiAuth;
    this.stale ||= !this.loggedIn;
    return this.loggedIn;
  }
}
