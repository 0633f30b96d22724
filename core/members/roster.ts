import type { Backend } from '../api/backend.js';
import { errors, RouterError } from '../api/errors.js';
import type { Plugin } from '../api/plugin.js';
import type { Assembly, Generation } from './assembly.js';
import { type Member, startError } from './members.js';
import { Scope, type Step } from './scope.js';

/** Starts and stops a router's backends and plugins. */
export class Roster {
  /** The scope of the program that has made the router. */
  readonly owner: Scope;
  readonly scopes = new Map<Backend | Plugin, Scope>();
  /** Those that have to be stopped, in the order of their starts. */
  private readonly started = new Set<Backend | Plugin>();
  private stopping = Promise.resolve();

  constructor(private readonly assembly: Assembly) {
    this.owner = new Scope(assembly, assembly.current);
  }

  /** Runs each plugin's `setup`, starts the backends, and then the plugins. Those that run already are carried over. */
  async start(generation: Generation): Promise<void> {
    const { agents, plugins, backends, log, options } = generation.plan;
    const running = new Set(this.scopes.keys());
    const perform = async (step: Step, use: Member<Backend | Plugin>, work: (scope: Scope) => unknown) => {
      const { member } = use;
      const scope = this.scopes.get(member) ?? new Scope(this.assembly, generation, member);
      this.scopes.set(member, scope);
      if (step === 'start') this.started.add(member);
      try {
        if (running.has(member)) scope.carryOver(step, generation);
        else await scope.run(step, () => work(scope));
      } catch (error) {
        throw startError(error, use, options.file);
      }
      // The router has given up on this step.
      if (scope.retirement.signal.aborted) throw errors.routerStopping();
    };

    for (const use of plugins)
      await perform('setup', use, ({ router, host }) => use.member.setup?.(router, host));
    for (const use of backends) {
      await perform('start', use, async ({ host }) => {
        try {
          await use.member.start?.(host);
        } catch (error) {
          if (!use.hasFallback || !(error instanceof RouterError) || error.outcome !== 'not-started')
            throw error;
          log.warn({ backend: use.path, err: error }, 'backend did not start; its fallback stands in');
          for (const agent of agents.values()) if (agent.backend === use.member) agent.failedToStart = true;
        }
      });
    }
    for (const use of plugins)
      await perform('start', use, ({ router, host }) => use.member.start?.(router, host));
    if (!this.owner.generations.has(generation)) this.owner.carryOver('start', generation);
  }

  /** Has the members of a generation that has just taken effect see it, and tells the others that they are retired. */
  promote(generation: Generation): void {
    for (const scope of [this.owner, ...this.scopes.values()]) {
      if (scope.generations.has(generation)) scope.generation = generation;
      else scope.retirement.abort();
    }
  }

  /** Stops the members that are not in the current generation, unless a live turn needs them or they are `starting`. */
  stopUnused(starting?: Generation): Promise<void> {
    const { current, dispatcher } = this.assembly;
    const turns = dispatcher.liveTurns;
    const inUse = new Set([current, starting, ...turns.map(({ dependencies }) => dependencies)]);
    for (const { generations } of [this.owner, ...this.scopes.values()])
      for (const generation of generations) if (!inUse.has(generation)) generations.delete(generation);

    const isNeeded = (member: Backend | Plugin, { generation, generations, tapsTurns }: Scope): boolean =>
      generation === current ||
      generation === starting ||
      turns.some(({ agent }) => agent.backend === member || agent.fallback === member) ||
      (generations.size > 0 && (tapsTurns || isBroughtByBackend(member, generation)));
    const unused = [...this.scopes].filter(([member, scope]) => !isNeeded(member, scope));
    // Those of a reload that was refused have not been told yet.
    for (const [, { retirement }] of unused) retirement.abort();
    return this.stop(unused.map(([member]) => member));
  }

  /** Stops them newest first, even if one fails. It never rejects. */
  stop(members = [...this.scopes.keys()]): Promise<void> {
    for (const member of members) this.scopes.delete(member);
    const started = [...this.started].filter(
      (member) => members.includes(member) && this.started.delete(member),
    );
    return (this.stopping = this.stopping.then(async () => {
      for (const member of started.toReversed()) {
        try {
          await member.stop?.();
        } catch (err) {
          this.assembly.current.log.error({ err }, 'a part of the router did not stop cleanly');
        }
      }
    }));
  }
}

function isBroughtByBackend(member: object, { plan }: Generation): boolean {
  return plan.plugins.some((use) => use.member === member && use.path.startsWith('agents.'));
}
