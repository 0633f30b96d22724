import { hasCode, type Host } from '../../../core/index.js';
import { AgentProcess, type Launch, processes } from '../../kits/agent/index.js';
import { codexErrors } from '../errors.js';
import type { Settings } from '../options.js';

/** With commands and MCP servers running, Codex takes about two seconds to leave. */
export const EXIT_MS = 5000;

/** The way to a running Codex: a child process, or the socket of a detached one. */
export type Channel = Pick<AgentProcess, 'tag' | 'ending' | 'gone' | 'stderr' | 'lines' | 'writeLine'> & {
  stop(): Promise<unknown>;
  /** The router is stopping, and this Codex outlives it. */
  leave?(): Promise<void>;
};

export function launchOf({ bin, env, workspace }: Settings, args: string[]): Launch {
  const overrides = (tag: string): string[] =>
    [
      // The user's policy may keep commands from inheriting the tag.
      `shell_environment_policy.set.${processes.TAG_VARIABLE}="${tag}"`,
      // Codex pursues a goal in turns of its own, after the task has ended.
      'features.goals=false',
    ].flatMap((override) => ['-c', override]);
  return {
    command: bin,
    args: (tag) => args.toSpliced(1, 0, ...overrides(tag)),
    cwd: workspace,
    env,
    terminateMs: EXIT_MS,
    killMs: EXIT_MS,
  };
}

export function notFound(error: unknown): never {
  throw hasCode(error, 'PROGRAM_NOT_FOUND') && error instanceof Error
    ? codexErrors.notFound(error.cause)
    : error;
}

export function startCodex(host: Host, launch: Launch): Promise<AgentProcess> {
  return AgentProcess.start(host, launch).catch(notFound);
}
