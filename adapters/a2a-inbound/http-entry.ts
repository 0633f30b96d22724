import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import { ConfigError, type Host, type Router } from '../../core/index.js';
import type { Access } from './guards.js';
import { HTTP_DEFAULTS, type HttpOptions, needsToken } from './http-options.js';
import type { Server } from './server.js';

/** The life of an HTTP server behind the router's guards: a token where one is needed, and no web page or rebound name. */
export class HttpEntry {
  readonly tokenEnv: string;
  /** The options' `publicUrl`, without a final slash. */
  readonly publicUrl: string | undefined;
  private token: string | undefined;
  private server: Server | undefined;

  constructor(private readonly options: HttpOptions) {
    this.tokenEnv = options.tokenEnv ?? HTTP_DEFAULTS.tokenEnv;
    this.publicUrl = options.publicUrl?.replace(/\/+$/, '');
  }

  /** Where it listens, once it has started. */
  get url(): string | undefined {
    return this.server?.url;
  }

  get access(): Access {
    const { host = HTTP_DEFAULTS.host, publicUrl, allowedHosts = [] } = this.options;
    const hosts = [host, hostname(), ...allowedHosts, ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
    return { token: this.token, hosts, publicUrl };
  }

  setup(host: Host): void {
    this.token = host.secret(this.tokenEnv);
    const problems = this.token ? [] : needsToken(this.options);
    if (problems.length > 0) throw new ConfigError(problems);
  }

  async start(router: Router, addRoutes: (app: FastifyInstance) => Promise<void> | void): Promise<void> {
    const { createApp, listen } = await import('./server.js');
    const { host = HTTP_DEFAULTS.host, port, maxBodyBytes = HTTP_DEFAULTS.maxBodyBytes } = this.options;
    const app = createApp(router, this.access, maxBodyBytes);
    await addRoutes(app);
    this.server = await listen(app, host, port);
  }

  async stop(): Promise<void> {
    await this.server?.close();
  }

  /** What `start` prints: `label` with the URL of `path`, and who may call it. */
  facts(label: string, path: string): Record<string, string> {
    const listening = this.publicUrl === undefined ? '' : `, listening on ${this.url ?? ''}`;
    const who = this.token ? `needs the token in ${this.tokenEnv}` : 'no token; this machine only';
    return { [label]: `${this.publicUrl ?? this.url ?? ''}${path} (${who}${listening})` };
  }
}
