import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import type { Logger } from 'pino';
import { errors } from './errors.js';
import type { Secrets } from './secrets.js';

/** What the router's process offers a backend or a plugin. */
export interface Host {
  log: Logger;
  /** The router's private folder. */
  stateDir: string;
  /** Makes a path from the config absolute. */
  resolvePath(path: string): string;
  /** The value of an environment variable that is listed in `secrets`; `undefined` if it is unset or empty. */
  secret(name: string): string | undefined;
  /** The environment for a child process: this one's plus `extra`, without any secret. */
  childEnvironment(extra?: Record<string, string>): NodeJS.ProcessEnv;
  /** Throws if an agent that may write these folders could rewrite the router's state, config or local plugins. */
  assertOutOfReach(writable: string[]): void;
}

/** Where a config came from. */
export interface ConfigSource {
  /** Relative paths in the config start from this file's folder, and else from the working directory. */
  file?: string;
  /** Local modules that the config loaded. */
  modules?: string[];
}

/** Resolves `path` against `base`. A leading `~` is the home folder, as in a shell. */
export function resolvePath(base: string, path: string): string {
  return /^~($|[/\\])/.test(path) ? resolve(homedir(), `.${path.slice(1)}`) : resolve(base, path);
}

/** A path as written and as its links resolve: either can be tampered with. */
function spellings(path: string): string[] {
  return existsSync(path) ? [path, realpathSync(path)] : [path];
}

export function isInside(path: string, folder: string): boolean {
  const isBelow = (from: string, to: string): boolean => {
    const steps = relative(from, to);
    return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
  };
  return spellings(folder).some((from) => spellings(path).some((to) => isBelow(from, to)));
}

export function createHost(options: {
  log: Logger;
  stateDir: string;
  baseDir: string;
  source: ConfigSource;
  secrets: Secrets;
}): Host {
  const { log, stateDir, baseDir, source, secrets } = options;
  const moveIt =
    'Move it out of there, for example to ~/.config/a2a-router/, or set the sandbox to read-only.';
  const guarded = [
    ...(source.file ? [{ what: 'config', path: source.file, fix: moveIt }] : []),
    ...(source.modules ?? []).map((path) => ({ what: 'plugin', path, fix: moveIt })),
    { what: 'state', path: stateDir, fix: 'Set stateDir or A2A_ROUTER_STATE_DIR to a folder outside it.' },
  ];
  return {
    log,
    stateDir,
    resolvePath: (path) => resolvePath(baseDir, path),
    secret: (name) => secrets.value(name),
    childEnvironment: (extra) => secrets.removeFrom({ ...process.env, ...extra }),
    assertOutOfReach(writable) {
      for (const { what, path, fix } of guarded) {
        const folder = writable.find((candidate) => isInside(path, candidate));
        if (folder) throw errors.withinReach(what, path, folder, fix);
      }
    },
  };
}
