import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigError, resolvePath } from '../core/control/index.js';
import { userStateFolder, xdgFolder } from '../adapters/kits/agent/registry.js';
import { firstSet, gatewayNames } from './variables.js';

export const CODE_EXTENSIONS = ['.ts', '.mts', '.js', '.mjs'];
export const EXTENSIONS = [...CODE_EXTENSIONS, '.json', '.yaml', '.yml'];

export function userConfigFolder(): string {
  return xdgFolder('XDG_CONFIG_HOME', '.config');
}

export function isUserConfig(file: string): boolean {
  return existsSync(userConfigFolder()) && realpathSync(userConfigFolder()) === realpathSync(dirname(file));
}

/** Every name under which a config is found in a folder. */
export function configPathsIn(folder: string): string[] {
  return EXTENSIONS.map((extension) => join(folder, `a2a-router.config${extension}`));
}

export function configFileIn(folder: string): string | undefined {
  const [file, other] = configPathsIn(folder).filter(existsSync);
  if (other)
    throw new ConfigError(
      [{ path: '', message: `${other} is here too. Keep one, or choose with --config.` }],
      file,
    );
  return file;
}

/** Where `start` finds its config file, if anywhere. That does not yet mean that it may be run. */
export function findConfigFile(given: string | undefined): string | undefined {
  if (given !== undefined) return resolvePath(process.cwd(), given);
  if (firstSet('CODEX_WORKSPACE_ROOT')) return undefined;
  return configFileIn(process.cwd()) ?? configFileIn(userConfigFolder());
}

export function stateDirOverride(): string | undefined {
  const folder = firstSet('A2A_ROUTER_STATE_DIR')?.value;
  return folder && resolvePath(process.cwd(), folder);
}

/** The folder that holds the state folders which no config names. */
export function stateBase(): string {
  // That variable names codex-a2a-gateway's database, which is never opened.
  const database = firstSet(...gatewayNames('STATE_PATH', 'HERMES_BRIDGE_'))?.value;
  return database ? join(dirname(resolvePath(process.cwd(), database)), 'a2a-router') : userStateFolder();
}

/** The state folders of the two routers that need no config file. */
export function defaultStateDirs(): { inbound: string; outbound: string } {
  const override = stateDirOverride();
  if (override) return { inbound: override, outbound: join(override, 'outbound') };
  return { inbound: join(stateBase(), 'inbound'), outbound: join(stateBase(), 'outbound') };
}
