import { randomBytes } from 'node:crypto';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { endDetachedCodex } from '../../adapters/codex/app-server/index.js';
import { a2aInbound, mcpOutbound } from '../../adapters/index.js';
import type { Plugin, RouterConfig, RouterOptions, RunningRouter } from '../../core/index.js';
import { bearerAuth, pushNotifications } from '../../plugins/index.js';
import { WatchedPlugin } from './entries/watched-plugin.js';
import { type ConformOptions, timeoutMsOf } from './options.js';
import type { CheckResult } from './report.js';
import { runChecks } from './run-checks.js';

/** A config, and the way to start a router on one that is derived from it. */
export interface Blueprint {
  config: RouterConfig;
  start(derived: RouterConfig, options: RouterOptions): Promise<RunningRouter>;
}

/**
 * The suite brings its own entries, callers and webhook rules. It must wake no Codex thread of the user's, and take
 * no task from the user's database.
 */
const REPLACED = [
  'a2a-inbound',
  'mcp-outbound',
  'bearer-auth',
  'jwt-auth',
  'push-notifications',
  'codex-delivery',
  'postgres',
];
const isKept = ({ name, opensPort }: Plugin): boolean => !opensPort && !REPLACED.includes(name);

/** Lets the backends that stand for other nodes start. None of those is checked. */
const loneNode: Plugin = {
  name: 'lone-node',
  setup: (_router, host) => host.services.provide('cluster', { node: 'conformance' }),
};

/** A router takes its tokens from the environment only. */
export function newCaller(): { tokenEnv: string; token: string } {
  const tokenEnv = `A2A_ROUTER_CONFORM_${randomBytes(6).toString('hex').toUpperCase()}`;
  const token = randomBytes(24).toString('hex');
  process.env[tokenEnv] = token;
  return { tokenEnv, token };
}

export const newStateFolder = async (): Promise<string> =>
  realpath(await mkdtemp(join(tmpdir(), 'a2a-conform-')));

/** Closing releases what a context holds outside the state folder, such as a git worktree. */
async function closeContexts(router: RunningRouter, agent: string, callers: string[]): Promise<void> {
  for (const scope of callers.map((caller) => ({ caller, agent }))) {
    const contexts = await router.contexts.list({ limit: 1000 }, scope);
    await Promise.allSettled(contexts.map(({ contextId }) => router.contexts.close(contextId, scope)));
  }
}

/** Checks one agent through a router of its own, on loopback and on a state folder that is thrown away. */
export async function checkThroughRouter(
  load: () => Promise<Blueprint>,
  agent: string,
  options: ConformOptions,
): Promise<CheckResult[]> {
  const stateDir = await newStateFolder();
  const [own, other] = [newCaller(), newCaller()];
  const agents = [agent];
  const callers = { own: { tokenEnv: own.tokenEnv, agents }, other: { tokenEnv: other.tokenEnv, agents } };
  let log = '';
  let router: RunningRouter | undefined;

  const start = async (): Promise<{ url: string; mcpUrl?: string }> => {
    await router?.stop();
    router = undefined;
    const blueprint = await load();
    const a2a = a2aInbound({ agents, port: 0, grpcPort: 0 });
    const mcp = mcpOutbound({ agents, port: 0 });
    const added = [bearerAuth({ callers }), pushNotifications({ allowHosts: ['127.0.0.1'] }), a2a, mcp];
    // A plugin may listen without saying so.
    const kept = (blueprint.config.plugins ?? [])
      .filter(isKept)
      .map((plugin) => new WatchedPlugin(plugin, timeoutMsOf(options)).plugin);
    const plugins = [...kept, ...added, loneNode];
    router = await blueprint.start(
      { ...blueprint.config, stateDir, plugins, logLevel: 'debug' },
      { logStream: { write: (line) => void (log += line) } },
    );
    return { url: a2a.url ?? '', mcpUrl: mcp.url };
  };

  try {
    const access = { token: own.token, otherToken: other.token, webhook: undefined, log: () => log };
    const restart = async (): Promise<string> => (await start()).url;
    return await runChecks({ agent, ...(await start()) }, { ...options, ...access, isOwn: true, restart });
  } finally {
    if (router) await closeContexts(router, agent, Object.keys(callers)).finally(() => router?.stop());
    for (const { tokenEnv } of [own, other]) Reflect.deleteProperty(process.env, tokenEnv);
    await endDetachedCodex(stateDir);
    await rm(stateDir, { recursive: true, force: true, maxRetries: 5 });
  }
}
