import type { CommandCall, CommandConfig } from '../../core/index.js';
import { CLIENTS, codexHome } from './clients.js';

/** How a client has to start `a2a-router mcp`. */
export interface Relay {
  /** Node, and this copy's main module. */
  launcher: string[];
  /** The config, unless the environment gives the settings. */
  config: string | undefined;
  /** The config of a relay that is given none. */
  userConfig: string | undefined;
  /** Variables that have to be the same for every client, since they choose the router. */
  pinned: Record<string, string>;
  /** The names of the variables that hold the config's secrets, and its agents' logins. */
  secrets: string[];
}

const PROXY_VARIABLES = /^(https?|all|no)_proxy$/i;

/** What a router that a client starts needs of the user's environment, by name. */
function secretsOf({ backends, plugins }: CommandConfig): string[] {
  const ofBackends = backends.flatMap(({ secrets = [] }) => secrets);
  // No relay starts a router that opens a port, so none needs its callers' tokens or its agents' logins.
  if (plugins.some(({ opensPort }) => opensPort)) return ofBackends;
  const patterns = CLIENTS.filter((client) =>
    backends.some(({ name }) => name.startsWith(client.name)),
  ).flatMap(({ loginVariables }) => [loginVariables, PROXY_VARIABLES]);
  const ofAgents = Object.keys(process.env).filter(
    (name) => process.env[name] && patterns.some((pattern) => pattern.test(name)),
  );
  return [...ofBackends, ...plugins.flatMap(({ secrets = [] }) => secrets), ...ofAgents.sort()];
}

export function relayFor(
  config: CommandConfig | undefined,
  { command, env, userConfig }: CommandCall['launch'],
): Relay {
  const pinned = Object.entries({ CODEX_HOME: codexHome(), ...env }).flatMap(([name, value]) =>
    value ? [[name, value] as const] : [],
  );
  return {
    launcher: command,
    config: config?.file,
    userConfig,
    pinned: Object.fromEntries(pinned),
    secrets: [...new Set(config && secretsOf(config))],
  };
}
