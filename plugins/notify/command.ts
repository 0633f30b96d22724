import { delimiter, isAbsolute } from 'node:path';
import which from 'which';
import {
  AgentProcess,
  type Launch,
  secretVariables,
  writableFolderOfCode,
} from '../../adapters/kits/agent/index.js';
import { ConfigError, type Host, messageOf, type Router } from '../../core/index.js';
import type { Receiver } from './receiver.js';

/** What parts the paths in an argument, be that a flag's value or a line for a shell. */
const BETWEEN_PATHS = /[\s'"`=;&|<>()]+/;

const refusal = (message: string): ConfigError => new ConfigError([{ path: 'command', message }]);

function writableWorkspaces(router: Router, host: Host): string[] {
  return router.agents
    .map((agent) => router.describe(agent))
    .flatMap(({ workspace, sandbox }) => (workspace && sandbox !== 'read-only' ? workspace : []))
    .map((workspace) => host.resolvePath(workspace));
}

/** How the command is run. Throws if it cannot be, or if it would run an agent's code outside the sandbox. */
export function launchOf([name = '', ...args]: string[], router: Router, host: Host): Launch {
  const workspaces = writableWorkspaces(router, host);
  const writableOver = (path: string): string | undefined => writableFolderOfCode(path, workspaces);
  const inherited = host.childEnvironment();
  // A script finds its interpreter and its own commands there.
  const PATH = (inherited.PATH ?? '')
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
    .map((word) => host.resolvePath(word));
  for (const path of [command, cwd, ...named]) {
    const folder = writableOver(path);
    if (folder)
      throw refusal(
        `would run outside the sandbox with ${path}, and an agent may write ${folder}. Keep the command and its files elsewhere, such as in ~/.config/a2a-router/.`,
      );
  }
  const withheld = secretVariables(inherited).map((variable) => [variable, undefined] as const);
  return { command, args, cwd, env: { ...Object.fromEntries(withheld), PATH } };
}

/** `launch` is called for each try, since an agent may have been given another folder meanwhile. */
export function commandReceiver(host: Host, launch: () => Launch, timeoutSeconds: number): Receiver {
  async function run(input: string, signal: AbortSignal): Promise<void> {
    const child = await AgentProcess.start(host, { ...launch(), signal });
    const late = new AbortController();
    const timer = setTimeout(() => (late.abort(), void child.interrupt()), timeoutSeconds * 1000);
    // What it prints may hold its secrets.
    child.stdout.resume();
    child.stdin.end(input);
    const end = await child.gone.finally(() => clearTimeout(timer));
    if (late.signal.aborted) throw new Error(`It was ended after ${timeoutSeconds} seconds.`);
    signal.throwIfAborted();
    if (child.exitCode !== 0) throw new Error(`It ended with ${end}.`);
  }
  return {
    send: (notification, signal) =>
      run(`${JSON.stringify(notification)}\n`, signal).catch((error: unknown) => {
        // As a `RouterError` it would not be tried again.
        throw new Error(`The command did not take it. ${messageOf(error)}`);
      }),
  };
}
