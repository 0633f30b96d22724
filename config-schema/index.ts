import { dirname } from 'node:path';
import { checkConfig, stateDirOf } from '../core/api/config.js';
import { withRecipe } from '../core/api/recipe.js';
import { createRouter } from '../index.js';
import { commandsOf, type ConfiguredCommand } from './commands.js';
import { diagnose, type Diagnosis } from './diagnose.js';
import {
  ConfigError,
  isRecord,
  type Reread,
  type RouterConfig,
  type RouterOptions,
  type RunningRouter,
} from '../core/index.js';
import { noteFor, register } from '../adapters/kits/agent/registry.js';
import { withDefaultPlugins } from './default-plugins.js';
import { inboundConfig, outboundConfig } from './environment.js';
import { isLocal } from './fresh-imports.js';
import { LocalModules } from './local-modules.js';
import { stateDirOverride } from './places.js';
import { type Importer, importerFor, readConfigFile } from './read-file.js';
import { hashOfEnvironment, hashOfFile, sharing } from './relay-settings.js';
import { assertModuleNotPlanted, assertNotPlanted } from './trust.js';
import { withUnavailableAgents } from './unavailable-agents.js';
import { resolveUses } from './use.js';
import { blame, firstSet, Variables } from './variables.js';

const RELOAD_FIX = 'If you trust it, name it: `a2a-router reload --config FILE`.';

/** A checked config, and the way to start its router. */
export interface LoadedConfig {
  config: RouterConfig;
  stateDir: string;
  file: string | undefined;
  /** The config's file, or else where the settings came from, in words. */
  source: string;
  commands: ConfiguredCommand[];
  /** Starts a router on the config, or on one that is derived from it. */
  start(options?: RouterOptions, derived?: RouterConfig): Promise<RunningRouter>;
  diagnose(): Promise<Diagnosis[]>;
}

type Read = (variables: Variables, importer: Importer) => unknown;

/** A config as it is now. */
interface Evaluated {
  config: RouterConfig;
  modules: string[];
  variables: Variables;
  hash: string | undefined;
}

/** For a reload, give the modules that are `running`. */
async function evaluate(read: Read, file?: string, hash?: string, running?: string[]): Promise<Evaluated> {
  const variables = new Variables();
  const local = new LocalModules(running !== undefined);
  // At a start, the backends refuse these. A reload keeps the backends that have not changed.
  const assertMayRun = (path: string): void => {
    if (running && isLocal(path) && !running.includes(path))
      assertModuleNotPlanted(path, 'Move it out of there.');
  };
  const importer = importerFor(file ?? process.cwd(), (path) => {
    if (path !== undefined && path !== file) assertMayRun(path);
    local.watch();
  });
  const imported = new Map<object, object>();
  try {
    const written = withDefaultPlugins(await read(variables, importer), variables);
    const resolved = await resolveUses(written, importer, file ?? 'environment', (product, use) =>
      imported.set(product, use),
    );
    // What a module imports in turn is known only once it has run.
    local.paths.forEach(assertMayRun);
    const checked = checkConfig(resolved, file);
    const config = file ? { ...checked, stateDir: stateDirOverride() ?? checked.stateDir } : checked;
    // Which module a product's code is in cannot be told, so a change to any counts for each. A store stays as it is.
    const code = imported.size > 0 ? local.textsBut(file) : undefined;
    for (const [product, use] of imported) withRecipe(product, [use, 'storage' in product || code]);
    return { config, modules: local.paths, variables, hash };
  } catch (error) {
    return blame(error, variables);
  } finally {
    local.stop();
  }
}

function sharesOf({ config, variables, hash }: Evaluated, background: boolean, hasFile: boolean) {
  const members = [
    ...Object.values(config.agents).flatMap(({ backend, fallback }) => [backend, fallback]),
    ...(config.plugins ?? []),
  ];
  const read = [...variables.read, ...members.flatMap((member) => member?.secrets ?? [])];
  return hash === undefined ? undefined : sharing(hash, read, { background, hasFile });
}

async function load(
  read: Read,
  source: string,
  { file, hashNow }: { file?: string; hashNow?: () => string },
): Promise<LoadedConfig> {
  const first = await evaluate(read, file, hashNow?.());
  let running = first;
  const { config, modules, variables } = first;
  const stateDir = stateDirOf(config, file ? dirname(file) : process.cwd());
  const note = ({ hash }: Evaluated): void => {
    if (file !== undefined && hash !== undefined && !stateDirOverride())
      register('configs', file, { stateDir, hash });
  };

  async function reread(isNamed: boolean, background: boolean): Promise<Reread> {
    if (file !== undefined && !isNamed) {
      assertNotPlanted(file, RELOAD_FIX);
      for (const path of running.modules) assertModuleNotPlanted(path, RELOAD_FIX);
    }
    const next = await evaluate(read, file, hashNow?.(), running.modules);
    if (background) assertOpensNoPort(next.config, file);
    const shares = sharesOf(next, background, file !== undefined);
    const derived = background ? withUnavailableAgents(next.config, { isReload: true }) : next.config;
    return { config: derived, modules: next.modules, shares, applied: () => note((running = next)) };
  }

  return {
    config,
    file,
    source,
    stateDir,
    commands: commandsOf(config, file),
    diagnose: () => diagnose(config, { file, modules }, first.hash),
    async start(options = {}, derived = config) {
      const { background = false } = options;
      const isOwn = derived === config;
      // Commands find a router while it starts, but one that fails to must not hide the one that runs.
      if (isOwn && file !== undefined && !noteFor('configs', file)) note(first);
      const router = await createRouter(background ? withUnavailableAgents(derived) : derived, {
        ...options,
        file,
        modules,
        shares: sharesOf(first, background, file !== undefined),
        reread: isOwn ? ({ isNamed }) => reread(isNamed, background) : undefined,
      }).catch((error: unknown) => blame(error, variables));
      if (isOwn) note(first);
      return router;
    },
  };
}

/** A router in the background stops when it is idle, which a caller over the network would not expect. */
function assertOpensNoPort({ plugins = [] }: RouterConfig, file: string | undefined): void {
  const at = plugins.findIndex(({ opensPort }) => opensPort);
  const message =
    'opens a port, which a router in the background does not. Run `a2a-router stop --drain`, and then `a2a-router start`.';
  if (at >= 0) throw new ConfigError([{ path: `plugins[${at}]`, message }], file);
}

export function loadFile(file: string): Promise<LoadedConfig> {
  return load((_variables, importer) => readConfigFile(file, importer), file, {
    file,
    hashNow: () => hashOfFile(file),
  });
}

/** The router that reaches Hermes when there is no config file. */
export function loadOutbound(): Promise<LoadedConfig> {
  return load((variables) => outboundConfig(variables), 'the environment', { hashNow: hashOfEnvironment });
}

/** The router that serves Codex when there is no config file. */
export function loadInbound(): Promise<LoadedConfig> {
  const source = firstSet('CODEX_WORKSPACE_ROOT')
    ? 'the environment, since CODEX_WORKSPACE_ROOT is set'
    : 'none found, so the working directory is served read-only';
  return load((variables) => inboundConfig(variables), source, {});
}

/** Runs a config for its state folder alone, so mistakes elsewhere in it do not matter. */
export async function readStateDir(file: string): Promise<string> {
  const config = await readConfigFile(file, importerFor(file));
  const stateDir = isRecord(config) && typeof config.stateDir === 'string' ? config.stateDir : undefined;
  return stateDirOf({ stateDir }, dirname(file));
}
