import { execFile } from 'node:child_process';
import { devNull } from 'node:os';

export const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;

export interface GitOptions {
  cwd: string;
  env?: Record<string, string>;
  input?: Buffer;
}

export type Git = (args: string[], options: GitOptions) => Promise<Buffer>;

/** Runs git with no hooks, no file monitor and none of the user's own settings. */
export function gitIn(environment: NodeJS.ProcessEnv): Git {
  const clean = Object.fromEntries(Object.entries(environment).filter(([name]) => !name.startsWith('GIT_')));
  const identity = { NAME: 'a2a-router', EMAIL: 'a2a-router@localhost' };
  const base = {
    ...clean,
    ...Object.fromEntries(
      ['AUTHOR', 'COMMITTER'].flatMap((role) =>
        Object.entries(identity).map(([key, value]) => [`GIT_${role}_${key}`, value] as const),
      ),
    ),
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_NO_LAZY_FETCH: '1',
    GIT_LITERAL_PATHSPECS: '1',
    LC_ALL: 'C',
  };
  // With nothing to run, it does not matter who owns the repository.
  const inert = ['-c', `core.hooksPath=${devNull}`, '-c', 'core.fsmonitor=false', '-c', 'safe.directory=*'];
  return (args, { cwd, env, input }) =>
    new Promise((resolve, reject) => {
      const options = {
        cwd,
        env: { ...base, ...env },
        encoding: 'buffer',
        maxBuffer: MAX_OUTPUT_BYTES,
      } as const;
      const child = execFile('git', [...inert, ...args], options, (error: Error | null, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
      child.stdin?.on('error', () => undefined).end(input);
    });
}

export const lineOf = (output: Buffer): string => output.toString().replace(/\n$/, '');
