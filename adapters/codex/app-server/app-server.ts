import { statSync } from 'node:fs';
import { type Host, version } from '../../../core/index.js';
import { type Channel, CodexProcess } from './codex-process.js';
import { Connection, type Listener } from './connection.js';
import type { Detachment } from './detached.js';
import { codexErrors } from './errors.js';
import type { Settings } from './options.js';
import { Threads } from './threads.js';

/** Without this, Codex holds a released thread for another minute. */
const ARGUMENTS = ['app-server', '-c', 'thread_unload_delay_secs=0'];

const inodeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;

/** One running `codex app-server`. */
export class AppServer {
  readonly connection: Connection;
  readonly threads: Threads;
  /** Codex reads its credentials at start, so a process that lacked good ones has to be replaced. */
  lacksCredentials = false;
  private readonly workspaceId: number | undefined;
  private loggedIn = false;

  private constructor(
    readonly process: Channel,
    private readonly settings: Settings,
    host: Host,
  ) {
    this.workspaceId = inodeOf(settings.workspace);
    const listener: Listener = {
      notified: (notification) => this.threads.notified(notification),
      asked: (request) => this.threads.asked(request),
    };
    this.connection = new Connection(process, listener, host.log);
    this.threads = new Threads(this.connection, settings);
    void this.connection.closed.then((error) => this.threads.lost(error));
  }

  static async start(settings: Settings, host: Host, detachment?: Detachment): Promise<AppServer> {
    // Given a `cwd`, `thread/start` marks that folder as trusted in the user's config.toml, which widens their
    // own default sandbox for good. A thread therefore takes the folder from the process, or from its turn.
    const { bin, env, workspace: cwd } = settings;
    const launch = { bin, args: ARGUMENTS, cwd, env };
    const process = await (settings.detached && detachment
      ? detachment.connect(launch)
      : CodexProcess.start(launch, host));
    const server = new AppServer(process, settings, host);
    try {
      const clientInfo = { name: 'a2a-router', version };
      await server.connection.request('initialize', { clientInfo, capabilities: { experimentalApi: true } });
      server.connection.send({ method: 'initialized' });
      return server;
    } catch (error) {
      await process.stop();
      const words =
        process.lastWords.trim() ||
        `\`${bin} app-server\` ended with ${await process.gone}. Check that it is Codex.`;
      throw codexErrors.didNotStart(new Error(words, { cause: error }));
    }
  }

  /** It should make way for a new process, as it must when its working directory has been removed and made again. */
  get stale(): boolean {
    return (
      this.lacksCredentials ||
      this.connection.wentSilent ||
      inodeOf(this.settings.workspace) !== this.workspaceId
    );
  }

  /** Codex starts a turn even without an account, and fails only after many retries. */
  async isLoggedIn(): Promise<boolean> {
    if (this.loggedIn) return true;
    const { account, requiresOpenaiAuth } = await this.connection.request('account/read', {});
    this.loggedIn = account !== null || !requiresOpenaiAuth;
    this.lacksCredentials ||= !this.loggedIn;
    return this.loggedIn;
  }
}
