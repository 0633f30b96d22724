import { dirname } from 'node:path';
import {
  checkConfig,
  ConfigError,
  createRouter,
  isRecord,
  type RouterOptions,
  type RunningRouter,
  stateDirOf,
} from '../core/index.js';
import { inboundConfig } from './environment.js';
import { withLocalModules } from './local-modules.js';
import { defaultStateDirs, findConfigFile, stateDirOverride } from './places.js';
import { importerFor, readConfigFile } from './read-file.js';
import { resolveUses } from './use.js';
import { firstSet, Variables } from './variables.js';

export interface StartedRouter {
  router: RunningRouter;
  /** Where its settings came from, in words. */
  source: string;
}

async function startFromFile(file: string, options: RouterOptions): Promise<RunningRouter> {
  const { value, modules } = await withLocalModules(async () =>
    resolveUses(await readConfigFile(file), importerFor(file), file),
  );
  const config = checkConfig(value, file);
  return createRouter(
    { ...config, stateDir: stateDirOverride() ?? config.stateDir },
    { ...options, file, modules },
  );
}

async function startFromEnvironment(
  configOf: (variables: Variables) => object,
  options: RouterOptions,
): Promise<RunningRouter> {
  const variables = new Variables();
  try {
    const config = await resolveUses(configOf(variables), importerFor(process.cwd()), 'environment');
    return await createRouter(checkConfig(config), options);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const problems = error.problems.map(({ path, message }) => ({
      path: variables.names.get(path) ?? path,
      message,
    }));
    throw new ConfigError(problems, 'environment');
  }
}

/** Starts the router that `a2a-router start` would, given this `--config`. */
export async function startConfigured(
  given: string | undefined,
  options: RouterOptions = {},
): Promise<StartedRouter> {
  const file = findConfigFile(given);
  if (file) return { router: await startFromFile(file, options), source: file };

  const source = firstSet('CODEX_WORKSPACE_ROOT')
    ? 'the environment, since CODEX_WORKSPACE_ROOT is set'
    : 'none found, so the working directory is served read-only';
  return { router: await startFromEnvironment(inboundConfig, options), source };
}

/** The state folders that commands other than `start` look in. Mistakes elsewhere in the config do not matter here. */
export async function findStateDirs(given: string | undefined): Promise<string[]> {
  const file = findConfigFile(given);
  if (!file) return Object.values(defaultStateDirs());
  const override = stateDirOverride();
  if (override) return [override];

  const config = await readConfigFile(file);
  const stateDir = isRecord(config) && typeof config.stateDir === 'string' ? config.stateDir : undefined;
  return [stateDirOf({ stateDir }, dirname(file))];
}
