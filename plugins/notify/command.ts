import {
  AgentProcess,
  type Launch,
  launchOutsideSandbox,
  secretVariables,
} from '../../adapters/kits/agent/index.js';
import { type Host, messageOf, type Router } from '../../core/index.js';
import type { Receiver } from './receiver.js';

/** How the command is run. Throws if it cannot be, or if it would run an agent's code outside the sandbox. */
export function launchOf(command: string[], router: Router, host: Host): Launch {
  const launch = launchOutsideSandbox('command', command, router, host);
  const withheld = secretVariables(host.childEnvironment()).map((variable) => [variable, undefined] as const);
  return { ...launch, env: { ...Object.fromEntries(withheld), ...launch.env } };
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
