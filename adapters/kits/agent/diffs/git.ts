import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { delimiter, isAbsolute } from 'node:path';
import { messageOf } from '../../../../core/index.js';
import { isInside } from '../../../../core/model/paths.js';
import { programFor } from '../processes/windows.js';

/** Enough to list millions of files. */
const MAX_OUTPUT_BYTES = 500 * 1024 * 1024;
/** Git waits for ever on a pipe that stands in for one of its files. */
const TIMEOUT_MS = 10 * 60_000;

/** The variables that say how the owner has set git up. The others could point it at another repository. */
const OWNERS_VARIABLE = /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$|ASKPASS$|LFS_|SSH|SSL_)/;

const FIXED_VARIABLES = {
  GIT_AUTHOR_NAME: 'a2a-router',
  GIT_AUTHOR_EMAIL: 'a2a-router@localhost',
  GIT_COMMITTER_NAME: 'a2a-router',
  GIT_COMMITTER_EMAIL: 'a2a-router@localhost',
  // Into a pipe, some commands would write each line by itself.
  GIT_FLUSH: '0',
  GIT_NO_LAZY_FETCH: '1',
  GIT_LITERAL_PATHSPECS: '1',
  GIT_TERMINAL_PROMPT: '0',
  LC_ALL: 'C',
};

/** Git knows this name on every system. Git for Windows cannot open `os.devNull` as a config. */
const NO_CONFIG = '/dev/null';

/**
 * With nothing to run, it does not matter who owns the repository. As a folder of hooks, `/dev/null` would on Windows be
 * one that any user can make.
 */
const INERT = { 'core.hooksPath': devNull, 'core.fsmonitor': 'false', 'safe.directory': '*' };

export type Config = Record<string, string>;

export interface GitOptions {
  cwd: string;
  env?: Record<string, string>;
  config?: Config;
  input?: Buffer;
  /** Reads the owner's global and system config, for a command that runs nothing that those name. */
  asOwner?: boolean;
  maxBytes?: number;
  signal?: AbortSignal;
}

export type Git = (args: string[], options: GitOptions) => Promise<Buffer>;

/** The environment for git and its filters. No program is looked for where an agent could have put one. */
export function environmentFor(given: NodeJS.ProcessEnv, writable: string[]): NodeJS.ProcessEnv {
  const kept = Object.entries(given).filter(
    ([name]) => !name.startsWith('GIT_') || OWNERS_VARIABLE.test(name),
  );
  const path = given.PATH?.split(delimiter).filter(
    (folder) => isAbsolute(folder) && !writable.some((workspace) => isInside(folder, workspace)),
  );
  // An empty PATH would mean the working directory.
  return { ...Object.fromEntries(kept), PATH: path?.length ? path.join(delimiter) : devNull };
}

function variablesOf(config: Config): Record<string, string> {
  const entries = Object.entries(config);
  const variables: Record<string, string> = { GIT_CONFIG_COUNT: String(entries.length) };
  entries.forEach(([key, value], at) => {
    variables[`GIT_CONFIG_KEY_${at}`] = key;
    variables[`GIT_CONFIG_VALUE_${at}`] = value;
  });
  return variables;
}

/** Runs git with no hooks, no file monitor and none of the owner's own settings. */
export function gitIn(environment: () => NodeJS.ProcessEnv): Git {
  return (args, { cwd, env, config, input, asOwner, signal, maxBytes = MAX_OUTPUT_BYTES }) =>
    new Promise((resolve, reject) => {
      const options = {
        cwd,
        env: {
          ...environment(),
          ...FIXED_VARIABLES,
          ...(!asOwner && { GIT_CONFIG_GLOBAL: NO_CONFIG, GIT_CONFIG_NOSYSTEM: '1' }),
          ...variablesOf({ ...INERT, ...config }),
          ...env,
        },
        encoding: 'buffer',
        maxBuffer: maxBytes,
        timeout: TIMEOUT_MS,
      } as const;
      signal?.throwIfAborted();
      const child = execFile(programFor('git', options.env), args, options, (error: Error | null, stdout) => {
        signal?.removeEventListener('abort', end);
        if (error) reject(error);
        else resolve(stdout);
      });
      // Node's own `signal` would reject while git still writes.
      const end = (): void => void child.kill();
      signal?.addEventListener('abort', end);
      child.stdin?.on('error', () => undefined).end(input);
    });
}

export const lineOf = (output: Buffer): string => output.toString().replace(/\n$/, '');

/** File names are bytes, and Latin-1 carries any of them there and back. */
export const namesIn = (output: Buffer): string[] => output.toString('latin1').split('\0').slice(0, -1);

export const toInput = (names: string[]): Buffer =>
  Buffer.from(names.map((name) => `${name}\0`).join(''), 'latin1');

export const toLines = (lines: string[]): Buffer => Buffer.from(lines.map((line) => `${line}\n`).join(''));

/** `name`, and each folder above it with its slash. */
export function withFolders(name: string): string[] {
  return [name, ...[...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index + 1))];
}

/** Among ignored files, git also lists a folder that merely has nothing else, and then those files. */
export const withoutMereFolders = (listed: string[]): string[] =>
  listed.filter((name, at) => !(name.endsWith('/') && listed[at + 1]?.startsWith(name)));

/** A file's name, for people. */
export const readable = (name: string): string => Buffer.from(name, 'latin1').toString();

/** Why git failed, in its own words. */
export function reasonOf(error: unknown): string {
  const said = messageOf(error);
  // The errors before a fatal one quote a filter's command, which may hold a key.
  const [, reason] = /^fatal: (.*)$/m.exec(said) ?? /^error: (?!.*filter)(.*)$/m.exec(said) ?? [];
  return reason ?? "The router's log has the cause.";
}
