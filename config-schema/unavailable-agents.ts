import { withRecipe } from '../core/api/recipe.js';
import {
  type Backend,
  isTerminal,
  messageOf,
  OPERATOR,
  type Plugin,
  type Router,
  type RouterConfig,
  RouterError,
  TASK_STATES,
} from '../core/index.js';

/** The label of the fact that names a running router's unavailable agents. */
export const UNAVAILABLE = 'Unavailable';

export const FIX_FOR_UNAVAILABLE =
  'If a variable is missing, `a2a-router init --register` has each client pass it on. After the fix, run `a2a-router stop` and restart the client.';

async function hasOpenTasks(router: Router, agent: string): Promise<boolean> {
  for (const status of TASK_STATES.filter((state) => !isTerminal(state))) {
    const { totalSize } = await router.listTasks({ status, pageSize: 1 }, { caller: OPERATOR, agent });
    if (totalSize > 0) return true;
  }
  return false;
}

/**
 * For a router that a client starts unasked. An agent whose backend cannot start refuses its messages with the cause,
 * and the others work. The router still does not start if no agent is left, or if that would fail a task.
 * A reload has somebody to tell, so it is refused instead.
 */
export function withUnavailableAgents(config: RouterConfig, { isReload = false } = {}): RouterConfig {
  const { agents, plugins = [] } = config;
  // On a shared store, the agent's tasks may also come from other nodes.
  if (plugins.some((plugin) => plugin.storage !== undefined)) return config;

  const unavailable = new Map<string, unknown>();
  const usersOf = (backend: Backend) =>
    Object.entries(agents).filter(([, agent]) => [agent.backend, agent.fallback].includes(backend));

  const catchFailedStart = (backend: Backend, router: Router): void => {
    const start = backend.start?.bind(backend);
    const users = usersOf(backend);
    if (!start || users.some(([, { fallback }]) => fallback)) return;
    backend.start = async (host) => {
      try {
        await start(host);
      } catch (error) {
        // So that a reload tries it again.
        withRecipe(backend, undefined);
        for (const [agent] of users) {
          if (await hasOpenTasks(router, agent)) throw error;
          unavailable.set(agent, error);
          router.log.warn({ agent, err: error }, 'the agent did not start, and refuses its messages');
        }
        if (unavailable.size === Object.keys(agents).length) throw error;
      }
    };
  };

  const refuse = (agent: string): void => {
    if (!unavailable.has(agent)) return;
    const cause = messageOf(unavailable.get(agent)).replace(/^config: /, '');
    throw new RouterError('AGENT_UNAVAILABLE', `${agent} did not start: ${cause} ${FIX_FOR_UNAVAILABLE}`, {
      outcome: 'not-started',
    });
  };

  const plugin: Plugin = {
    name: 'unavailable-agents',
    setup(router, host) {
      host.renewAtReload();
      if (isReload) return;
      for (const backend of new Set(Object.values(agents).map((agent) => agent.backend)))
        catchFailedStart(backend, router);
      router.hooks.task.admit.tap('unavailable-agents', ({ agent }) => refuse(agent));
      // A plugin may route another agent's task here.
      router.hooks.task.prepare.tap('unavailable-agents', ({ runsOn }) => refuse(runsOn));
    },
    facts: (): Record<string, string> =>
      unavailable.size > 0 ? { [UNAVAILABLE]: [...unavailable.keys()].join(', ') } : {},
  };
  return { ...config, plugins: [...plugins, withRecipe(plugin, plugin.name)] };
}
