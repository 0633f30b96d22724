import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import spawn from 'cross-spawn';
import type { Host } from '../../core/index.js';
import { codexErrors } from './errors.js';
import { endLeftovers, kill, TAG_VARIABLE } from './leftovers.js';

/** With commands and MCP servers running, Codex takes about two seconds to leave. */
const EXIT_MS = 5000;
const STDERR_KEPT = 2000;
const HAS_GROUPS = process.platform !== 'win32';

/** Tells this process's Codex from those of routers that had the state folder before. */
const RUN = randomUUID();

const ownerOf = ({ stateDir }: Host): string =>
  `${createHash('sha256').update(stateDir).digest('hex').slice(0, 16)}/`;

/** Ends whatever the Codex of a router that was killed has left running. */
export function endLeftoversOfEarlierRuns(host: Host): Promise<void> {
  const owner = ownerOf(host);
  return endLeftovers((tag) => tag.startsWith(owner) && !tag.startsWith(owner + RUN));
}

export interface Launch {
  bin: string;
  args: string[];
  cwd: string;
  env: Record<string, string> | undefined;
}

/** A child process of Codex, which takes all that it started with it when it goes. */
export class CodexProcess {
  /** Resolves once the process and its leftovers are gone, with how it ended. */
  readonly gone: Promise<string>;
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** The end of what it wrote to stderr. That may quote a prompt, so it is for a failed start only. */
  lastWords = '';

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    readonly tag: string,
  ) {
    this.stdin = child.stdin.on('error', () => undefined);
    this.stdout = child.stdout;
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastWords = stripVTControlCharacters(this.lastWords + text).slice(-STDERR_KEPT);
    });
    this.gone = new Promise<string>((resolve) => {
      child.once('exit', (code, signal) => resolve(signal ?? `exit status ${String(code)}`));
    }).then(async (how) => {
      await endLeftovers((found) => found === tag);
      this.killGroup();
      return how;
    });
  }

  static async start({ bin, args, cwd, env }: Launch, host: Host): Promise<CodexProcess> {
    const tag = `${ownerOf(host)}${RUN}/${randomUUID()}`;
    // The user's policy may keep commands from inheriting the tag.
    const tagging = ['-c', `shell_environment_policy.set.${TAG_VARIABLE}="${tag}"`];
    // In a group of its own, a terminal's Ctrl-C reaches the router alone, which then stops Codex in order.
    const options = {
      cwd,
      env: { ...host.childEnvironment(env), [TAG_VARIABLE]: tag },
      detached: HAS_GROUPS,
    };
    const child = spawn(bin, [...args, ...tagging], options) as ChildProcessWithoutNullStreams;
    try {
      await once(child, 'spawn');
    } catch (error) {
      throw codexErrors.notFound(error);
    }
    return new CodexProcess(child, tag);
  }

  /** It has exited, or has been asked to. */
  get ending(): boolean {
    return !this.stdin.writable;
  }

  /** Codex saves its threads and leaves when its stdin closes. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.killGroup(), EXIT_MS);
    this.stdin.end();
    await this.gone;
    clearTimeout(timer);
  }

  /** npm's `codex` is a wrapper, and killing that alone leaves the real binary running. */
  private killGroup(): void {
    const { pid } = this.child;
    if (pid !== undefined && HAS_GROUPS) kill(-pid);
    else this.child.kill();
  }
}
