import pLimit from 'p-limit';
import { checkConfig } from '../api/config.js';
import { errors } from '../api/errors.js';
import type { LiveTask, Reloaded, ReloadOptions } from '../api/reload.js';
import { isTerminal, TASK_STATES } from '../model/states.js';
import type { Assembly, Generation } from './assembly.js';
import { changesBetween } from './changes.js';
import { keepingUnchanged } from './keeping.js';
import { type Plan, planOf } from './plan.js';
import type { Roster } from './roster.js';

/** No more of an agent's tasks in one state are read for the refusal. */
const MAX_READ = 20;
/** How long a router that stops lets a reload's backends and plugins go on starting. */
const LAST_CHANCE_MS = 2000;

/** Starts what a new config needs beside what runs, and then puts it in effect in one step, or not at all. */
export class Reloader {
  private readonly oneAtATime = pLimit(1);
  private starting: Generation | undefined;
  private applying: Promise<unknown> = Promise.resolve();
  private isClosed = false;
  private giveUp: ((error: Error) => void) | undefined;

  constructor(
    private readonly assembly: Assembly,
    private readonly roster: Roster,
  ) {
    assembly.dispatcher.onOutdatedTurnEnded = () => void roster.stopUnused(this.starting);
  }

  reload(options: ReloadOptions = {}): Promise<Reloaded> {
    const { force = false, isNamed = false, environment } = options;
    return this.oneAtATime(async () => {
      const running = this.assembly.current.plan;
      const { log, standardPlugins } = running;
      try {
        if (!running.options.reread) throw errors.notReloadable();
        const { config, applied, ...changed } = await running.options.reread({ isNamed });
        const checked = checkConfig(config, running.options.file);
        const next = planOf(
          checked,
          { ...running.options, ...changed },
          standardPlugins,
          running,
          environment,
        );
        if (this.isClosed) throw errors.routerStopping();
        const finishing = await (this.applying = this.apply(running, next, force));
        applied?.();
        const changes = changesBetween(running, next);
        log.info({ changes }, 'reloaded');
        return { changes, finishing };
      } catch (err) {
        log.error({ err }, 'the reload was refused, and nothing has changed');
        throw err;
      }
    });
  }

  /** Resolves once no reload is under way. */
  async close(): Promise<void> {
    this.isClosed = true;
    const timer = setTimeout(() => this.giveUp?.(errors.routerStopping()), LAST_CHANCE_MS);
    await this.applying.catch(() => undefined);
    clearTimeout(timer);
  }

  /** Resolves with the tasks whose turns were live when it took effect. */
  private async apply(running: Plan, next: Plan, force: boolean): Promise<LiveTask[]> {
    const { assembly, roster } = this;
    const plan = keepingUnchanged(running, next, roster.scopes);
    const dropped = force ? [] : [...running.agents.keys()].filter((name) => !plan.agents.has(name));
    await this.assertNoOpenTasks(dropped);

    const generation = (this.starting = assembly.generationFor(plan, assembly.current));
    try {
      await new Promise((resolve, reject) => {
        this.giveUp = reject;
        roster.start(generation).then(resolve, reject);
      });
      // A start may take long.
      await this.assertNoOpenTasks(dropped);
    } catch (error) {
      await roster.stopUnused();
      throw error;
    } finally {
      this.starting = undefined;
    }

    const finishing = assembly.dispatcher.liveTasks();
    assembly.current = generation;
    assembly.dispatcher.dependencies = generation;
    plan.log.level = plan.config.logLevel ?? 'info';
    roster.promote(generation);
    generation.socketServices.detachUnserved();
    const logged = (err: unknown): void => plan.log.error({ err }, 'a step after the reload failed');
    await generation.hooks.configured.promise().catch(logged);
    await assembly.dispatcher.reconfigure().catch(logged);
    await roster.stopUnused();
    // A plugin that has just stopped may have left work which its successor has not seen.
    await generation.hooks.sweep.promise([]).catch(logged);
    return finishing;
  }

  private async assertNoOpenTasks(agents: string[]): Promise<void> {
    if (agents.length === 0) return;
    const { store } = this.assembly.current;
    const open = TASK_STATES.filter((state) => !isTerminal(state));
    const sentTo = agents.flatMap((agent) =>
      open.map((state) => store.tasks({ agent, state }, MAX_READ + 1)),
    );
    const routedTo = (await store.heads()).filter(({ runsOn }) => agents.includes(runsOn));
    const tasks = new Map(
      [...routedTo, ...(await Promise.all(sentTo)).flat()].map((task) => [task.id, task]),
    );
    if (tasks.size > 0) throw errors.agentsInUse([...tasks.values()]);
  }
}
