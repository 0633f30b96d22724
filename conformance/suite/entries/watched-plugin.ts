import { Server as HttpServer } from 'node:http';
import type { Server } from 'node:net';
import type { HttpListener } from '../../../adapters/kits/http/index.js';
import { type Host, messageOf, type Plugin } from '../../../core/index.js';
import { onFreePorts, portOf } from './free-ports.js';

type Step = 'setup' | 'start' | 'stop';

const listenersOf = (host: Host | undefined): readonly HttpListener[] =>
  host?.services.get('http')?.listeners ?? [];

/** A plugin of the user's in a router of the suite's: on free ports, within a time limit, and with a record of its steps. */
export class WatchedPlugin {
  /** Takes the plugin's place in the config. */
  readonly plugin: Plugin;
  readonly servers = new Set<Server>();
  /** What it has on the guarded server. */
  listeners: HttpListener[] = [];
  /** A step that has been called maps to its error's message, or else to `undefined`. */
  readonly steps = new Map<Step, string | undefined>();
  private host: Host | undefined;

  constructor(
    readonly given: Plugin,
    private readonly timeoutMs: number,
  ) {
    this.plugin = {
      ...given,
      name: given.name,
      isolates: given.isolates?.bind(given),
      storage: given.storage?.bind(given),
      facts: given.facts?.bind(given),
      setup: async (router, host) => {
        this.host = host;
        const before = [...listenersOf(host)];
        await this.run('setup', () => given.setup?.(router, host));
        this.listeners = listenersOf(host).filter((listener) => !before.includes(listener));
      },
      start: (router, host) => this.run('start', () => given.start?.(router, host)),
      stop: () => this.run('stop', () => given.stop?.()),
    };
  }

  /** The ports on which it serves plain HTTP by itself. */
  ownHttpPorts(): number[] {
    const guarded = listenersOf(this.host).map(({ url }) => url && Number(new URL(url).port));
    const ports = [...this.servers].filter((server) => server instanceof HttpServer).map(portOf);
    return [...new Set(ports)].filter((port) => port !== undefined).filter((port) => !guarded.includes(port));
  }

  /** Closes what its `stop` has left open, which would keep the process alive. */
  closeServers(): void {
    for (const server of this.servers) {
      server.close();
      if (server instanceof HttpServer) server.closeAllConnections();
    }
  }

  private async run(step: Step, work: () => Promise<void> | void): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(
        () => reject(new Error(`it took longer than ${this.timeoutMs / 1000} s`)),
        this.timeoutMs,
      );
    });
    this.steps.set(step, undefined);
    try {
      await onFreePorts(this.servers, () => Promise.race([work(), late]));
    } catch (error) {
      this.steps.set(step, messageOf(error));
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}
