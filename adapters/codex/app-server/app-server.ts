import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../../core/index.js';
import type { ReusableAgent } from '../../kits/agent/index.js';
import { APP_SERVER, Client } from '../client/client.js';
import { type Channel, launchOf, startCodex } from '../client/codex-process.js';
import type { Settings } from '../options.js';
import type { Detachment } from './detached.js';
import { Threads } from './threads/threads.js';

const RELEASE_MS = 2000;

const inodeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;

/** Those that this process talks to, by their tags. After a reload, that of a replaced backend may still run turns. */
const running = new Map<string, AppServer>();

/** A running `codex app-server`, with the threads that it holds. */
export class AppServer extends Client implements ReusableAgent {
  readonly threads: Threads;
  private readonly workspaceId: number | undefined;

  private constructor(process: Channel, settings: Settings, host: Host) {
    super(process, settings, host);
    this.workspaceId = inodeOf(settings.workspace);
    this.connection.listener = this.threads = new Threads(this.connection, settings, host.retired);
    running.set(process.tag, this);
    void this.connection.closed.then((error) => {
      if (running.get(process.tag) === this) running.delete(process.tag);
      this.threads.lost(error);
    });
  }

  static withTag(tag: string): AppServer | undefined {
    const server = running.get(tag);
    return server?.isOpen ? server : undefined;
  }

  static async start(settings: Settings, host: Host, detachment: Detachment): Promise<AppServer> {
    // Given a `cwd`, `thread/start` marks that folder as trusted in the user's config.toml, which widens their
    // own default sandbox for good. A thread therefore takes the folder from the process, or from its turn.
    const process = await (settings.detached
      ? detachment.connect(APP_SERVER)
      : startCodex(host, launchOf(settings, APP_SERVER)));
    return new AppServer(process, settings, host).initialize();
  }

  get isOpen(): boolean {
    return !this.process.ending;
  }

  /** It also has to make way when its working directory has been removed and made again. */
  get stale(): boolean {
    return (
      this.lacksCredentials ||
      this.connection.wentSilent ||
      inodeOf(this.settings.workspace) !== this.workspaceId
    );
  }

  async stop(): Promise<void> {
    await this.process.stop();
    await this.connection.closed;
  }

  async leave(): Promise<void> {
    await Promise.race([this.threads.releaseIdle(), sleep(RELEASE_MS, undefined, { ref: false })]);
    await (this.process.leave?.() ?? this.process.stop());
  }
}
