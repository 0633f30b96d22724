import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { DestinationStream, Logger } from 'pino';
import { agentsOf, MAX_OPEN_STREAMS, type RouterConfig, stateDirOf } from './api/config.js';
import { ConfigError, errors, hasCode, RouterError } from './api/errors.js';
import { createHooks } from './api/hooks.js';
import type { ConfigSource, Host } from './api/host.js';
import type { Plugin } from './api/plugin.js';
import type { RunningRouter } from './api/router.js';
import { controlMethods } from './control/control-methods.js';
import { type ControlMethod, serveControl } from './control/control-server.js';
import { defaultStorage } from './control/default-storage.js';
import { SocketServices } from './control/socket-services.js';
import { elsewhereNoteIn, ownStateFolder } from './control/state-folder.js';
import { deferred } from './model/deferred.js';
import { resolvePath } from './model/paths.js';
import { isAsking } from './model/states.js';
import { releaseIfClosed } from './router/contexts.js';
import { createLogger } from './router/logger.js';
import { backendsOf, factsOf, pluginsOf, startError } from './router/members.js';
import { taskFolderIn } from './router/pruning.js';
import { TaskRouter } from './router/router.js';
import { Secrets } from './router/secrets.js';
import { createServiceRegistry } from './router/services.js';
import type { Storage } from './store/contract.js';
import { recordsIn, routerIdIn } from './store/records.js';
import { TaskReader } from './store/task-reader.js';
import type { Dependencies } from './turns/dependencies.js';
import { Dispatcher } from './turns/dispatcher.js';
import { Notifier } from './turns/notifier.js';
import { WorkspaceLocks } from './turns/workspaces.js';

export interface RouterOptions extends ConfigSource {
  /** Takes the log's lines. @default stderr */
  logStream?: DestinationStream;
  /** Whether a client that attaches to the private socket with these settings may use this router. @default never */
  shares?: (settings: unknown) => boolean;
  /** Nobody started this router by hand, so a client with other settings may replace it while it is idle. */
  background?: boolean;
}

type Plan = ReturnType<typeof planOf>;
type Undo = () => Promise<void> | void;

/** What follows from a checked config alone. Nothing is opened or started for it. */
export function planOf(config: RouterConfig, options: RouterOptions, standardPlugins: Plugin[]) {
  const agents = agentsOf(config);
  const backends = backendsOf(agents.values());
  const plugins = pluginsOf(config.plugins ?? [], backends, standardPlugins);
  const secrets = new Secrets([...backends, ...plugins].flatMap(({ member }) => member.secrets ?? []));
  const log = createLogger(config.logLevel ?? 'info', secrets, options.logStream);
  const baseDir = options.file ? dirname(resolve(options.file)) : process.cwd();
  return {
    config,
    options,
    agents,
    backends,
    plugins,
    secrets,
    log,
    baseDir,
    stateDir: stateDirOf(config, baseDir),
  };
}

async function openStorage({ plugins, secrets, log, stateDir, options }: Plan): Promise<Storage> {
  const [use, second] = plugins.filter(({ member }) => member.storage !== undefined);
  if (!use?.member.storage) return defaultStorage(stateDir);
  if (second)
    throw new ConfigError(
      [{ path: second.path, message: `gives a store, as ${use.path} does. Keep one.` }],
      options.file,
    );
  writeFileSync(elsewhereNoteIn(stateDir), '', { mode: 0o600 });
  return use.member
    .storage({ log, stateDir, secret: (name) => secrets.value(name) })
    .catch((error: unknown) => {
      throw startError(error, use, options.file);
    });
}

/** Puts a router's parts together on a store. `stateDir` is where its backends and plugins may keep files. */
export async function assemble(plan: Plan, storage: Storage, stateDir = plan.stateDir) {
  const { options, agents, secrets, log, baseDir } = plan;
  const { store, sharing } = storage;
  const socketServices = new SocketServices(plan.stateDir, options.shares ?? (() => false));
  const host: Host = {
    log,
    stateDir,
    config: {
      file: options.file && resolve(options.file),
      modules: options.modules?.map((path) => resolve(path)),
      stateDir: plan.stateDir,
    },
    routerId: await routerIdIn(store),
    services: createServiceRegistry(),
    records: (name) => recordsIn(store, `plugin:${name}`),
    taskFolder: (taskId, name) => taskFolderIn(stateDir, taskId, name),
    serve: (name, service) => socketServices.serve(name, service),
    command: (name, command) => socketServices.command(name, command),
    resolvePath: (path) => resolvePath(baseDir, path),
    secret: (name) => secrets.value(name),
    childEnvironment: (extra) => secrets.removeFrom({ ...process.env, ...extra }),
  };
  const hooks = createHooks();
  const dependencies: Dependencies = {
    ...storage,
    agents,
    hooks,
    log,
    stateDir,
    owner: sharing?.name ?? `${hostname()}:${process.pid}`,
    reader: new TaskReader(store, (metadata, state) => hooks.show.call(metadata, state)),
    notifier: new Notifier(store, hooks, log, sharing?.name),
    workspaces: new WorkspaceLocks(
      plan.plugins.map(({ member }) => member),
      (path) => host.resolvePath(path),
    ),
  };
  const dispatcher = new Dispatcher(dependencies);
  const router = new TaskRouter(
    dependencies,
    dispatcher,
    host,
    plan.config.maxOpenStreams ?? MAX_OPEN_STREAMS,
  );
  return { router, host, socketServices, dependencies, dispatcher };
}

