import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import {
  ConfigError,
  DEFAULT_CALLER,
  type Finding,
  type Host,
  type Identity,
  type Router,
} from '../../core/index.js';
import { inboundErrors } from './errors.js';
import { bearerIn, checkAgent, placeRefusal, tokenMatcher } from './guards.js';
import { HTTP_DEFAULTS, type HttpOptions, needsToken } from './http-options.js';
import { canTellUsers, isSameUser } from './same-user.js';
import type { Server } from './server.js';
import { TOKEN_FILE, tokenFileIn } from './token-file.js';

const OWNER: Identity = { caller: DEFAULT_CALLER };

/** The life of an HTTP server behind the router's guards: a token or else the router's own OS user, and no web page or rebound name. */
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
  /** Stands in for the check of the caller's OS user, on a system that cannot tell it. */
  private madeToken: { path: string; match: (token: string) => Identity | undefined } | undefined;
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

  /** The owner has set a token: the entry's own, or one that a plugin knows. */
  get isProtected(): boolean {
    return this.ownToken !== undefined || Boolean(this.router?.hooks.authenticate.taps.length);
  }

  get wantsToken(): boolean {
    return this.isProtected || this.madeToken !== undefined;
  }

  async setup(router: Router, host: Host): Promise<void> {
    const token = host.secret(this.tokenEnv);
    this.router = router;
    this.ownToken = token === undefined ? undefined : tokenMatcher([[token, OWNER]]);
    this.madeToken = undefined;
    if (this.isProtected || (await canTellUsers())) return;
    const made = tokenFileIn(host.stateDir);
    this.madeToken = { path: made.path, match: tokenMatcher([[made.token, OWNER]]) };
  }

  /** Only once every plugin is set up is it known whether one of them authenticates callers. */
  assertProtected(): void {
    const problems = needsToken(this.options).filter(({ path }) =>
      path === 'tokenEnv' ? !this.ownToken : !this.isProtected,
    );
    if (problems.length > 0) throw new ConfigError(problems);
  }

  /** For `doctor`. */
  check(): Finding[] {
    this.assertProtected();
    if (this.isProtected || !this.madeToken) return [];
    const message = `This system cannot tell which user calls, so calls need the token in the state folder's ${TOKEN_FILE}. \`a2a-router start\` makes it.`;
    return [{ id: 'token', ok: true, message }];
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

  /** Throws if the connection is another OS user's, and no token will be asked of it. */
  async checkUser(socket: Socket): Promise<void> {
    if (!this.wantsToken && !(await isSameUser(socket))) throw inboundErrors.otherUser();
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
    if (!this.wantsToken) return OWNER;
    const token = bearerIn(headers);
    if (!this.isProtected) {
      if (!this.madeToken?.match(token ?? '')) throw inboundErrors.noMadeToken(TOKEN_FILE);
      return OWNER;
    }
    const identity =
      (token === undefined ? undefined : this.ownToken?.(token)) ??
      (await this.router?.hooks.authenticate.promise({ token, headers }));
    if (!identity) throw inboundErrors.unauthenticated();
    if (agent !== undefined) checkAgent(identity, agent);
    return identity;
  }

  /** What `start` prints: `label` with the URL of `path`, and who may call it. */
  facts(label: string, path: string): Record<string, string> {
    const listening = this.publicUrl === undefined ? '' : `, listening on ${this.url ?? ''}`;
    const who = this.wantsToken ? 'calls need a token' : 'no token; your OS user only';
    const file = this.isProtected ? undefined : this.madeToken?.path.replaceAll("'", "'\\''");
    return {
      [label]: `${this.publicUrl ?? this.url ?? ''}${path} (${who}${listening})`,
      ...(file && { Token: `send it as in: curl -H "Authorization: Bearer $(cat '${file}')"` }),
    };
  }
}
