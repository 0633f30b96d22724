import type { Hooks } from '../api/hooks.js';
import type { Host } from '../api/host.js';
import { resolvePath } from '../model/paths.js';
import { taskFolderIn } from '../router/pruning.js';
import { TaskRouter } from '../router/router.js';
import { recordsIn } from '../store/records.js';
import type { Assembly, Generation } from './assembly.js';
import { environmentWith } from './child-environment.js';
import { hooksView } from './hooks-view.js';

export type Step = 'setup' | 'start';

/** The hooks that a live turn calls on its own generation. */
function isOfTurns(hook: object, { commit, context, task }: Hooks): boolean {
  const { prepare, event, ask, pause, resume, review, finish } = task;
  const own: object[] = [commit, context.open, prepare, event, ask, pause, resume, review, finish];
  return own.includes(hook);
}

/**
 * The `router` and the `host` of one backend or plugin. It notes what its member adds to the router, so that a reload
 * can carry that over, and what it has looked at while it started, so that a reload knows when it is out of date.
 */
export class Scope {
  readonly router: TaskRouter;
  readonly host: Host;
  /** The generations that have this member and are in use. */
  readonly generations = new Set<Generation>();
  /** `'agents'`, `'everything'`, and the members whose services it holds. */
  readonly reliesOn = new Set<unknown>();
  readonly retirement = new AbortController();
  tapsTurns = false;
  private readonly additions: { step: Step; addTo: (generation: Generation) => void }[] = [];
  private step: Step | undefined;

  constructor(
    private readonly assembly: Assembly,
    /** The newest of them to have taken effect, or else the one that it starts for. */
    public generation: Generation,
    private readonly member?: object,
  ) {
    this.generations.add(generation);
    this.host = this.createHost();
    const hooks = hooksView(
      () => this.generation.hooks,
      (tapping) =>
        this.add(({ hooks: target }) => {
          if (isOfTurns(tapping(target), target)) this.tapsTurns = true;
        }),
    );
    this.router = new TaskRouter(assembly, hooks, this.host, () => this.seen('agents', this.generation));
  }

  async run(step: Step, work: () => unknown): Promise<void> {
    this.step = step;
    try {
      await work();
    } finally {
      this.step = undefined;
    }
  }

  /** Stands in for a step of a member that runs already. Its taps thus keep their order among those of the others. */
  carryOver(step: Step, generation: Generation): void {
    for (const addition of this.additions) if (addition.step === step) addition.addTo(generation);
    if (step === 'start') this.generations.add(generation);
  }

  private add(addTo: (generation: Generation) => void): void {
    for (const generation of this.generations) addTo(generation);
    this.additions.push({ step: this.step ?? 'start', addTo });
  }

  private seen<T>(what: unknown, value: T): T {
    if (this.step) this.reliesOn.add(what);
    return value;
  }

  private createHost(): Host {
    const { assembly, member } = this;
    const { log, store, stateDir } = this.generation;
    const plan = () => this.generation.plan;
    const source = () => this.generation.source;
    return {
      log,
      stateDir,
      get config() {
        return source();
      },
      routerId: assembly.routerId,
      retired: this.retirement.signal,
      renewAtReload: () => void this.reliesOn.add('everything'),
      services: {
        provide: (name, service) =>
          this.add(({ services, providers }) => {
            services.provide(name, service);
            providers.set(name, member);
          }),
        get: (name) => this.seen(this.generation.providers.get(name), this.generation.services.get(name)),
      },
      records: (name) => recordsIn(store, `plugin:${name}`),
      taskFolder: (taskId, name) => taskFolderIn(stateDir, taskId, name),
      serve: (name, service) => this.add(({ socketServices }) => socketServices.serve(name, service)),
      command: (name, command) => this.add(({ socketServices }) => socketServices.command(name, command)),
      resolvePath: (path) => resolvePath(plan().baseDir, path),
      secret: (name) => plan().secrets.value(name),
      // Its own generation is ahead of the router's while it starts, and behind once it has been replaced.
      childEnvironment: (extra) =>
        assembly.current.plan.secrets.removeFrom(plan().secrets.removeFrom(environmentWith(extra))),
    };
  }
}
