import type { ChildProcess, ChildProcessWithoutNullStreams } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import spawn from 'cross-spawn';
import type { Host } from '../../../core/index.js';
import { linesOf } from '../../kits/agent/index.js';
import { codexErrors } from './errors.js';
import { endLeftovers, kill, TAG_VARIABLE } from './leftovers.js';
import { removeLeftMountPoints } from './mount-points.js';

/** With commands and MCP servers running, Codex takes about two seconds to leave. */
const EXIT_MS = 5000;
const STDERR_KEPT = 2000;
const HAS_GROUPS = process.platform !== 'win32';

/** Tells this process's Codex from those of routers that had the state folder before. */
const RUN = randomUUID();

const ownerOf = ({ stateDir }: Host): string =>
  `${createHash('sha256').update(stateDir).digest('hex').slice(0, 16)}/`;

/** Ends whatever the Codex of a router that was killed has left running, but for the `spared` tags. */
export async function endLeftoversOfEarlierRuns(host: Host, spared: string[]): Promise<void> {
  const owner = ownerOf(host);
  await endLeftovers((tag) => tag.startsWith(owner) && !tag.startsWith(owner + RUN) && !spared.includes(tag));
  await removeLeftMountPoints(host);
}

export interface Launch {
  bin: string;
  args: string[];
  cwd: string;
  env: Record<string, string> | undefined;
}

/** The line to a running Codex. */
export interface Channel {
  readonly tag: string;
  /** It has exited, or has been asked to. */
  readonly ending: boolean;
  /** Resolves once the process and its leftovers are gone, with how it ended. */
  readonly gone: Promise<string>;
  /** The end of what it wrote to stderr. That may quote a prompt, so it is for a failed start only. */
  readonly lastWords: string;
  lines(): AsyncIterable<string>;
  write(line: string): void;
  stop(): Promise<void>;
  /** The router is stopping. A Codex that can outlive it does. */
  leave(): Promise<void>;
}

export async function spawnCodex(
  { bin, args, cwd, env }: Launch,
  host: Host,
  stdio: 'pipe' | 'ignore',
): Promise<{ child: ChildProcess; tag: string }> {
  const tag = `${ownerOf(host)}${RUN}/${randomUUID()}`;
  const overrides = [
    // The user's policy may keep commands from inheriting the tag.
    `shell_environment_policy.set.${TAG_VARIABLE}="${tag}"`,
    // Codex pursues a goal in turns of its own, after the task has ended.
    'features.goals=false',
  ].flatMap((override) => ['-c', override]);
  // In a group of its own, a terminal's Ctrl-C reaches the router alone, which then stops Codex in order.
  const child = spawn(bin, args.toSpliced(1, 0, ...overrides), {
    cwd,
    env: { ...host.childEnvironment(env), [TAG_VARIABLE]: tag },
    detached: HAS_GROUPS,
    stdio,
  });
  try {
    await once(child, 'spawn');
  } catch (error) {
    throw codexErrors.notFound(error);
  }
  return { child, tag };
}

/** A child process of Codex, which takes all that it started with it when it goes. */
export class CodexProcess implements Channel {
  readonly gone: Promise<string>;
  lastWords = '';

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    readonly tag: string,
  ) {
    child.stdin.on('error', () => undefined);
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastWords = stripVTControlCharacters(this.lastWords + text).slice(-STDERR_KEPT);
    });
    this.gone = new Promise<string>((resolve) => {
      child.once('exit', (code, signal) => resolve(signal ?? `exit status ${String(code)}`));
    }).then(async (how) => {
      await endLeftovers((found) => found === tag);
      this.signal('SIGKILL');
      return how;
    });
  }

  static async start(launch: Launch, host: Host): Promise<CodexProcess> {
    const { child, tag } = await spawnCodex(launch, host, 'pipe');
    return new CodexProcess(child as ChildProcessWithoutNullStreams, tag);
  }

  get ending(): boolean {
    return !this.child.stdin.writable;
  }

  lines(): AsyncIterable<string> {
    return linesOf(this.child.stdout);
  }

  write(line: string): void {
    this.child.stdin.write(`${line}\n`);
  }

  /** `codex exec` reads its prompt up to the end of stdin. */
  endInput(text: string): void {
    this.child.stdin.end(text);
  }

  /** An app-server saves its threads and leaves when its stdin closes. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.signal('SIGKILL'), EXIT_MS);
    this.child.stdin.end();
    await this.gone;
    clearTimeout(timer);
  }

  leave(): Promise<void> {
    return this.stop();
  }

  /** npm's `codex` is a wrapper, and killing that alone leaves the real binary running. */
  signal(signal: NodeJS.Signals): void {
    const { pid } = this.child;
    if (pid !== undefined && HAS_GROUPS) kill(-pid, signal);
    else this.child.kill();
  }
}
