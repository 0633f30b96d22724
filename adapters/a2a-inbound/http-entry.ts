import type { IncomingHttpHeaders } from 'node:http';
import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import { ConfigError, DEFAULT_CALLER, type Host, type Identity, type Router } from '../../core/index.js';
import { inboundErrors } from './errors.js';
import { bearerIn, placeRefusal, tokenMatcher } from './guards.js';
import { HTTP_DEFAULTS, type HttpOptions, needsToken } from './http-options.js';
import type { Server } from './server.js';

const ANYONE: Identity = { caller: DEFAULT_CALLER };

/** The life of an HTTP server behind the router's guards: a token where one is needed, and no web page or rebound name. */
export class HttpEntry {
  readonly tokenEnv: string;
  readonly host: string;
  readonly maxBodyBytes: number;
  readonly requestMs: number;
  /** The options' `publicUrl`, without a final slash. */
  readonly publicUrl: string | undefined;
  private readonly hosts: string[];
  /** The entry's own token is that of the default caller. */
  private ownToken: ((token: string) => Identity | undefined) | undefined;
  private router: Router | undefined;
  private server: Server | undefined;

  constructor(private readonly options: HttpOptions) {
    const { publicUrl, allowedHosts = [] } = options;
    this.tokenEnv = options.tokenEnv ?? HTTP_DEFAULTS.tokenEnv;
    this.host = options.host ?? HTTP_DEFAULTS.host;
    this.maxBodyBytes = options.maxBodyBytes ?? HTTP_DEFAULTS.maxBodyBytes;
    this.requestMs = (options.requestSeconds ?? HTTP_DEFAULTS.requestSeconds) * 1000;
    this.publicUrl = publicUrl?.replace(/\/+$/, '');
    this.hosts = [
      this.host,
      hostname(),
      ...allowedHosts,
      ...(publicUrl ? [new URL(publicUrl).hostname] : []),
    ];
  }

  /** Where it listens, once it has started. */
  get url(): string | undefined {
    return this.server?.url;
  }

  /** Calls need a token: the entry's own, or one that a plugin knows. */
  get isProtected(): boolean {
    return this.ownToken !== undefined || Boolean(this.router?.hooks.authenticate.taps.length);
  }

  setup(router: Router, host: Host): void {
    const token = host.secret(this.tokenEnv);
    this.router = router;
    this.ownToken = token === undefined ? undefined : tokenMatcher([[token, ANYONE]]);
  }

  /** Only once every plugin is set up is it known whether one of them authenticates callers. */
  assertProtected(): void {
    const problems = needsToken(this.options).filter(({ path }) =>
      path === 'tokenEnv' ? !this.ownToken : !this.isProtected,
    );
    if (problems.length > 0) throw new ConfigError(problems);
  }

  async start(router: Router, addRoutes: (app: FastifyInstance) => Promise<void> | void): Promise<void> {
    this.assertProtected();
    const { createApp, listen } = await import('./server.js');
    const app = createApp(router, this);
    await addRoutes(app);
    this.server = await listen(app, this.host, this.options.port);
  }

  async stop(): Promise<void> {
    await this.server?.close();
  }

  checkPlace(headers: IncomingHttpHeaders): void {
    const refusal = placeRefusal(headers, {
      isProtected: this.isProtected,
      hosts: this.hosts,
      publicUrl: this.publicUrl,
    });
    if (refusal) throw refusal;
  }

  /** Who calls. Throws unless they may, and may call `agent` if one is given. */
  async identify(headers: IncomingHttpHeaders, agent?: string): Promise<Identity> {
    if (!this.isProtected) return ANYONE;
    const token = bearerIn(headers);
    const identity =
      (token === undefined ? undefined : this.ownToken?.(token)) ??
      (await this.router?.hooks.authenticate.promise({ token, headers }));
    if (!identity) throw inboundErrors.unauthenticated();
    if (agent !== undefined && identity.agents?.includes(agent) === false) throw inboundErrors.notPermitted();
    return identity;
  }

  /** What `start` prints: `label` with the URL of `path`, and who may call it. */
  facts(label: string, path: string): Record<string, string> {
    const listening = this.publicUrl === undefined ? '' : `, listening on ${this.url ?? ''}`;
    const who = this.isProtected ? 'calls need a token' : 'no token; this machine only';
    return { [label]: `${this.publicUrl ?? this.url ?? ''}${path} (${who}${listening})` };
  }
}
