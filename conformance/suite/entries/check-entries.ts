import { rm } from 'node:fs/promises';
import type { Backend, Plugin, RouterConfig, RunningRouter } from '../../../core/index.js';
import { bearerAuth } from '../../../plugins/index.js';
import type { Check } from '../check.js';
import { entryChecks, entryStarts, entryStops, type EntryTrial, portChecks } from '../checks/entries.js';
import { type ConformOptions, timeoutMsOf } from '../options.js';
import { isChosen } from '../plan.js';
import type { CheckResult } from '../report.js';
import { resultOf } from '../run-checks.js';
import { type Blueprint, newCaller, newStateFolder } from '../trial-router.js';
import { WatchedPlugin } from './watched-plugin.js';

const mayBeEntry = (plugin: Plugin): boolean =>
  ['start', 'stop', 'opensPort', 'exposes'].some((key) => key in plugin);

/** The suite brings its own caller, and a shared store holds the tasks of routers that run. */
const isLeftOut = (plugin: Plugin): boolean =>
  ['bearer-auth', 'jwt-auth'].includes(plugin.name) || plugin.storage !== undefined;

/** An entry that lets a request through must not set a real agent to work. */
function withIdleBackends(agents: RouterConfig['agents']): RouterConfig['agents'] {
  const idle = (backend: Backend): Backend => ({
    name: backend.name,
    secrets: backend.secrets,
    plugins: backend.plugins,
    describe: backend.describe?.bind(backend),
    run: () => [],
  });
  return Object.fromEntries(
    Object.entries(agents).map(([name, agent]) => [
      name,
      { ...agent, backend: idle(agent.backend), fallback: undefined },
    ]),
  );
}

/** Starts the config's own entries in one router, on free ports and a state folder that is thrown away, and checks each. */
export async function checkEntries(blueprint: Blueprint, options: ConformOptions): Promise<CheckResult[]> {
  const { agents, plugins: listed = [] } = blueprint.config;
  const timeoutMs = timeoutMsOf(options);
  // Each plugin keeps its place, so that a mistake is told with its key path.
  const watched = listed.map(
    (plugin) => new WatchedPlugin(isLeftOut(plugin) ? { name: 'left-out' } : plugin, timeoutMs),
  );
  const entries = watched.filter(({ given }) => mayBeEntry(given));
  if (entries.length === 0 || !entryChecks.some(({ id }) => isChosen(options, id))) return [];

  const [stateDir, { tokenEnv, token }] = [await newStateFolder(), newCaller()];
  const auth = bearerAuth({ callers: { own: { tokenEnv, requestsPerMinute: 1_000_000 } } });
  const plugins = [...watched.map(({ plugin }) => plugin), auth];
  const results: CheckResult[] = [];
  let router: RunningRouter | undefined;

  async function run(check: Check<EntryTrial>, on: WatchedPlugin[]): Promise<void> {
    for (const entry of isChosen(options, check.id) ? on : []) {
      options.signal?.throwIfAborted();
      const trial = { entry, isUp: router !== undefined, token, timeoutMs };
      const name = `plugins[${watched.indexOf(entry)}] ("${entry.given.name}")`;
      results.push(
        await resultOf({ check, place: 'entry', turns: 0, run: async () => check.run(trial) }, name, {
          token,
        }),
      );
    }
  }

  try {
    const config = { ...blueprint.config, agents: withIdleBackends(agents), stateDir, plugins };
    router = await blueprint
      .start(config, { logStream: { write: () => undefined } })
      .catch((error: unknown) => {
        const isReported =
          isChosen(options, entryStarts.id) &&
          entries.some(({ steps }) => steps.get('setup') ?? steps.get('start'));
        if (!isReported) throw error;
        return undefined;
      });
    await run(entryStarts, entries);
    const listening = watched.filter(
      ({ given, servers, listeners }) => given.opensPort === true || servers.size + listeners.length > 0,
    );
    for (const check of portChecks) await run(check, listening);
    await router?.stop();
    await run(entryStops, entries);
    return results;
  } finally {
    await router?.stop();
    for (const plugin of watched) plugin.closeServers();
    Reflect.deleteProperty(process.env, tokenEnv);
    await rm(stateDir, { recursive: true, force: true, maxRetries: 5 });
  }
}
