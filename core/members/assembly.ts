import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { MAX_OPEN_STREAMS } from '../api/config.js';
import { createHooks } from '../api/hooks.js';
import type { Host } from '../api/host.js';
import type { ServiceRegistry } from '../api/services.js';
import { SocketServices } from '../control/socket-services.js';
import { resolvePath } from '../model/paths.js';
import type { Storage } from '../store/contract.js';
import { TaskReader } from '../store/task-reader.js';
import type { Dependencies } from '../turns/dependencies.js';
import { Dispatcher } from '../turns/dispatcher.js';
import { Notifier } from '../turns/notifier.js';
import { WorkspaceLocks } from '../turns/workspaces.js';
import type { Plan } from './plan.js';
import { createServiceRegistry } from './services.js';

/** The parts that are made for one config. A reload makes another generation, and a live turn keeps its own. */
export interface Generation extends Dependencies {
  plan: Plan;
  source: Host['config'];
  services: ServiceRegistry;
  /** The backend or plugin that has provided each service. */
  providers: Map<string, unknown>;
  socketServices: SocketServices;
}

/** The parts of a router that outlast its reloads. `stateDir` is where its backends and plugins may keep files. */
export class Assembly {
  current: Generation;
  readonly dispatcher: Dispatcher;
  /** The streams and waits that are open. */
  openStreams = 0;
  private readonly reader: TaskReader;

  constructor(
    plan: Plan,
    private readonly storage: Storage,
    readonly routerId: string,
    private readonly stateDir = plan.stateDir,
  ) {
    this.reader = new TaskReader(storage.store, (metadata, state) =>
      this.current.hooks.show.call(metadata, state),
    );
    this.current = this.generationFor(plan);
    this.dispatcher = new Dispatcher(this.current);
  }

  get maxOpenStreams(): number {
    return this.current.plan.config.maxOpenStreams ?? MAX_OPEN_STREAMS;
  }

  generationFor(plan: Plan, before?: Generation): Generation {
    const { storage, reader, stateDir } = this;
    const { agents, log, options, secrets } = plan;
    const hooks = createHooks();
    const shares = (settings: unknown): boolean => options.shares?.(settings, secrets.all) ?? false;
    return {
      ...storage,
      agents,
      hooks,
      log,
      stateDir,
      reader,
      owner: storage.sharing?.name ?? `${hostname()}:${process.pid}`,
      notifier: new Notifier(storage.store, hooks, log, storage.sharing?.name, () => this.current.notifier),
      workspaces: new WorkspaceLocks(
        plan.plugins.map(({ member }) => member),
        (path) => resolvePath(plan.baseDir, path),
        before?.workspaces,
      ),
      plan,
      source: {
        file: options.file && resolve(options.file),
        modules: options.modules?.map((path) => resolve(path)),
        stateDir: plan.stateDir,
      },
      services: createServiceRegistry(),
      providers: new Map(),
      socketServices: new SocketServices(plan.stateDir, shares, before?.socketServices),
    };
  }
}
