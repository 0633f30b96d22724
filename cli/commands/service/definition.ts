import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import which from 'which';
import { writableFolderOfCode } from '../../../adapters/kits/agent/writable-folders.js';
import type { LoadedConfig } from '../../../config-schema/index.js';
import { stateDirOverride } from '../../../config-schema/places.js';
import { firstSet } from '../../../config-schema/variables.js';
import { isInside, resolvePath, RouterError } from '../../../core/control/index.js';
import type { BackendDescription } from '../../../core/index.js';
import type { Definition } from './service-manager.js';

const SYSTEM_FOLDERS = ['/usr/local/bin', '/usr/bin', '/bin'];
/** These say where the router and its agents keep their files. Any other variable might hold a secret. */
const PLACES = [
  'XDG_CONFIG_HOME',
  'XDG_STATE_HOME',
  'XDG_DATA_HOME',
  'XDG_CACHE_HOME',
  'CODEX_HOME',
  'CLAUDE_CONFIG_DIR',
  'GEMINI_CLI_HOME',
  'HERMES_HOME',
  'CODEX_CLI_BIN',
];
const STOP_SECONDS = 90;
/** By default, a node of a cluster waits this long for its running turns. */
const DRAIN_SECONDS = 3600;

/** A relative folder would be looked up in an agent's workspace. */
function foldersOfPath(): string[] {
  const given = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  return [...new Set([...given, dirname(process.execPath), ...SYSTEM_FOLDERS])].filter((folder) =>
    existsSync(folder),
  );
}

function environmentOf(folders: string[]): Record<string, string> {
  const places = PLACES.flatMap((name) => firstSet(name) ?? []).map(
    ({ name, value }) => [name, value] as const,
  );
  const stateDir = stateDirOverride();
  return {
    PATH: folders.join(delimiter),
    ...Object.fromEntries(places),
    ...(stateDir && { A2A_ROUTER_STATE_DIR: stateDir }),
  };
}

/** Throws if an agent could change what the service runs. */
function assertOutOfReach(definition: Definition, backends: BackendDescription[], serviceFile: string): void {
  const { config, node, main, environment, secretsFile } = definition;
  const { PATH = '' } = environment;
  const fromConfig = (path: string): string => resolvePath(dirname(config), path);
  // An agent that has not started may not know its sandbox. But no router lets one write the folder of its config.
  const workspaces = backends
    .flatMap(({ workspace }) => (workspace === undefined ? [] : fromConfig(workspace)))
    .filter((workspace) => !isInside(config, workspace));
  const programs = [...backends.flatMap(({ program }) => program ?? []), 'node', 'git', 'bwrap'].flatMap(
    (name) =>
      name.includes('/') ? fromConfig(name) : (which.sync(name, { path: PATH, nothrow: true }) ?? []),
  );
  const groups = [
    { what: 'folder of PATH', paths: PATH.split(delimiter), fix: 'Run this again without it in PATH.' },
    { what: 'program', paths: [node, main, ...programs], fix: 'Install it elsewhere.' },
    // It may set PATH or NODE_OPTIONS.
    { what: 'file of variables', paths: [secretsFile], fix: 'Put a copy in place of the link.' },
    { what: "service's file", paths: [serviceFile], fix: 'Keep the agent from writing there.' },
  ];
  for (const { what, paths, fix } of groups) {
    for (const path of paths) {
      const folder = writableFolderOfCode(path, workspaces);
      if (folder)
        throw new RouterError(
          'WITHIN_AGENT_REACH',
          `The ${what} ${path} is reached through ${folder}, which an agent may write, so the service could run its code. ${fix}`,
        );
    }
  }
}

/** The service that runs a config as this shell would. */
export function definitionOf(file: string, { config }: LoadedConfig, serviceFile: string): Definition {
  const backends = Object.values(config.agents)
    .flatMap(({ backend, fallback }) => [backend, fallback])
    .flatMap((backend) => backend?.describe?.() ?? []);
  const isNode = config.plugins?.some((plugin) => plugin.storage !== undefined);
  const definition: Definition = {
    config: file,
    node: process.execPath,
    main: realpathSync(fileURLToPath(new URL('../../main.js', import.meta.url))),
    environment: environmentOf(foldersOfPath()),
    secretsFile: join(dirname(file), 'secrets.env'),
    isDetached: backends.some(({ isDetached }) => isDetached),
    stopSeconds: STOP_SECONDS + (isNode ? DRAIN_SECONDS : 0),
  };
  const { node, main, environment } = definition;
  const unwritable = [file, node, main, ...Object.values(environment)].find((path) => /\p{Cc}/u.test(path));
  if (unwritable !== undefined)
    throw new RouterError(
      'USAGE',
      `A service cannot be given a path with a control character: ${JSON.stringify(unwritable)}.`,
    );
  assertOutOfReach(definition, backends, serviceFile);
  return definition;
}
