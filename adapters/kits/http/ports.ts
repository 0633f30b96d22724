import { brand } from '../../../core/api/brand.js';
import { ConfigError, hasCode, type Host, type Router } from '../../../core/index.js';
import { httpErrors } from './errors.js';
import { addressOf } from './loopback.js';
import type { Mount, Server } from './server.js';

/** An entry that stands on the guarded server. */
export interface HttpListener {
  /** Its plugin's name. */
  readonly name: string;
  /** Where it listens, without a path or a final slash. `undefined` until every entry on its port has started. */
  readonly url: string | undefined;
  /** The routes that it has added, with Fastify's patterns as paths. */
  readonly routes: { method: string; path: string; public: boolean }[];
}

declare module '../../../core/index.js' {
  interface Services {
    /** Every entry of this router that stands on the guarded server. Absent if there is none. */
    http: { readonly listeners: readonly HttpListener[] };
  }
}

interface PortSettings {
  host: string;
  port: number;
  requestSeconds: number;
}

/** One port, and the entries on it. Fastify takes no route once it listens, so the port opens with the last of them. */
export class SharedPort {
  url: string | undefined;
  readonly entries: HttpListener[] = [];
  /** One of its entries is meant to be reached through a proxy or from other machines, and so all of them can be. */
  isPublished = false;
  private mounted = 0;
  private server: Server | undefined;

  constructor(readonly settings: PortSettings) {}

  async mount(name: string, mount: Mount, log: Router['log']): Promise<void> {
    const { host, port, requestSeconds } = this.settings;
    const { Server } = await import('./server.js');
    this.server ??= new Server(log, requestSeconds);
    await this.server.mount(mount).catch((error: unknown) => {
      const isTaken = this.mounted > 0 && hasCode(error, 'FST_ERR_DUPLICATED_ROUTE');
      throw isTaken ? httpErrors.routeTaken(addressOf(host, port), name, error) : error;
    });
    if (++this.mounted === this.entries.length) this.url = await this.server.listen(host, port);
  }

  /** Entries stop together, so the first to stop closes the port. */
  async close(): Promise<void> {
    const { server } = this;
    this.server = undefined;
    await server?.close();
  }
}

/** The `http` service of one router. */
export class Ports {
  private readonly ports: SharedPort[] = [];

  static of({ services }: Host): Ports {
    const provided = services.get('http');
    if (provided instanceof Ports) return provided;
    const ports = new Ports();
    services.provide('http', ports);
    return ports;
  }

  get listeners(): HttpListener[] {
    return this.ports.flatMap(({ entries }) => entries);
  }

  /** Entries that name the same host and port share it. Port 0 is a new one each time. */
  join(entry: HttpListener, wanted: PortSettings): SharedPort {
    const found = this.ports.find(
      ({ settings: { host, port } }) =>
        port !== 0 && addressOf(host, port) === addressOf(wanted.host, wanted.port),
    );
    if (found && found.settings.requestSeconds !== wanted.requestSeconds) {
      const message = `must be ${found.settings.requestSeconds}, as for the other entries on port ${wanted.port}.`;
      throw new ConfigError([{ path: 'requestSeconds', message }]);
    }
    const port = found ?? new SharedPort(wanted);
    if (!found) this.ports.push(port);
    port.entries.push(entry);
    return port;
  }
}

brand(Ports, 'Ports');
