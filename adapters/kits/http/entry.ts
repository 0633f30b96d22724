import type { FastifyRequest } from 'fastify';
import type { Finding, Host, Identity, Plugin, Router } from '../../../core/index.js';
import { Access, OWNER } from './access/access.js';
import { checkAgent, mediaTypeRefusal } from './access/guards.js';
import { ProtectedResource } from './access/oauth.js';
import type { OpenCall } from './access/open-calls.js';
import { httpErrors } from './errors.js';
import type { ErrorBody, HttpApp } from './fastify-types.js';
import { addressOf } from './loopback.js';
import { HTTP_DEFAULTS, type HttpOptions } from './options.js';
import { checkPort, localHostOf } from './port-check.js';
import { type HttpListener, Ports, type SharedPort } from './ports.js';
import type { Mount } from './server.js';

/** What `httpEntry` makes a plugin of: the operator's `HttpOptions`, and the author's routes. */
export interface HttpEntryDefinition extends HttpOptions {
  /** The plugin's name. */
  name: string;
  /** 0 picks a free port. Entries that name the same host and port share it, each with its own token and limits. */
  port: number;
  /** The agents that it lets callers reach. Each must be configured, and a caller who may call none of them is refused. */
  agents?: string[];
  /** What `a2a-router start` prints before the entry's URL. @default name */
  label?: string;
  /** The path in that URL. @default '/' */
  path?: string;
  /** With an authorization server, it serves the OAuth metadata of `path`, by which clients such as MCP's log in. */
  resourceMetadata?: boolean;
  /** Adds Fastify routes, when the router starts. A handler gets only requests that have passed the guards. */
  routes(app: HttpApp, router: Router, host: Host): Promise<void> | void;
  /** @default `{ code, message }` */
  errorBody?: ErrorBody;
  /** What `doctor` asks of a router that runs at `url`. @default whether the port takes connections */
  checkRunning?(url: string): Promise<Finding[]>;
}

/** A whole plugin. One that does more calls these members from its own. */
export interface HttpEntry
  extends
    Required<Pick<Plugin, 'name' | 'secrets' | 'opensPort' | 'setup' | 'start' | 'check' | 'stop' | 'facts'>>,
    Pick<Plugin, 'exposes'> {
  /** Where it listens once the router has started, without a path or a final slash. */
  readonly url: string | undefined;
  /** Its guards, for a transport beside HTTP. */
  readonly access: Pick<
    Access,
    'publicUrl' | 'wantsToken' | 'checkUser' | 'checkOrigin' | 'identify' | 'identifyAgain' | 'checkAgent'
  >;
}

/** Through an entry, a caller reaches only the agents that both of them have. */
function within(agents: string[] | undefined, identity: Identity): Identity {
  const reachable = agents?.filter((agent) => identity.agents?.includes(agent) ?? true);
  return reachable ? { caller: identity.caller, agents: reachable } : identity;
}

function guardOf(
  access: Access,
  { name, agents }: HttpEntryDefinition,
  port: SharedPort,
  resource: ProtectedResource | undefined,
): Mount['guard'] {
  async function authorize({ headers, socket, routeOptions: { config } }: FastifyRequest): Promise<Identity> {
    const identity = within(
      agents,
      access.wantsToken ? await access.identify(headers, socket.remoteAddress) : OWNER,
    );
    if (config.agent !== undefined) checkAgent(identity, config.agent);
    else if (agents?.length && identity.agents?.length === 0) throw httpErrors.notPermitted();
    return identity;
  }

  return async (request, reply) => {
    const { method, headers, socket } = request;
    const { wantsToken } = access;
    if (!wantsToken) await access.checkUser(socket);
    const refusal = method === 'POST' ? mediaTypeRefusal(headers) : undefined;
    if (refusal) throw refusal;
    access.checkOrigin(headers);
    if (request.is404) throw httpErrors.notFound();
    const { config } = request.routeOptions;
    if (config.public) return;
    const identity = await authorize(request).catch((error: unknown) => {
      const challenge = resource?.challengeFor(request, error);
      if (challenge) void reply.header('www-authenticate', challenge);
      throw error;
    });
    request.identity = identity;
    if (socket.destroyed) return;
    const ended = port.track({
      entry: name,
      headers,
      identity: config.agent === undefined ? identity : { caller: identity.caller, agents: [config.agent] },
      hadToken: wantsToken,
      close: () => socket.destroy(),
    });
    if (!ended) return;
    reply.raw.on('close', ended);
    // A response that waits behind another on its connection is not told when that closes.
    if (!reply.raw.socket) request.gone.addEventListener('abort', ended);
  };
}

