import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { AgentHome } from '../acp/index.js';

function foldersOf({ HOME = homedir(), ...env }: NodeJS.ProcessEnv) {
  const folder = (moved: string | undefined, usual: string): string =>
    join(moved?.length ? moved : join(HOME, usual), 'opencode');
  return {
    config: folder(env.XDG_CONFIG_HOME, '.config'),
    data: folder(env.XDG_DATA_HOME, '.local/share'),
    state: folder(env.XDG_STATE_HOME, '.local/state'),
    cache: folder(env.XDG_CACHE_HOME, '.cache'),
  };
}

/** The owner's database also holds saved permissions and commands, so the router's sessions get one of their own. */
export const sessionsFolder = (env: NodeJS.ProcessEnv): string => join(foldersOf(env).data, 'a2a-router');

/** A renewal uses up the old token, so one that could not be saved would log the owner out. */
const needsRenewing = (logins: string): boolean =>
  existsSync(logins) && /"type":\s*"oauth"/.test(readFileSync(logins, 'utf8'));

export function homeOf(env: NodeJS.ProcessEnv): AgentHome {
  const { config, data, state, cache } = foldersOf(env);
  const logins = join(data, 'auth.json');
  const own = [sessionsFolder(env), join(data, 'log'), join(data, 'tool-output'), join(state, 'locks')];
  // A login can name a server that supplies settings. The cache holds programs and packages.
  return { writable: needsRenewing(logins) ? [...own, logins] : own, readOnly: [config, data, cache] };
}
