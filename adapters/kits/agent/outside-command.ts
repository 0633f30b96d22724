import { delimiter, isAbsolute } from 'node:path';
import { unescape } from 'node:querystring';
import which from 'which';
import { ConfigError, type Host, type Router } from '../../../core/index.js';
import type { Launch } from './processes/agent-process.js';
import { writableFolderOfCode } from './writable-folders.js';

/** What parts the paths in an argument, be that a flag's value or a line for a shell. */
const BETWEEN_PATHS = /[\s'"`=;&|<>()]+/;

/** The paths that a word may hold: `-f/path`, `-sK/path`, `@/path`, `file:///path` or `a.jar:/path`. */
function pathsWithin(word: string): string[] {
  const pieces = (word.startsWith('file:') ? unescape(word) : word).split(/[:,@]/);
  return [word.replace(/^-[a-z]/i, ''), word.replace(/^-[a-z]+/i, ''), ...pieces].filter((piece) =>
    piece.includes('/'),
  );
}

function writableWorkspaces(router: Router, host: Host): string[] {
  return router.agents
    .map((agent) => router.describe(agent))
    .flatMap(({ workspace, sandbox }) => (workspace && sandbox !== 'read-only' ? workspace : []))
    .map((workspace) => host.resolvePath(workspace));
}

/**
 * How a command of the config is run outside any sandbox. Throws a `ConfigError` for `option` if it cannot be, or if
 * it would run an agent's code. Ask before each run, since an agent may have been given another folder meanwhile.
 */
export function launchOutsideSandbox(
  option: string,
  [name = '', ...args]: string[],
  router: Router,
  host: Host,
): Launch {
  const refusal = (message: string): ConfigError => new ConfigError([{ path: option, message }]);
  const workspaces = writableWorkspaces(router, host);
  const writableOver = (path: string): string | undefined => writableFolderOfCode(path, workspaces);
  // A script finds its interpreter and its own commands there.
  const PATH = (host.childEnvironment().PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !writableOver(folder))
    .join(delimiter);

  const program = /[/\\]/.test(name) ? host.resolvePath(name) : name;
  const command = which.sync(program, { path: PATH, nothrow: true });
  if (command === null)
    throw refusal(
      `${JSON.stringify(name)} is no program that can be run. Give a path, or a name on PATH outside the agents' folders, and each argument as an item of its own.`,
    );

  const cwd = host.resolvePath('.');
  const named = args
    .flatMap((arg) => [arg, ...arg.split(BETWEEN_PATHS)])
    .flatMap((word) => [word, ...pathsWithin(word)])
    .map((word) => host.resolvePath(word));
  for (const path of new Set([command, cwd, ...named])) {
    const folder = writableOver(path);
    if (folder)
      throw refusal(
        `would run outside the sandbox with ${path}, and an agent may write ${folder}. Keep the command and its files elsewhere, such as in ~/.config/a2a-router/.`,
      );
  }
  return { command, args, cwd, env: { PATH } };
}
