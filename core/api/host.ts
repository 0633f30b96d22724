import type { Logger } from 'pino';
import type { Records } from './records.js';
import type { ServiceRegistry } from './services.js';

/** Serves one client of the private socket: gets the way to send it JSON values, and returns the taker of its lines. */
export type SocketService = (
  /** Await it to send no faster than the client reads. It never rejects. */
  send: (message: unknown) => PromiseLike<void>,
  gone: AbortSignal,
) => Promise<(line: string) => void>;

/** Answers one call of the operator's. Its params and its result are JSON. */
export type OperatorCommand = (params: unknown) => Promise<unknown>;

/** Where a config came from. */
export interface ConfigSource {
  /** Relative paths in the config start from this file's folder, and else from the working directory. */
  file?: string;
  /** Local modules that the config loaded. */
  modules?: string[];
}

/** What the router's process offers a backend or a plugin. */
export interface Host {
  log: Logger;
  /** The router's private folder. While `doctor` only checks a config, it is a scratch one. */
  stateDir: string;
  /** The config's absolute paths, with the state folder that it names. */
  config: ConfigSource & { stateDir: string };
  /** Names this router among others, the same on every start. */
  routerId: string;
  /** Aborted when a reload has replaced or removed this backend or plugin, or has started it and then failed. Its `stop` follows once no turn needs it. */
  retired: AbortSignal;
  /** Call it in `setup` to be made anew by each reload that changes a backend or another plugin. */
  renewAtReload(): void;
  services: ServiceRegistry;
  /** Durable JSON values of the plugin called `name`. */
  records<T>(name: string): Records<T>;
  /** The path of a folder for a task's files, which is pruned with it. Each `name` gives another. It is not made. */
  taskFolder(taskId: string, name?: string): string;
  /** Lets clients of the private socket attach to `service` by this name. */
  serve(name: string, service: SocketService): void;
  /** Lets the operator call `command` by this name, over the private socket. */
  command(name: string, command: OperatorCommand): void;
  /** Makes a path from the config absolute. */
  resolvePath(path: string): string;
  /** The value of an environment variable that is listed in `secrets`; `undefined` if it is unset or empty. */
  secret: (name: string) => string | undefined;
  /** The environment for a child process: this one's plus `extra`, without any secret. */
  childEnvironment(extra?: NodeJS.ProcessEnv): NodeJS.ProcessEnv;
}
