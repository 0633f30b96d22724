import { setTimeout as sleep } from 'node:timers/promises';
import {
  ConfigError,
  defineFactory,
  hasCode,
  MAX_SECONDS,
  messageOf,
  type Plugin,
  type Router,
  RouterError,
  Type,
  VariableName,
} from '../../core/index.js';
import type { HandOver } from '../../core/store/index.js';
import { descriptionsIn } from './other-nodes.js';

export { otherNodes } from './other-nodes.js';

declare module '../../core/index.js' {
  interface Services {
    /** Provided where several routers share a store. They have one `routerId`, and each is a node with a name of its own. */
    cluster: { node: string };
  }
}

const DEFAULTS = { awaySeconds: 120, drainSeconds: 3600 };
const SWEEP_SECONDS = 5;

const Options = Type.Object({
  urlEnv: VariableName({
    description: "The environment variable that holds the database's postgres:// URL.",
  }),
  node: Type.Refine(
    Type.String({ description: "This router's name among the nodes. It stays with the machine's disk." }),
    (name) => /^[\w.-]{1,60}$/.test(name),
    () => 'must be up to 60 letters, digits, dots, - and _',
  ),
  awaySeconds: Type.Optional(
    Type.Number({
      minimum: 2,
      maximum: MAX_SECONDS,
      default: DEFAULTS.awaySeconds,
      description: 'How long a node may be silent before the others take its contexts.',
    }),
  ),
  drainSeconds: Type.Optional(
    Type.Number({
      minimum: 0,
      maximum: MAX_SECONDS,
      default: DEFAULTS.drainSeconds,
      description: 'How long a stopping node waits for its running turns.',
    }),
  ),
});

export interface Postgres extends Plugin {
  /** Fills an empty database with the items of another store, and verifies them. Resolves with their numbers by kind. */
  copyFrom(source: HandOver): Promise<Record<string, number>>;
}

/** The two libraries are installed only by those who use this plugin. */
function explain(error: unknown): never {
  if (hasCode(error, 'ERR_MODULE_NOT_FOUND'))
    throw new RouterError(
      'POSTGRES_NOT_INSTALLED',
      'The plugin postgres needs two packages. Install them as you did a2a-router: `npm install pg@8 graphile-worker@0.17`.',
    );
  if (error instanceof RouterError && error.cause === undefined) throw error;
  const cause = error instanceof RouterError ? error.cause : error;
  const words = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  throw new RouterError(
    'POSTGRES_UNUSABLE',
    `PostgreSQL cannot be used (${words}). It has to be version 14 or later, and its user may create schemas.`,
  );
}

async function keepSweeping(
  router: Router,
  everyMs: number,
  sweep: () => Promise<string[]>,
  signal: AbortSignal,
): Promise<void> {
  while (await sleep(everyMs, true, { signal }).catch(() => false)) {
    await sweep()
      .then((away) => router.hooks.sweep.promise(away))
      .catch((err: unknown) =>
        router.log[hasCode(err, 'STORE_UNAVAILABLE') ? 'debug' : 'error']({ err }, 'a sweep failed'),
      );
  }
}

/**
 * Keeps tasks and the queue in PostgreSQL, so that several routers work as one.
 *
 * @example
 * plugins: [postgres({ urlEnv: 'DATABASE_URL', node: 'builder-1' })]
 */
export const postgres = defineFactory(Options, (options): Postgres => {
  const { urlEnv, node, awaySeconds = DEFAULTS.awaySeconds, drainSeconds = DEFAULTS.drainSeconds } = options;
  const stopping = new AbortController();
  let ownAgents = new Set<string>();
  /** Resolves with the nodes that have stayed away. */
  let sweep = (): Promise<string[]> => Promise.resolve([]);
  let sweeping: Promise<void> | undefined;

  const checked = (url = ''): string => {
    if (/^postgres(ql)?:\/\//.test(url)) return url;
    throw new ConfigError([
      { path: 'urlEnv', message: `${urlEnv} holds no URL such as postgres://user:password@host/database.` },
    ]);
  };

  return {
    name: 'postgres',
    secrets: [urlEnv, 'PGPASSWORD'],
    async storage({ log, secret }) {
      const settings = {
        url: checked(secret(urlEnv)),
        node,
        drainSeconds,
        log,
        runs: (agent: string) => ownAgents.has(agent),
      };
      const { presence, ...storage } = await import('./storage.js')
        .then(({ openStorage }) => openStorage(settings))
        .catch(explain);
      sweep = async () => {
        const away = await presence.silentFor(awaySeconds);
        await storage.sharing.sweep(away);
        return away;
      };
      return storage;
    },
    setup(router, host) {
      host.services.provide('cluster', { node });
      // First, and with no wait before the agents are known, since after a reload tasks move meanwhile.
      router.hooks.configured.tapPromise({ name: 'postgres', stage: -Infinity }, async () => {
        const own = router.agents.filter((agent) => router.describe(agent).name !== 'other-nodes');
        ownAgents = new Set(own);
        for (const agent of own) {
          const description = { ...router.describe(agent), name: undefined };
          await descriptionsIn(host).update(agent, () => description);
        }
      });
    },
    start(router) {
      sweeping = keepSweeping(
        router,
        Math.min(SWEEP_SECONDS, awaySeconds / 4) * 1000,
        sweep,
        stopping.signal,
      );
    },
    stop() {
      stopping.abort();
      return sweeping;
    },
    async check(_router, host) {
      const url = checked(host.secret(urlEnv));
      const version = await import('./storage.js').then(({ versionAt }) => versionAt(url)).catch(explain);
      const ok = parseInt(version) >= 14;
      return [
        {
          id: 'postgres',
          ok,
          message: `PostgreSQL ${version} answers.${ok ? '' : ' Upgrade it to 14 or later.'}`,
        },
      ];
    },
    facts: () => ({ Store: `PostgreSQL at ${urlEnv}`, Node: node }),
    copyFrom(source) {
      const url = checked(process.env[urlEnv]?.trim());
      return import('./copy.js').then(({ copyInto }) => copyInto(url, node, source)).catch(explain);
    },
  };
});

export default postgres;