/** Runs each plugin's `setup`, starts the backends, and then the plugins. */
async function startMembers(
  { agents, plugins, backends, log, options }: Plan,
  router: RunningRouter,
  host: Host,
  undo: Undo[],
): Promise<void> {
  const eachPlugin = async (step: 'setup' | 'start'): Promise<void> => {
    for (const use of plugins) {
      if (step === 'start') undo.push(() => use.member.stop?.());
      try {
        await use.member[step]?.(router, host);
      } catch (error) {
        throw startError(error, use, options.file);
      }
    }
  };
  await eachPlugin('setup');
  for (const use of backends) {
    undo.push(() => use.member.stop?.());
    try {
      await use.member.start?.(host);
    } catch (error) {
      const canFallBack = use.hasFallback && error instanceof RouterError && error.outcome === 'not-started';
      if (!canFallBack) throw startError(error, use, options.file);
      log.warn({ backend: use.path, err: error }, 'backend did not start; its fallback stands in');
      for (const agent of agents.values()) if (agent.backend === use.member) agent.failedToStart = true;
    }
  }
  await eachPlugin('start');
}

/** Runs every step, newest first, even if one fails. */
async function unwind(steps: Undo[], log: Logger): Promise<void> {
  for (const step of steps.toReversed()) {
    try {
      await step();
    } catch (err) {
      log.error({ err }, 'a part of the router did not stop cleanly');
    }
  }
}

/** Takes the state folder, starts the backends and plugins, and picks up the tasks that the last router left. */
export async function startRouter(plan: Plan): Promise<RunningRouter> {
  const { config, agents, log, stateDir } = plan;
  const folder = ownStateFolder(stateDir);
  const undo: Undo[] = [folder.release];
  const methods = deferred<Map<string, ControlMethod>>();
  try {
    // The socket is open for as long as the folder is owned, so that a router is also found while it starts or stops.
    undo.push(await serveControl(stateDir, methods.promise, log));
    const storage = await openStorage(plan);
    const { store, queue, sharing } = storage;
    undo.push(
      () => store.close(),
      () => queue.close(),
    );
    const { host, socketServices, dependencies, dispatcher, ...parts } = await assemble(plan, storage);
    const { reader, notifier } = dependencies;

    const started = deferred();
    const stopped = deferred();
    let stopping: Promise<void> | undefined;
    const router: RunningRouter = Object.assign(parts.router, {
      stateDir,
      stopped: stopped.promise,
      facts: () => ({ ...factsOf([...agents.values()], config.plugins), State: stateDir }),
      isIdle: async ({ butWaiting = false } = {}) =>
        (await store.heads()).every(({ status }) => butWaiting && isAsking(status.state)) &&
        socketServices.count === 0,
      stop: () => (stopping ??= started.promise.then(() => unwind(undo, log)).then(stopped.resolve)),
    });
    await startMembers(plan, router, host, undo);
    undo.push(
      () => socketServices.close(),
      () => reader.close(),
      () => dispatcher.stop(),
    );
    await sharing?.start({
      dispatch: (context) => dispatcher.dispatch(context),
      release: (context) => releaseIfClosed(dependencies, context),
      append: (taskId, decide) => notifier.append(taskId, decide),
      notifyFor: (names) => notifier.catchUp(names),
    });
    await dispatcher.start();
    started.resolve();
    methods.resolve(controlMethods(router, socketServices, plan.options.background ?? false));
    return router;
  } catch (error) {
    methods.reject(errors.routerNotRunning(stateDir));
    await unwind(undo, log);
    if (hasCode(error, 'WITHIN_AGENT_REACH')) folder.discardIfNew();
    throw error;
  }
}
