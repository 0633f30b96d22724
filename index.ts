/** `a2a-router`: the core, and a `createRouter` that adds the plugins which every router has. */
import { checkConfig } from './core/api/config.js';
import { startRouter } from './core/create-router.js';
import type { RouterConfig, RunningRouter } from './core/index.js';
import { planOf, type RouterOptions } from './core/members/plan.js';
import { standardPlugins } from './plugins/standard/index.js';

export * from './core/index.js';
export type { Sandbox } from './adapters/kits/agent/sandbox-rules.js';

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
  const config = checkConfig(given, options.file);
  return startRouter(planOf(config, options, standardPlugins));
}
