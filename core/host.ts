import { dirname, join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { errors } from './errors.js';
import type { ContextKey } from './log/records.js';
import { isInside, resolvePath } from './paths.js';
import { installationPaths } from './process/installation.js';
import { register, registered, registryFolder } from './process/registry.js';
import { privatePathsIn, statePathsIn } from './process/state-folder.js';
import type { OperatorCommand, SocketService } from './process/attachments.js';
import type { Secrets } from './secrets.js';
import { type Records, recordsIn } from './store/records.js';
import { retryWhileStoreIsDown } from './store/retry.js';
import type { Store, TaskCursor } from './store/store.js';

const TASKS_PER_PAGE = 200;

/** What a sandbox should keep from an agent. Some of the paths may not exist. */
export interface GuardedPaths {
  /** The state of this user's routers, their backups, and the secrets beside this one's config. */
  hidden: string[];
  /** What this router runs or trusts: its config, local modules, state, registry and installation. */
  readOnly: string[];
}

/** What the router's process offers a backend or a plugin. */
export interface Host {
  log: Logger;
  /** The router's private folder. */
  stateDir: string;
  /** What in that folder holds tasks or gives access to them. A backend should keep its agent from these. */
  privatePaths: string[];
  /** Ask before each turn: routers and backups come and go. */
  guardedPaths(): GuardedPaths;
  /** The ids of a context's stored tasks, newest first. It waits out an outage of the store. */
  taskIdsOf(context: ContextKey): Promise<string[]>;
  /** Names this router among others, the same on every start. */
  routerId: string;
  /** Names this process among the nodes that share its store, if any do. Those have one `routerId`. */
  node: string | undefined;
  /** Durable JSON values of the plugin called `name`. */
  records<T>(name: string): Records<T>;
  /** Lets clients of the private socket attach to `service` by this name. */
  serve(name: string, service: SocketService): void;
  /** Lets the operator call `command` by this name, over the private socket. */
  command(name: string, command: OperatorCommand): void;
  /** The config's absolute path, if it is a file. */
  configFile: string | undefined;
  /** Makes a path from the config absolute. */
  resolvePath(path: string): string;
  /** The value of an environment variable that is listed in `secrets`; `undefined` if it is unset or empty. */
  secret: (name: string) => string | undefined;
  /** The environment for a child process: this one's plus `extra`, without any secret. */
  childEnvironment(extra?: Record<string, string>): NodeJS.ProcessEnv;
  /** Throws if an agent that may write these folders could rewrite the router's state, config or local plugins. */
  assertOutOfReach(writable: string[]): void;
}

/** Where a config came from. */
export interface ConfigSource {
  /** Relative paths in the config start from this file's folder, and else from the working directory. */
  file?: string;
  /** Local modules that the config loaded. */
  modules?: string[];
}

export interface HostParts extends Pick<
  Host,
  'log' | 'stateDir' | 'routerId' | 'node' | 'serve' | 'command'
> {
  baseDir: string;
  /** The config's state folder. While a config is only checked, `stateDir` is a scratch one. */
  guardedStateDir: string;
  source: ConfigSource;
  secrets: Secrets;
  store: Store;
}

async function taskIdsIn(store: Store, { caller, agent, contextId }: ContextKey): Promise<string[]> {
  const ids: string[] = [];
  for (let after: TaskCursor | undefined; ;) {
    const page = await store.tasks({ caller, agent, contextId }, TASKS_PER_PAGE, after);
    const last = page.at(-1);
    if (!last) return ids;
    ids.push(...page.map(({ id }) => id));
    after = { time: Date.parse(last.status.timestamp), id: last.id };
  }
}

export function createHost({ baseDir, guardedStateDir, source, secrets, store, ...given }: HostParts): Host {
  const moveIt =
    'Move it out of there, for example to ~/.config/a2a-router/, or keep the agent from writing there.';
  const guarded = [
    ...(source.file ? [{ what: 'config', path: source.file, fix: moveIt }] : []),
    ...(source.modules ?? []).map((path) => ({ what: 'plugin', path, fix: moveIt })),
    {
      what: 'state',
      path: guardedStateDir,
      fix: 'Set stateDir or A2A_ROUTER_STATE_DIR to a folder outside it.',
    },
  ];
  return {
    ...given,
    configFile: source.file && resolve(source.file),
    privatePaths: privatePathsIn(given.stateDir),
    guardedPaths: () => ({
      hidden: [
        ...[guardedStateDir, ...registered('routers').map(({ stateDir }) => stateDir)].flatMap(statePathsIn),
        ...registered('backups').map(({ file }) => file),
        ...(source.file ? [join(dirname(resolve(source.file)), 'secrets.env')] : []),
      ],
      readOnly: [...guarded.map(({ path }) => resolve(path)), registryFolder(), ...installationPaths()],
    }),
    taskIdsOf: (context) => retryWhileStoreIsDown(() => taskIdsIn(store, context)),
    records: (name) => recordsIn(store, `plugin:${name}`),
    resolvePath: (path) => resolvePath(baseDir, path),
    secret: (name) => secrets.value(name),
    childEnvironment: (extra) => secrets.removeFrom({ ...process.env, ...extra }),
    assertOutOfReach(writable) {
      for (const { what, path, fix } of guarded) {
        const folder = writable.find((candidate) => isInside(path, candidate));
        if (folder) throw errors.withinReach(what, path, folder, fix);
      }
      // A config that is only checked lets no agent write.
      if (given.stateDir !== guardedStateDir) return;
      for (const folder of writable) register('writable', folder, { folder });
    },
  };
}
