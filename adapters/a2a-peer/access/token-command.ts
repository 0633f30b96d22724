import { AgentProcess, type Launch } from '../../kits/agent/index.js';
import type { Host } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { isToken, type TokenSource } from './token-cache.js';

/** Servers take no longer header. */
const MAX_BYTES = 64 * 1024;

/** Nothing that it prints is passed on, be it on stdout or on stderr: either may hold a secret. */
const failure = (what: string, retryable = false) =>
  peerErrors.noToken(`The tokenCommand ${what}. Run it yourself to see why.`, retryable);

/** `undefined` if it is too long. */
async function outputOf(child: AgentProcess): Promise<string | undefined> {
  let output = '';
  for await (const text of child.stdout.setEncoding('utf8')) {
    output += String(text);
    if (output.length > MAX_BYTES) return undefined;
  }
  return output;
}

/** `launch` throws if the command may not be run now. It is ended when `stopped` is aborted. */
export function commandSource(
  host: Host,
  launch: () => Launch,
  timeoutSeconds: number,
  stopped: AbortSignal,
): TokenSource {
  async function start(): Promise<AgentProcess> {
    try {
      return await AgentProcess.start(host, { ...launch(), signal: stopped });
    } catch (err) {
      // The reason names the owner's paths, which are not for callers.
      host.log.error({ err }, "a peer's tokenCommand cannot be run");
      throw peerErrors.noToken('The tokenCommand cannot be run. `a2a-router doctor` says why.');
    }
  }

  return async () => {
    const child = await start();
    const late = new AbortController();
    const timer = setTimeout(() => {
      late.abort();
      // A process that has left its group may still hold the pipe.
      child.stdout.destroy();
      void child.interrupt();
    }, timeoutSeconds * 1000);
    child.stdin.end();
    const output = await outputOf(child).catch(() => undefined);
    const end = await (output === undefined ? child.interrupt() : child.gone).finally(() =>
      clearTimeout(timer),
    );

    if (late.signal.aborted) throw failure(`was ended after ${timeoutSeconds} seconds`, true);
    if (output === undefined) throw failure('printed too much');
    if (child.exitCode !== 0) throw failure(`ended with ${end}`);
    const value = output.trim().replace(/^Bearer +/i, '');
    if (!isToken(value)) throw failure(value === '' ? 'printed nothing' : 'printed more than a token');
    return { value };
  };
}
