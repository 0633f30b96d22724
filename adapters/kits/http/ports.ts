import { brand } from '../../../core/api/brand.js';
import { ConfigError, hasCode, type Host } from '../../../core/index.js';
import { type Identify, type OpenCall, OpenCalls } from './access/open-calls.js';
import { httpErrors } from './errors.js';
import { type Listener, Listeners } from './listeners.js';
import { addressOf } from './loopback.js';
import type { Mount, Server } from './server.js';

/** An entry that stands on the guarded server. */
export interface HttpListener {
  /** Its plugin's name. */
  readonly name: string;
  /** Where it listens, without a path or a final slash. `undefined` until every entry on its port has started. */
  readonly url: string | undefined;
  /** If it has `resourceMetadata`: the URL for which its clients ask an authorization server for tokens. */
  readonly resource: string | undefined;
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

/** A socket that listens, for the entries of one config after another. */
interface OpenPort extends Listener<Mounted> {
  url: string;
  server: Server;
  calls: OpenCalls;
}

/** The entries of one config on one port. */
interface Mounted {
  server: Server;
  identify: Identify;
}

const openPorts = new Listeners<Mounted, OpenPort>();

async function openPort({ server, identify }: Mounted, { host, port }: PortSettings): Promise<OpenPort> {
  const calls = new OpenCalls(identify);
  return {
    url: await server.listen(host, port),
    server,
    calls,
    handOver(next) {
      server.forwardTo(next.server);
      calls.recheckWith(next.identify);
    },
    close: () => server.close(),
  };
}

/** One port, and the entries on it. Fastify takes no route once it listens, so the port opens with the last of them. */
export class SharedPort {
  readonly entries: HttpListener[] = [];
  /** One of its entries is meant to be reached through a proxy or from other machines, and so all of them can be. */
  isPublished = false;
  private readonly mounted: [name: string, identify: Identify][] = [];
  private server: Server | undefined;
  private taken: { listener: OpenPort; release: () => Promise<void> } | undefined;

  constructor(readonly settings: PortSettings) {}

  get url(): string | undefined {
    return this.taken?.listener.url;
  }

  async mount(name: string, mount: Mount, identify: Identify, host: Host): Promise<void> {
    const { settings } = this;
    const address = addressOf(settings.host, settings.port);
    const { Server } = await import('./server.js');
    const server = (this.server ??= new Server(host.log, settings.requestSeconds));
    await server.mount(mount).catch((error: unknown) => {
      const isTaken = this.mounted.length > 0 && hasCode(error, 'FST_ERR_DUPLICATED_ROUTE');
      throw isTaken ? httpErrors.routeTaken(address, name, error) : error;
    });
    if (this.mounted.push([name, identify]) < this.entries.length) return;
    await server.ready();
    const mounted = { server, identify: this.identify };
    // A port that the system has picked stays with its entry.
    const key = settings.port === 0 ? `${address} ${name}` : address;
    this.taken = await openPorts.take(host, key, mounted, () => openPort(mounted, settings));
  }

  /** Notes a call that an entry has let in. Returns what to call when it has ended. */
  track(call: OpenCall): (() => void) | undefined {
    return this.taken?.listener.calls.add(call, this.identify);
  }

  /** Entries stop together, so the first to stop gives up the port. */
  async close(): Promise<void> {
    const { server, taken } = this;
    this.server = undefined;
    await taken?.release();
    if (server !== taken?.listener.server) await server?.close();
  }

  private readonly identify: Identify = async (call) => {
    const [, identify] = this.mounted.find(([name]) => name === call.entry) ?? [];
    if (!identify) throw httpErrors.notFound();
    return identify(call);
  };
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
