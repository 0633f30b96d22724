import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { socketIn } from '../../../../core/control/socket-address.js';
import { databaseIn, IGNORE_ALL } from '../../../../core/control/state-folder.js';
import { type Host, RouterError } from '../../../../core/index.js';
import { isInside } from '../../../../core/model/paths.js';
import { register, registered, registryFolder } from '../registry.js';
import { installationPaths } from './installation-paths.js';

/** What the core and the built-ins keep in a state folder. */
const OWN_FOLDERS = [
  'prompts',
  'files',
  'detached',
  'worktrees',
  'histories',
  'mount-points',
  'outbound',
  'temp',
  'sessions',
];
const OWN_FILE = /^(tasks\.sqlite3|router\.(lock|owner|sock|log|elsewhere|token|console)|\.gitignore$)/;

/** For a sandbox that denies a state folder entry by entry, which it can only for those that exist. */
export function makeStateFolders(stateDir: string): void {
  for (const name of OWN_FOLDERS) mkdirSync(join(stateDir, name), { recursive: true, mode: 0o700 });
}

/** What a sandbox should keep from an agent. Some of the paths may not exist. */
export interface GuardedPaths {
  /** The state of this user's routers, their backups, and the secrets beside this one's config. */
  hidden: string[];
  /** What this router runs or trusts: its config, local modules, state, registry and installation. */
  readOnly: string[];
}

/** What in a state folder holds tasks or gives access to them. Those that exist now do so for as long as the router runs. */
export function privatePathsIn(stateDir: string): string[] {
  const folder = realpathSync(stateDir);
  return [
    ...['', '-wal', '-shm'].map((suffix) => databaseIn(folder) + suffix),
    join(folder, 'prompts'),
    socketIn(folder),
  ].filter(existsSync);
}

/** The whole folder if it is a router's alone, and else the router's files in it. */
function statePathsIn(stateDir: string): string[] {
  try {
    const names = readdirSync(stateDir);
    const own = names.filter((name) => OWN_FILE.test(name) || OWN_FOLDERS.includes(name));
    const wasMadeByRouter =
      names.includes('.gitignore') && readFileSync(join(stateDir, '.gitignore'), 'utf8') === IGNORE_ALL;
    if (wasMadeByRouter || own.length === names.length) return [stateDir];
    return own.filter((name) => name !== '.gitignore').map((name) => join(stateDir, name));
  } catch {
    // It has been removed, or is no longer this user's to read.
    return [];
  }
}

function ownPaths({ config }: Host): { what: string; path: string; fix: string }[] {
  const fix =
    'Move it out of there, for example to ~/.config/a2a-router/, or keep the agent from writing there.';
  return [
    ...(config.file ? [{ what: 'config', path: config.file, fix }] : []),
    ...(config.modules ?? []).map((path) => ({ what: 'plugin', path, fix })),
    {
      what: 'state',
      path: config.stateDir,
      fix: 'Set stateDir or A2A_ROUTER_STATE_DIR to a folder outside it.',
    },
  ];
}

/** Ask before each turn: routers and backups come and go. */
export function guardedPaths(host: Host): GuardedPaths {
  const { file, stateDir } = host.config;
  return {
    hidden: [
      ...[stateDir, ...registered('routers').map((router) => router.stateDir)].flatMap(statePathsIn),
      ...registered('backups').map((backup) => backup.file),
      ...(file ? [join(dirname(file), 'secrets.env')] : []),
    ],
    readOnly: [...ownPaths(host).map(({ path }) => path), registryFolder(), ...installationPaths()],
  };
}

/** Notes a folder in which an agent keeps its conversations, so that other routers can hide it from theirs. */
export function registerAgentHome(folder: string): void {
  register('agentHomes', folder, { folder });
}

/** The homes that this user's routers have noted. */
export function agentHomes(): string[] {
  return registered('agentHomes').map(({ folder }) => folder);
}

/** Throws if an agent that may write these folders could rewrite the router's state, config or local plugins. */
export function assertOutOfReach(host: Host, writable: string[]): void {
  for (const { what, path, fix } of ownPaths(host)) {
    const folder = writable.find((candidate) => isInside(path, candidate));
    if (folder)
      throw new RouterError(
        'WITHIN_AGENT_REACH',
        `The router's ${what} (${path}) lies in ${folder}, which the agent may write. ${fix}`,
      );
  }
  // A config that is only checked lets no agent write.
  if (host.stateDir !== host.config.stateDir) return;
  for (const folder of writable) register('writable', folder, { folder });
}
