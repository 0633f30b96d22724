import { resolve } from 'node:path';
import type { Logger } from 'pino';
import { errors } from './errors.js';
import { isInside, resolvePath } from './paths.js';
import { register } from './process/registry.js';
import { privatePathsIn } from './process/state-folder.js';
import type { OperatorCommand, SocketService } from './process/attachments.js';
import type { Secrets } from './secrets.js';
import { type Records, recordsIn } from './store/records.js';
import type { Store } from './store/store.js';

/** What the router's process offers a backend or a plugin. */
export interface Host {
  log: Logger;
  /** The router's private folder. */
  stateDir: string;
  /** What in that folder holds tasks or gives access to them. A backend should keep its agent from these. */
  privatePaths: string[];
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
    records: (name) => recordsIn(store, `plugin:${name}`),
    resolvePath: (path) => resolvePath(baseDir, path),
    secret: (name) => secrets.value(name),
    childEnvironment: (extra) => secrets.removeFrom({ ...process.env, ...extra }),
    assertOutOfReach(writable) {
      for (const { what, path, fix } of guarded) {
        const folder = writable.find((candidate) => isInside(path, candidate));
        if (folder) throw errors.withinReach(what, path, folder, fix);
      }
      for (const folder of writable) register('writable', folder, { folder });
    },
  };
}
