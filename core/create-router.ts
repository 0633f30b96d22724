import { resolve } from 'node:path';
import type { Logger } from 'pino';
import { assemble, type AssemblyOptions, planOf, storageOf } from './assembly.js';
import type { Agent, RouterConfig } from './config.js';
import { deferred } from './deferred.js';
import { ConfigError, errors, hasCode, RouterError } from './errors.js';
import type { Host } from './host.js';
import { backendsOf, factsOf, startError } from './members.js';
import { isAsking } from './model/states.js';
import { controlMethods } from './process/control-methods.js';
import { type ControlMethod, serveControl } from './process/control-server.js';
import { register } from './process/registry.js';
import { ownStateFolder } from './process/state-folder.js';
import { keepRetention, prune } from './pruning.js';
import type { Router } from './router.js';
import { reachesFurther } from './runner/fallback.js';

export interface RouterOptions extends AssemblyOptions {
  /** Nobody started this router by hand, so a relay with other settings may replace it while it is idle. */
  background?: boolean;
}

export interface RunningRouter extends Router {
  readonly stateDir: string;
  /** Resolves once the router has stopped, whoever stopped it. */
  readonly stopped: Promise<void>;
  /** What is served, and where, for the operator. */
  facts(): Record<string, string>;
  /** No client is attached to the private socket, and no task is open; or with `butWaiting`, none but those that ask. */
  isIdle(options?: { butWaiting?: boolean }): Promise<boolean>;
  /** Removes the tasks that ended before this time, in milliseconds. Resolves with how many. */
  prune(before: number): Promise<number>;
  /** Stops live turns, closes ports and lets go of the state folder. Queued and waiting tasks are kept. */
  stop(): Promise<void>;
}

type Undo = () => Promise<void> | void;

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

async function startBackends(agents: Agent[], host: Host, undo: Undo[], file?: string): Promise<void> {
  const started = new Set();
  for (const use of backendsOf(agents)) {
    undo.push(() => use.member.stop?.());
    try {
      await use.member.start?.(host);
      started.add(use.member);
    } catch (error) {
      const canStandIn = use.hasFallback && error instanceof RouterError && error.outcome === 'not-started';
      if (!canStandIn) throw startError(error, use, file);
      host.log.warn({ backend: use.path, err: error }, 'backend did not start; its fallback stands in');
    }
  }
  const message =
    'has a wider sandbox than the backend that it stands in for, or acts where that one asks first. Give both the same limits, or remove it.';
  const problems = agents
    .filter(({ backend, fallback }) => fallback && started.has(backend) && reachesFurther(fallback, backend))
    .map(({ name }) => ({ path: `agents.${name}.fallback`, message }));
  if (problems.length > 0) throw new ConfigError(problems, file);
}

/**
 * Starts a router: takes its state folder, starts its backends and plugins, and picks up the tasks that the last
 * one left.
 *
 * @example
 * const router = await createRouter({ agents: { shout: { backend: shout } } });
 * const { task } = await router.send({ message }, { agent: 'shout' });
 * await router.stop();
 */
export async function createRouter(given: RouterConfig, options: RouterOptions = {}): Promise<RunningRouter> {
  const { file } = options;
  const plan = planOf(given, options);
  const { agents, plugins, log, stateDir } = plan;

  const folder = ownStateFolder(stateDir);
  const undo: Undo[] = [folder.release];
  const methods = deferred<Map<string, ControlMethod>>();
  try {
    // The socket is open for as long as the folder is owned, so that a router is also found while it starts or stops.
    undo.push(await serveControl(stateDir, methods.promise, log));
    register('routers', stateDir, { stateDir, configFile: file && resolve(file) });
    const storage = await storageOf(plan);
    const { store, queue } = storage;
    undo.push(
      () => store.close(),
      () => queue.close(),
    );
    const { host, attachments, taskLog, dispatcher, ...parts } = await assemble(plan, storage);

    const started = deferred();
    const stopped = deferred();
    let stopping: Promise<void> | undefined;
    const router: RunningRouter = Object.assign(parts.router, {
      stateDir,
      stopped: stopped.promise,
      facts: () => ({ ...factsOf([...agents.values()], given.plugins), State: stateDir }),
      isIdle: async ({ butWaiting = false } = {}) =>
        (await store.heads()).every(({ status }) => butWaiting && isAsking(status.state)) &&
        attachments.count === 0,
      prune: (before: number) => prune(store, stateDir, before),
      stop: () => (stopping ??= started.promise.then(() => unwind(undo, log)).then(stopped.resolve)),
    });
    const eachPlugin = async (step: 'setup' | 'start'): Promise<void> => {
      for (const use of plugins) {
        if (step === 'start') undo.push(() => use.member.stop?.());
        try {
          await use.member[step]?.(router, host);
        } catch (error) {
          throw startError(error, use, file);
        }
      }
    };

    await eachPlugin('setup');
    await startBackends([...agents.values()], host, undo, file);
    await eachPlugin('start');
    undo.push(() => attachments.close());
    undo.push(async () => {
      await dispatcher.stop();
      taskLog.close();
    });
    await queue.listen(async (context) => {
      dispatcher.advance(context);
      await router.contexts.releaseIfClosed(context);
    });
    await dispatcher.start();
    const { retentionDays } = plan.config;
    if (retentionDays !== undefined) undo.push(keepRetention(store, stateDir, retentionDays, log));
    started.resolve();
    methods.resolve(controlMethods(router, attachments, options.background ?? false));
    return router;
  } catch (error) {
    methods.reject(errors.routerNotRunning(stateDir));
    await unwind(undo, log);
    if (hasCode(error, 'WITHIN_AGENT_REACH')) folder.discardIfNew();
    throw error;
  }
}
