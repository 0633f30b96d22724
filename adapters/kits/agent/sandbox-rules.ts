import {
  type AgentConfig,
  type Backend,
  ConfigError,
  type Plugin,
  RouterError,
} from '../../../core/index.js';
import { register } from './registry.js';
import { refuseUnheededPicks } from './workspace-pick.js';

/** From the narrowest to the widest. */
export const SANDBOXES = ['read-only', 'workspace-write', 'danger-full-access'] as const;
export type Sandbox = (typeof SANDBOXES)[number];

declare module '../../../core/index.js' {
  interface BackendDescription {
    /** How far the backend may write. A fallback must not reach further than the backend it stands in for. */
    sandbox?: Sandbox;
    /** Its sandbox leaves the network open. It cannot stand in for a backend whose sandbox does not. */
    network?: boolean;
    /** It asks before it acts, even within its sandbox. Its fallback has to do so too. */
    asksFirst?: boolean;
  }
}

const FULL_ACCESS = SANDBOXES.indexOf('danger-full-access');
const TOO_WIDE =
  'has a wider sandbox than the backend that it stands in for, or acts where that one asks first. Give both the same limits, or remove it.';

/** A backend that declares no sandbox may write anywhere, for all the router knows. */
const reachOf = (backend: Backend): number =>
  SANDBOXES.indexOf(backend.describe?.().sandbox ?? 'danger-full-access');

function fallbackReachesFurther({ backend, fallback }: AgentConfig): boolean {
  if (!fallback) return false;
  const skipsAsking = backend.describe?.().asksFirst === true && !fallback.describe?.().asksFirst;
  const isOffline = (one: Backend): boolean => reachOf(one) < FULL_ACCESS && !one.describe?.().network;
  return skipsAsking || (isOffline(backend) && !isOffline(fallback)) || reachOf(fallback) > reachOf(backend);
}

function onlyReads({ backend, fallback }: AgentConfig): boolean {
  return [backend, fallback].every((one) => one?.describe?.().workspace === undefined || reachOf(one) === 0);
}

/**
 * What follows from the sandboxes that backends declare: a fallback reaches no further than its backend, agents that
 * only read run side by side, other routers learn to hide this one's state, and no job runs in another repository than
 * it picked. Every router has it.
 */
export function sandboxRules(configured: Record<string, AgentConfig>): Plugin {
  const agents = new Map(Object.entries(configured));
  const holds = (rule: (agent: AgentConfig) => boolean, name: string): boolean => {
    const agent = agents.get(name);
    return agent !== undefined && rule(agent);
  };
  return {
    name: 'sandbox-rules',
    isolates: (_agent, runsOn) => holds(onlyReads, runsOn),
    setup(router, host) {
      const { stateDir, config } = host;
      refuseUnheededPicks(router, host);
      if (stateDir === config.stateDir) register('routers', stateDir, { stateDir, configFile: config.file });
      if (![...agents.values()].some(({ fallback }) => fallback)) return;
      // A backend that did not start may learn its sandbox later.
      router.hooks.task.prepare.tap('sandbox-rules', ({ isFallback, runsOn }) => {
        if (isFallback && holds(fallbackReachesFurther, runsOn))
          throw new RouterError('FALLBACK_TOO_WIDE', `The agent's fallback ${TOO_WIDE}`, {
            outcome: 'not-started',
          });
      });
    },
    start(router) {
      const tooWide = [...agents.keys()].filter(
        (name) => !router.failedToStart(name) && holds(fallbackReachesFurther, name),
      );
      if (tooWide.length > 0)
        throw new ConfigError(
          tooWide.map((name) => ({ path: `agents.${name}.fallback`, message: TOO_WIDE })),
        );
    },
  };
}
