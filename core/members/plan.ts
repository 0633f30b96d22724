import { dirname, resolve } from 'node:path';
import type { DestinationStream, Logger } from 'pino';
import type { Backend } from '../api/backend.js';
import { type Agent, agentsOf, type RouterConfig, stateDirOf } from '../api/config.js';
import type { ConfigSource } from '../api/host.js';
import type { Plugin } from '../api/plugin.js';
import { createLogger } from './logger.js';
import { backendsOf, type Member, pluginsOf } from './members.js';
import { Secrets } from './secrets.js';

export interface RouterOptions extends ConfigSource {
  /** Takes the log's lines. @default stderr */
  logStream?: DestinationStream;
  /** Whether a client that attaches to the private socket with these settings may use this router, which has these secrets. @default never */
  shares?: (settings: unknown, secrets: Record<string, string | undefined>) => boolean;
  /** Nobody started this router by hand, so a client with other settings may replace it while it is idle. */
  background?: boolean;
  /** Gives the config anew for a reload, with its factories called again. `isNamed`: the owner has just named its file. */
  reread?: (call: { isNamed: boolean }) => Promise<Reread> | Reread;
}

/** A config for a reload, and the options that change with it. */
export interface Reread extends Pick<RouterOptions, 'modules' | 'shares'> {
  config: RouterConfig;
  /** Called once it has taken effect. */
  applied?: () => void;
}

/** What follows from a checked config alone. Nothing is opened or started for it. */
export interface Plan {
  config: RouterConfig;
  options: RouterOptions;
  /** Makes the plugins that every router has. */
  standardPlugins: (config: RouterConfig) => Plugin[];
  agents: Map<string, Agent>;
  backends: (Member<Backend> & { hasFallback: boolean })[];
  plugins: Member<Plugin>[];
  secrets: Secrets;
  log: Logger;
  baseDir: string;
  stateDir: string;
}

/** For a reload, give the plan that runs, and the `environment` with the new secrets. */
export function planOf(
  config: RouterConfig,
  options: RouterOptions,
  standardPlugins: Plan['standardPlugins'],
  running?: Plan,
  environment?: Record<string, string | undefined>,
): Plan {
  const agents = agentsOf(config);
  const backends = backendsOf(agents.values());
  const plugins = pluginsOf(config.plugins ?? [], backends, standardPlugins(config));
  const declared = [...backends, ...plugins].flatMap(({ member }) => member.secrets ?? []);
  const secrets = new Secrets(declared, running?.secrets, environment);
  const log = running?.log ?? createLogger(config.logLevel ?? 'info', secrets, options.logStream);
  const baseDir = running?.baseDir ?? (options.file ? dirname(resolve(options.file)) : process.cwd());
  const stateDir = stateDirOf(config, baseDir);
  return { config, options, standardPlugins, agents, backends, plugins, secrets, log, baseDir, stateDir };
}

/** The plan with running members in place of some of its own. */
export function withMembers(plan: Plan, backends: Map<Backend, Backend>, plugins: Map<Plugin, Plugin>): Plan {
  const backendFor = (backend: Backend): Backend => backends.get(backend) ?? backend;
  const pluginFor = (plugin: Plugin): Plugin => plugins.get(plugin) ?? plugin;
  const configured = Object.entries(plan.config.agents).map(([name, agent]) => {
    const { backend, fallback } = agent;
    return [
      name,
      { ...agent, backend: backendFor(backend), fallback: fallback && backendFor(fallback) },
    ] as const;
  });
  const config = {
    ...plan.config,
    agents: Object.fromEntries(configured),
    plugins: plan.config.plugins?.map(pluginFor),
  };
  const agents = agentsOf(config);
  return {
    ...plan,
    config,
    agents,
    backends: backendsOf(agents.values()),
    plugins: [
      // These look at the backends, so they are made for those that will run.
      ...pluginsOf([], [], plan.standardPlugins(config)),
      ...plan.plugins.flatMap(({ member, path }) => (path ? { member: pluginFor(member), path } : [])),
    ],
  };
}
