import { assume, type Check, demand } from '../check.js';
import { LOOPBACK } from '../entries/free-ports.js';
import type { WatchedPlugin } from '../entries/watched-plugin.js';
import type { Reply } from '../wire/client.js';
import { callHttp } from '../wire/http.js';

/** An entry of the config, in a router whose authentication is on. */
export interface EntryTrial {
  entry: WatchedPlugin;
  /** Whether the router came up. */
  isUp: boolean;
  /** A caller's. */
  token: string;
  timeoutMs: number;
}

interface Route {
  method: string;
  url: string;
  public: boolean;
}

const SECTION = 'conformance.md';
const FOREIGN = 'foreign.example';
/** 421 is Misdirected Request. */
const isRefusal = ({ status = 0 }: Reply): boolean => [401, 403, 421].includes(status);
const isNoRoute = ({ status }: Reply): boolean => status === 404 || status === 405;

/** The paths of the URLs that it prints at start. Nothing else tells the routes of a server of its own. */
function pathsOf({ given }: WatchedPlugin): string[] {
  const urls = Object.values(given.facts?.() ?? {}).flatMap((fact) => fact.match(/http:\/\/\S+/g) ?? []);
  return [...new Set([...urls.filter((url) => URL.canParse(url)).map((url) => new URL(url).pathname), '/'])];
}

/** A path that fits one of Fastify's patterns. */
const pathFor = (pattern: string): string =>
  pattern.replace(/::|:\w+(\(.*?\))?\??|\*/g, (found) => (found === '::' ? ':' : 'x'));

/** The routes of each server that the entry listens on. */
function serversOf({ entry, isUp }: EntryTrial): Route[][] {
  assume(isUp, 'the router did not start');
  const guarded = entry.listeners.map(({ url = '', routes }) =>
    routes.map((route) => ({
      ...route,
      url: `http://${LOOPBACK}:${new URL(url).port}${pathFor(route.path)}`,
    })),
  );
  const own = entry.ownHttpPorts().map((port) =>
    pathsOf(entry).flatMap((path) =>
      // A page or a health check may be open to all.
      ['POST', 'GET'].map((method) => ({
        method,
        url: `http://${LOOPBACK}:${port}${path}`,
        public: method === 'GET',
      })),
    ),
  );
  assume(guarded.length + own.length > 0, 'it opened no plain HTTP port in this process while it started');
  return [...guarded, ...own];
}

async function demandRefusal(
  trial: EntryTrial,
  what: string,
  headers: Record<string, string>,
  applies: (route: Route) => boolean = () => true,
): Promise<void> {
  const servers = serversOf(trial)
    .map((routes) => routes.filter(applies))
    .filter((routes) => routes.length > 0);
  assume(servers.length > 0, 'it has no route that this applies to');
  for (const routes of servers) {
    const replies = [];
    for (const { method, url } of routes) {
      const body = method === 'POST' ? '{"text":"A conformance check. Do nothing."}' : undefined;
      const all = { ...(body && { 'content-type': 'application/json' }), ...headers };
      const reply = await callHttp({ method, url, headers: all, body, timeoutMs: trial.timeoutMs });
      const expected = `401 or 403 for ${what}. \`httpEntry\` of a2a-router/http sees to that`;
      demand(isRefusal(reply) || isNoRoute(reply), expected, reply);
      replies.push(reply);
    }
    const expected = `401 or 403 for ${what}, but no route was found. Give the entry's URL in its \`facts()\``;
    demand(replies.some(isRefusal), expected, ...replies);
  }
}

export const entryStarts: Check<EntryTrial> = {
  id: 'entry.starts',
  section: SECTION,
  level: 'MUST',
  title: 'An entry of the config starts',
  run({ entry: { steps } }) {
    for (const step of ['setup', 'start'] as const)
      demand(steps.get(step) === undefined, `its \`${step}\` to succeed, but: ${steps.get(step) ?? ''}`);
    assume(steps.has('start'), 'the router did not start');
  },
};

/** For an entry that listens. Each request is right but for one thing. */
export const portChecks: Check<EntryTrial>[] = [
  {
    id: 'entry.origin',
    section: SECTION,
    level: 'MUST',
    title: "An entry refuses a web page's request from another origin",
    run: (trial) =>
      demandRefusal(trial, 'a foreign Origin', {
        authorization: `Bearer ${trial.token}`,
        origin: `https://${FOREIGN}`,
      }),
  },
  {
    id: 'entry.host',
    section: SECTION,
    level: 'MUST',
    title: 'An entry refuses a host name that is not its own',
    run: (trial) =>
      demandRefusal(trial, 'a foreign Host', { authorization: `Bearer ${trial.token}`, host: FOREIGN }),
  },
  {
    id: 'entry.token',
    section: SECTION,
    level: 'MUST',
    title: 'With authentication on, an entry refuses a missing or wrong token',
    async run(trial) {
      const isPrivate = (route: Route): boolean => !route.public;
      await demandRefusal(trial, 'no token', {}, isPrivate);
      await demandRefusal(trial, 'a wrong token', { authorization: 'Bearer wrong' }, isPrivate);
    },
  },
];

export const entryStops: Check<EntryTrial> = {
  id: 'entry.stops',
  section: SECTION,
  level: 'MUST',
  title: 'An entry stops, and closes its ports',
  run({ entry: { steps, servers } }) {
    assume(steps.has('stop'), 'it was not started');
    demand(steps.get('stop') === undefined, `its \`stop\` to succeed, but: ${steps.get('stop') ?? ''}`);
    demand(
      ![...servers].some(({ listening }) => listening),
      'its `stop` to close its ports, but one is still open',
    );
  },
};

export const entryChecks = [entryStarts, ...portChecks, entryStops];