/**
 * Makes an entry that listens on HTTP behind the router's guards. Without a token it serves only the router's own OS
 * user, on loopback; with one, its own or a plugin's such as `bearer-auth`, every route asks for it. It refuses web
 * pages of other origins and rebound names, and bounds each body. A `RouterError` that a route throws is sent with its
 * HTTP status; any other error is logged, and its text is not sent.
 *
 * @example
 * httpEntry({
 *   name: 'tasks',
 *   port: 9930,
 *   agents: ['codex'],
 *   routes(app, router) {
 *     app.get('/tasks', (request) => router.listTasks({}, request.scope('codex')));
 *   },
 * });
 */
export function httpEntry(definition: HttpEntryDefinition): HttpEntry {
  const { name, port, agents, label = name, path = '/', errorBody } = definition;
  const {
    host: hostName = HTTP_DEFAULTS.host,
    maxBodyBytes = HTTP_DEFAULTS.maxBodyBytes,
    requestSeconds = HTTP_DEFAULTS.requestSeconds,
  } = definition;
  const access = new Access(definition);
  const resourcePath = definition.resourceMetadata ? path : undefined;
  let shared: SharedPort | undefined;
  const listener: HttpListener = {
    name,
    routes: [],
    get url() {
      return shared?.url;
    },
    get resource() {
      const base = access.publicUrl ?? shared?.url ?? `http://${addressOf(hostName, port)}`;
      return resourcePath && base + resourcePath;
    },
  };

  return {
    name,
    secrets: [access.tokenEnv],
    opensPort: true,
    exposes: agents,
    access,
    get url() {
      return listener.url;
    },
    async setup(router, host) {
      // Its guards and its routes follow from the other plugins.
      host.renewAtReload();
      if (agents) router.assertAgents(agents);
      shared = Ports.of(host).join(listener, { host: hostName, port, requestSeconds });
      shared.isPublished ||= access.isPublished;
      await access.setup(router, host);
    },
    async start(router, host) {
      access.assertProtected(shared?.isPublished);
      const servers = host.services.get('authorizationServers');
      const resource = servers && new ProtectedResource(servers, access.publicUrl, resourcePath);
      const routes = (app: HttpApp): Promise<void> | void => {
        listener.routes.length = 0;
        app.addHook('onRoute', ({ method, url, config }) => {
          for (const one of [method].flat())
            listener.routes.push({ method: one, path: url, public: config?.public ?? false });
        });
        resource?.addRoute(app);
        return definition.routes(app, router, host);
      };
      if (!shared) return;
      const mount = { guard: guardOf(access, definition, shared, resource), routes, maxBodyBytes, errorBody };
      const identify = async (call: OpenCall): Promise<Identity> =>
        within(agents, await access.identifyAgain(call));
      await shared.mount(name, mount, identify, host);
    },
    async check(_router, _host, { running }) {
      access.assertProtected(shared?.isPublished);
      const findings = access.check();
      if (port === 0) return findings;
      const local = localHostOf(hostName);
      if (running && definition.checkRunning)
        return [...findings, ...(await definition.checkRunning(`http://${addressOf(local, port)}`))];
      return shared?.entries[0] === listener
        ? [...findings, await checkPort(local, port, running)]
        : findings;
    },
    stop: () => shared?.close(),
    facts: () => access.facts(label, listener.url ?? '', path),
  };
}
