import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { DestinationStream } from 'pino';
import { revocationIn } from './callers.js';
import { agentsOf, checkConfig, MAX_OPEN_STREAMS, type RouterConfig, stateDirOf } from './config.js';
import { ConfigError } from './errors.js';
import { createHooks } from './hooks.js';
import { type ConfigSource, createHost } from './host.js';
import { TaskLog } from './log/task-log.js';
import { createLogger } from './logger.js';
import { backendsOf, pluginsOf, startError } from './members.js';
import { Attachments } from './process/attachments.js';
import { elsewhereNoteIn } from './process/state-folder.js';
import { Router } from './router.js';
import { Announcer } from './runner/announcer.js';
import { Dispatcher } from './runner/dispatcher.js';
import { Workspaces } from './runner/workspaces.js';
import { Secrets } from './secrets.js';
import { defaultStorage, type Storage } from './storage.js';
import { routerIdIn } from './store/records.js';

export interface AssemblyOptions extends ConfigSource {
  /** Takes the log's lines. @default stderr */
  logStream?: DestinationStream;
  /** Whether a relay's settings are this router's. @default never */
  shares?: (settings: unknown) => boolean;
}

/** What follows from a config alone. Nothing is opened or started for it. */
export function planOf(given: RouterConfig, options: AssemblyOptions) {
  const config = checkConfig(given, options.file);
  const agents = agentsOf(config);
  const backends = backendsOf(agents.values());
  const plugins = pluginsOf(config.plugins ?? [], backends);
  const members = [...backends, ...plugins];
  const secrets = new Secrets(members.flatMap(({ member }) => member.secrets ?? []));
  const log = createLogger(config.logLevel ?? 'info', secrets, options.logStream);
  const baseDir = options.file ? dirname(resolve(options.file)) : process.cwd();
  return { config, options, agents, plugins, secrets, log, baseDir, stateDir: stateDirOf(config, baseDir) };
}

export async function storageOf({
  plugins,
  secrets,
  log,
  stateDir,
  options,
}: ReturnType<typeof planOf>): Promise<Storage> {
  const [use, second] = plugins.filter(({ member }) => member.storage !== undefined);
  if (second)
    throw new ConfigError(
      [{ path: second.path, message: `gives a store, as ${use?.path ?? ''} does. Keep one.` }],
      options.file,
    );
  if (!use?.member.storage) return defaultStorage(stateDir);
  writeFileSync(elsewhereNoteIn(stateDir), '', { mode: 0o600 });
  return use.member
    .storage({ log, stateDir, secret: (name) => secrets.value(name) })
    .catch((error: unknown) => {
      throw startError(error, use, options.file);
    });
}

/** Puts a router's parts together on a store. `ownFolder` is where its backends and plugins may keep files. */
export async function assemble(plan: ReturnType<typeof planOf>, storage: Storage, ownFolder = plan.stateDir) {
  const { options, agents, secrets, log, baseDir, stateDir } = plan;
  const { store, queue, node } = storage;
  const attachments = new Attachments(stateDir, options.shares ?? (() => false));
  const host = createHost({
    log,
    stateDir: ownFolder,
    guardedStateDir: stateDir,
    routerId: await routerIdIn(store),
    node,
    serve: attachments.serve.bind(attachments),
    command: attachments.command.bind(attachments),
    baseDir,
    source: options,
    secrets,
    store,
  });
  const taskLog = new TaskLog(store, plan.config.maxOpenStreams ?? MAX_OPEN_STREAMS);
  const owner = node ?? `${hostname()}:${process.pid}`;
  const hooks = createHooks();
  const plugins = plan.plugins.map(({ member }) => member);
  const services = {
    agents,
    hooks,
    log,
    queue,
    node,
    store,
    taskLog,
    owner,
    stateDir: ownFolder,
    announcer: new Announcer(store, hooks.task.settled, log, node),
    workspaces: new Workspaces(plugins, (path) => host.resolvePath(path)),
    revocation: await revocationIn(store, plugins),
  };
  const dispatcher = new Dispatcher(services);
  return { router: new Router(services, dispatcher, host), host, attachments, taskLog, dispatcher };
}
