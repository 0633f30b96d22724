import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { AgentHome } from '../acp/index.js';

/** What OpenCode installs beside its settings, and has git ignore. */
const INSTALLED = ['node_modules', 'package.json', 'package-lock.json', 'bun.lock', '.gitignore'];

function foldersOf({ HOME = homedir(), ...env }: NodeJS.ProcessEnv) {
  const folder = (moved: string | undefined, usual: string): string =>
    join(moved?.length ? moved : join(HOME, usual), 'opencode');
  return {
    installation: join(HOME, '.opencode'),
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

/** It makes these at every start, and leaves if a sandbox keeps it from that. */
export function prepareHome(env: NodeJS.ProcessEnv): void {
  const { installation, config, data, cache } = foldersOf(env);
  for (const folder of [config, join(cache, 'bin'), join(data, 'repos'), sessionsFolder(env)])
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  const ignoreFiles = [config, installation].filter(existsSync).map((folder) => join(folder, '.gitignore'));
  for (const path of ignoreFiles) if (!existsSync(path)) writeFileSync(path, INSTALLED.join('\n'));
}

export function homeOf(env: NodeJS.ProcessEnv): AgentHome {
  const { config, data, state, cache } = foldersOf(env);
  const logins = join(data, 'auth.json');
  const sessions = [sessionsFolder(env), join(data, 'log'), join(data, 'tool-output')];
  const own = [...sessions, join(state, 'locks')];
  const database = ['', '-wal', '-shm'].map((suffix) => `opencode.db${suffix}`);
  return {
    writable: needsRenewing(logins) ? [...own, logins] : own,
    sessions,
    // A login can name a server that supplies settings. The cache holds programs and packages.
    readOnly: [config, data, cache],
    hidden: [
      ...[...database, 'storage', 'snapshot'].map((name) => join(data, name)),
      join(state, 'prompt-history.jsonl'),
    ],
  };
}
