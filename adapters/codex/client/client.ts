import { type Host, version } from '../../../core/index.js';
import { codexErrors } from '../errors.js';
import type { Settings } from '../options.js';
import { type Channel, launchOf, startCodex } from './codex-process.js';
import { Connection } from './connection.js';

/** Without this, Codex holds a released thread for another minute. */
export const APP_SERVER = ['app-server', '-c', 'thread_unload_delay_secs=0'];

/** The client of one running `codex app-server`. Both backends ask one about Codex's settings. */
export class Client {
  readonly connection: Connection;
  /** Codex reads its credentials at start, so a process that lacked good ones has to be replaced. */
  lacksCredentials = false;
  private loggedIn = false;

  protected constructor(
    readonly process: Channel,
    protected readonly settings: Settings,
    host: Host,
  ) {
    this.connection = new Connection(process, host.log);
  }

  /** Starts a Codex that runs no turn. */
  static async probe(settings: Settings, host: Host): Promise<Client> {
    return new Client(await startCodex(host, launchOf(settings, APP_SERVER)), settings, host).initialize();
  }

  protected async initialize(): Promise<this> {
    const { connection, process, settings } = this;
    try {
      const clientInfo = { name: 'a2a-router', version };
      await connection.request('initialize', { clientInfo, capabilities: { experimentalApi: true } });
      connection.send({ method: 'initialized' });
      return this;
    } catch (error) {
      await process.stop();
      const words =
        process.stderr.trim() ||
        `\`${settings.bin} app-server\` ended with ${await process.gone}. Check that it is Codex.`;
      throw codexErrors.didNotStart(new Error(words, { cause: error }));
    }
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
