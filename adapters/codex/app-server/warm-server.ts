import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { errors, type Host } from '../../../core/index.js';
import { AppServer } from './app-server.js';
import type { Detachment } from './detached.js';
import type { Settings } from './options.js';

const RELEASE_MS = 2000;

/** Keeps one app-server for all contexts, and starts another when it is next needed after that one has gone. */
export class WarmServer {
  current: AppServer | undefined;
  private readonly oneAtATime = pLimit(1);
  private readonly leases = new Set<{ server: AppServer; isBlocked: () => boolean }>();
  private stopped = false;

  constructor(
    private readonly settings: Settings,
    private readonly host: Host,
    private readonly detachment: Detachment,
  ) {}

  /** The running server. It is not replaced before it is released, except while its user waits for a person. */
  lease(isBlocked = (): boolean => false): Promise<{ server: AppServer; release: () => void }> {
    return this.oneAtATime(async () => {
      const lease = {
        server: await this.running(),
        isBlocked,
        release: () => void this.leases.delete(lease),
      };
      this.leases.add(lease);
      return lease;
    });
  }

  async use<T>(work: (server: AppServer) => Promise<T>): Promise<T> {
    const { server, release } = await this.lease();
    return work(server).finally(release);
  }

  stop(): Promise<void> {
    this.stopped = true;
    return this.oneAtATime(async () => {
      await Promise.race([this.current?.threads.releaseIdle(), sleep(RELEASE_MS, undefined, { ref: false })]);
      await this.current?.process.leave();
    });
  }

  private async running(): Promise<AppServer> {
    if (this.stopped) throw errors.stoppedBeforeStart();
    const { current } = this;
    if (current) {
      const isInUse = [...this.leases].some(({ server, isBlocked }) => server === current && !isBlocked());
      if (current.stale && !isInUse) await current.process.stop();
      if (!current.process.ending) return current;
      await current.connection.closed;
      this.host.log.info('starting Codex again');
    }
    this.current = await AppServer.start(this.settings, this.host, this.detachment);
    return this.current;
  }
}
