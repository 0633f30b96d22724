import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import {
  ConfigError,
  DEFAULT_CALLER,
  type Finding,
  type Host,
  type Identity,
  type Router,
} from '../../../../core/index.js';
import { httpErrors } from '../errors.js';
import { bearerIn, checkAgent, originRefusal, tokenMatcher } from './guards.js';
import { HTTP_DEFAULTS, type HttpOptions, needsToken } from '../options.js';
import type { OpenCall } from './open-calls.js';
import { RefusalLog } from './refusal-log.js';
import { canTellUsers, isSameUser } from './same-user.js';
import { TOKEN_FILE, tokenFileIn } from './token-file.js';

declare module '../../../../core/index.js' {
  interface Credentials {
    /** They have let in a call that is still open, and a reload asks whose they are now. Their age does not matter. */
    readonly isRecheck?: boolean;
  }
}

export const OWNER: Identity = { caller: DEFAULT_CALLER };

/** Who may call an entry: whoever has a token, or else the router's own OS user; and no web page or rebound name. */
export class Access {
  readonly tokenEnv: string;
  /** The options' `publicUrl`, without a final slash. */
  readonly publicUrl: string | undefined;
  private readonly hosts: string[];
  /** The entry's own token is that of the default caller. */
  private ownToken: ((token: string) => Identity | undefined) | undefined;
  /** Stands in for the check of the caller's OS user, on a system that cannot tell it. */
  private madeToken: { path: string; match: (token: string) => Identity | undefined } | undefined;
  private router: Router | undefined;
  private refusals: RefusalLog | undefined;
  /** Set until its config has taken effect. A port opens before that, and a reload may yet be refused. */
  private starting: Promise<void> | undefined;

  constructor(private readonly options: HttpOptions & { name: string }) {
    const { publicUrl, allowedHosts = [] } = options;
    this.tokenEnv = options.tokenEnv ?? HTTP_DEFAULTS.tokenEnv;
    this.publicUrl = publicUrl?.replace(/\/+$/, '');
    this.hosts = [
      options.host ?? HTTP_DEFAULTS.host,
      hostname(),
      ...allowedHosts,
      ...(publicUrl ? [new URL(publicUrl).hostname] : []),
    ];
  }

  /** The owner has set a token: the entry's own, or one that a plugin knows. */
  get isProtected(): boolean {
    return this.ownToken !== undefined || Boolean(this.router?.hooks.authenticate.taps.length);
  }

  /** Its options say that others reach it, as through a proxy. */
  get isPublished(): boolean {
    return needsToken(this.options).some(({ path }) => path !== 'tokenEnv');
  }

  /** Calls need a token: one that the owner has set, or the one that the router has made. */
  get wantsToken(): boolean {
    return this.isProtected || this.madeToken !== undefined;
  }

  async setup(router: Router, host: Host): Promise<void> {
    const token = host.secret(this.tokenEnv);
    this.router = router;
    this.refusals = new RefusalLog(router.log, this.options.name);
    this.starting = new Promise((resolve) => {
      // Unlike a tap, this does not depend on those before it.
      router.hooks.configured.intercept({ call: () => resolve((this.starting = undefined)) });
    });
    this.ownToken = token === undefined ? undefined : tokenMatcher([[token, OWNER]]);
    this.madeToken = undefined;
    if (this.isProtected || (await canTellUsers())) return;
    const made = tokenFileIn(host.stateDir);
    this.madeToken = { path: made.path, match: tokenMatcher([[made.token, OWNER]]) };
  }

  /** Only once every plugin is set up is it known whether one of them authenticates callers. */
  assertProtected(isPortPublished = false): void {
    const problems = needsToken(this.options).filter(({ path }) =>
      path === 'tokenEnv' ? !this.ownToken : !this.isProtected,
    );
    if (problems.length > 0) throw new ConfigError(problems);
    const message =
      'is shared with an entry that others can reach, so this one needs a token too. Set tokenEnv, or give it a port of its own.';
    if (isPortPublished && !this.isProtected) throw new ConfigError([{ path: 'port', message }]);
  }

  /** For `doctor`. */
  check(): Finding[] {
    if (this.isProtected || !this.madeToken) return [];
    const message = `This system cannot tell which user calls, so calls need the token in the state folder's ${TOKEN_FILE}. \`a2a-router start\` makes it.`;
    return [{ id: 'token', ok: true, message }];
  }

  /** Throws if the connection is another OS user's, and no token will be asked of it. */
  async checkUser(socket: Socket): Promise<void> {
    if (this.starting) await this.starting;
    if (!this.wantsToken && !(await isSameUser(socket))) throw httpErrors.otherUser();
  }

  /** Throws if a web page, a rebound name or an unexpected proxy has sent these headers. */
  checkOrigin(headers: IncomingHttpHeaders): void {
    const refusal = originRefusal(headers, {
      isProtected: this.isProtected,
      hosts: this.hosts,
      publicUrl: this.publicUrl,
    });
    if (refusal) throw refusal;
  }

  /** Who calls. Throws unless they may, and logs a token that is refused with the `address` that it came from. */
  async identify(headers: IncomingHttpHeaders, address?: string): Promise<Identity> {
    try {
      return await this.authenticate(headers, false);
    } catch (error) {
      // A call without a token is how a client learns where to log in.
      if (headers.authorization !== undefined) this.refusals?.add(error, address);
      throw error;
    }
  }

  /** The same, for a call that was let in before a reload. Whose OS user a token's connection is has not been checked. */
  async identifyAgain({ headers, hadToken }: OpenCall): Promise<Identity> {
    if (hadToken && !this.wantsToken) throw httpErrors.unauthenticated();
    return this.authenticate(headers, true);
  }

  private async authenticate(headers: IncomingHttpHeaders, isRecheck: boolean): Promise<Identity> {
    if (this.starting) await this.starting;
    if (!this.wantsToken) return OWNER;
    const token = bearerIn(headers);
    if (!this.isProtected) {
      if (!this.madeToken?.match(token ?? '')) throw httpErrors.noMadeToken(TOKEN_FILE);
      return OWNER;
    }
    const identity =
      (token === undefined ? undefined : this.ownToken?.(token)) ??
      (await this.router?.hooks.authenticate.promise({ token, headers, isRecheck }));
    if (!identity) throw httpErrors.unauthenticated();
    return identity;
  }

  /** Throws unless this caller may call this agent. */
  readonly checkAgent = checkAgent;

  /** What `start` prints: `label` with the URL of `path` on the server at `url`, and who may call it. */
  facts(label: string, url: string, path: string): Record<string, string> {
    const listening = this.publicUrl === undefined ? '' : `, listening on ${url}`;
    const who = this.wantsToken ? 'calls need a token' : 'no token; your OS user only';
    const file = this.isProtected ? undefined : this.madeToken?.path.replaceAll("'", "'\\''");
    return {
      [label]: `${this.publicUrl ?? url}${path} (${who}${listening})`,
      ...(file && { Token: `send it as in: curl -H "Authorization: Bearer $(cat '${file}')"` }),
    };
  }
}
