import { dirname } from 'node:path';
import { checkConfig, stateDirOf } from '../core/api/config.js';
import { createRouter } from '../index.js';
import { commandsOf, type ConfiguredCommand } from './commands.js';
import { diagnose, type Diagnosis } from './diagnose.js';
import { isRecord, type RouterConfig, type RouterOptions, type RunningRouter } from '../core/index.js';
import { noteFor, register } from '../adapters/kits/agent/registry.js';
import { withDefaultPlugins } from './default-plugins.js';
import { inboundConfig, outboundConfig } from './environment.js';
import { LocalModules } from './local-modules.js';
import { stateDirOverride } from './places.js';
import { type Importer, importerFor, readConfigFile } from './read-file.js';
import { hashOfEnvironment, hashOfFile, sharing } from './relay-settings.js';
import { withUnavailableAgents } from './unavailable-agents.js';
import { resolveUses } from './use.js';
import { blame, firstSet, Variables } from './variables.js';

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

async function load(
  read: (variables: Variables, importer: Importer) => unknown,
  source: string,
  { file, hash }: { file?: string; hash?: string },
): Promise<LoadedConfig> {
  const variables = new Variables();
  const local = new LocalModules();
  const importer = importerFor(file ?? process.cwd(), () => local.watch());
  const evaluate = async (): Promise<RouterConfig> => {
    const written = withDefaultPlugins(await read(variables, importer), variables);
    const checked = checkConfig(await resolveUses(written, importer, file ?? 'environment'), file);
    return file ? { ...checked, stateDir: stateDirOverride() ?? checked.stateDir } : checked;
  };
  const config = await evaluate()
    .catch((error: unknown) => blame(error, variables))
    .finally(() => local.stop());
  const modules = local.paths;
  const stateDir = stateDirOf(config, file ? dirname(file) : process.cwd());
  return {
    config,
    file,
    source,
    stateDir,
    commands: commandsOf(config, file),
    diagnose: () => diagnose(config, { file, modules }, hash),
    async start(options = {}, derived = config) {
      const members = [
        ...Object.values(config.agents).flatMap(({ backend, fallback }) => [backend, fallback]),
        ...(config.plugins ?? []),
      ];
      const read = [...variables.read, ...members.flatMap((member) => member?.secrets ?? [])];
      const { background = false } = options;
      const shares =
        hash === undefined ? undefined : sharing(hash, read, { background, hasFile: file !== undefined });
      const isNoted = file !== undefined && hash !== undefined && derived === config && !stateDirOverride();
      // Commands find a router while it starts, but one that fails to must not hide the one that runs.
      if (isNoted && !noteFor('configs', file)) register('configs', file, { stateDir, hash });
      const started = background ? withUnavailableAgents(derived) : derived;
      const router = await createRouter(started, { ...options, file, modules, shares }).catch(
        (error: unknown) => blame(error, variables),
      );
      if (isNoted) register('configs', file, { stateDir, hash });
      return router;
    },
  };
}

export function loadFile(file: string): Promise<LoadedConfig> {
  return load((_variables, importer) => readConfigFile(file, importer), file, {
    file,
    hash: hashOfFile(file),
  });
}

/** The router that reaches Hermes when there is no config file. */
export function loadOutbound(): Promise<LoadedConfig> {
  return load((variables) => outboundConfig(variables), 'the environment', { hash: hashOfEnvironment() });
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
