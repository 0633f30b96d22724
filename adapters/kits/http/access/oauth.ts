import type { FastifyRequest } from 'fastify';
import { hasCode, type Host } from '../../../../core/index.js';
import type { HttpApp } from '../fastify-types.js';
import { bearerIn } from './guards.js';

/** Where callers get the tokens that a plugin takes. */
export interface AuthorizationServer {
  readonly issuer: string;
  /** What a client should ask it for. */
  readonly scopes: string[];
}

declare module '../../../../core/index.js' {
  interface Services {
    /** Those that `addAuthorizationServer` has added. Absent if there is none. */
    authorizationServers: AuthorizationServer[];
  }
}

const METADATA_PATH = '/.well-known/oauth-protected-resource';

/** Call it in `setup`. The entries then tell clients to log in there. */
export function addAuthorizationServer(host: Host, server: AuthorizationServer): void {
  // The list is one config's, so all who add to it start anew together.
  host.renewAtReload();
  const servers = host.services.get('authorizationServers');
  if (servers) servers.push(server);
  else host.services.provide('authorizationServers', [server]);
}

/** An entry, as an OAuth client sees it: its challenge (RFC 6750) and, if it has a `path`, its metadata (RFC 9728). */
export class ProtectedResource {
  constructor(
    private readonly servers: AuthorizationServer[],
    private readonly publicUrl: string | undefined,
    private readonly path: string | undefined,
  ) {}

  /** The scopes of one server mean nothing to another, which may refuse a login that asks for them. */
  private get scopes(): string[] {
    return this.servers[0]?.scopes ?? [];
  }

  addRoute(app: HttpApp): void {
    const { path, servers, scopes } = this;
    if (path === undefined) return;
    app.get(METADATA_PATH + path, { config: { public: true } }, (request) => ({
      resource: this.urlOf(request, path),
      authorization_servers: servers.map(({ issuer }) => issuer),
      bearer_methods_supported: ['header'],
      ...(scopes.length > 0 && { scopes_supported: scopes }),
    }));
  }

  /** The `WWW-Authenticate` for a request whose credentials have met this error, if other ones could help. */
  challengeFor(request: FastifyRequest, error: unknown): string | undefined {
    const isForbidden = hasCode(error, 'FORBIDDEN');
    if (!isForbidden && !hasCode(error, 'UNAUTHENTICATED')) return undefined;
    const parameters = Object.entries({
      error: bearerIn(request.headers) && (isForbidden ? 'insufficient_scope' : 'invalid_token'),
      resource_metadata: this.path && this.urlOf(request, METADATA_PATH + this.path),
      scope: this.scopes.join(' '),
    }).flatMap(([name, value]) => (value ? `${name}="${value}"` : []));
    return `Bearer ${parameters.join(', ')}`.trimEnd();
  }

  /** The guards have checked `Host`. */
  private urlOf({ host }: FastifyRequest, path: string): string {
    return this.publicUrl === undefined ? `http://${host}${path}` : new URL(this.publicUrl + path).href;
  }
}
