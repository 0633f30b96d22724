import type { ChildProcess, StdioOptions } from 'node:child_process';
import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { PassThrough, pipeline, type Readable, type Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import spawn from 'cross-spawn';
import { linesOf } from '../../../../core/control/lines.js';
import { errors, hasCode, type Host, RouterError } from '../../../../core/index.js';
import type { Confinement } from '../sandbox/confinement.js';
import { ProcessSandbox, removeLeftTempFolders } from '../sandbox/process-sandbox.js';
import { noSandbox, reportOf, SHELL } from '../sandbox/sandbox-command.js';
import { isFolder } from '../turn.js';
import { endProcesses, endTagged, kill, TAG_VARIABLE, taggedProcesses } from './leftovers.js';
import { removeLeftMountPoints } from './mount-points.js';
import { killTree, programFor } from './windows.js';

const STDERR_KEPT = 2000;
const DETACHED = 'detached/';

/** Tells this process's agents from those of routers that had the state folder before. */
const RUN = randomUUID();

const hasGroups = (): boolean => process.platform !== 'win32';
const ownerOf = ({ stateDir }: Host): string => `${hash('sha256', stateDir).slice(0, 16)}/`;
const newTag = (host: Host): string => `${ownerOf(host)}${RUN}/${randomUUID()}`;

/** How long an agent has to leave once its stdin is closed. */
export interface StopTimes {
  /** Then it gets SIGTERM. @default 1500 */
  terminateMs?: number;
  /** Then it gets SIGKILL. @default 3000 */
  killMs?: number;
}

export interface Launch extends StopTimes {
  /** A name on PATH, or a path. No shell reads it. */
  command: string;
  /** A function is given the tag, for an agent that has to be told to pass that on to its commands. */
  args?: string[] | ((tag: string) => string[]);
  cwd: string;
  /** Added to the router's environment, from which its secrets are removed. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** Runs it in a sandbox, with all that it starts. */
  confinement?: Confinement;
  /** Interrupts the agent. Give it `turn.signal`. */
  signal?: AbortSignal;
}

const argumentsOf = ({ args = [] }: Launch, tag: string): string[] =>
  typeof args === 'function' ? args(tag) : args;

function notFound(cause: unknown): RouterError {
  const message =
    "The agent's program cannot be run. Check that it is installed, and that its workspace exists.";
  return new RouterError('PROGRAM_NOT_FOUND', message, { outcome: 'not-started', cause });
}

async function spawnTagged(
  host: Host,
  launch: Launch,
  tag: string,
  stdio: StdioOptions,
): Promise<{ child: ChildProcess; pid: number }> {
  const { command, cwd, env, signal } = launch;
  if (signal?.aborted) throw errors.stoppedBeforeStart();
  try {
    const variables = { ...host.childEnvironment(env), [TAG_VARIABLE]: tag };
    // In a group of its own, a terminal's Ctrl-C reaches the router alone, which then stops the agent in order.
    const child = spawn(programFor(command, variables), argumentsOf(launch, tag), {
      cwd,
      env: variables,
      detached: hasGroups(),
      stdio,
    });
    await once(child, 'spawn');
    return { child, pid: child.pid ?? NaN };
  } catch (cause) {
    throw notFound(cause);
  }
}

/** Starts an agent that outlives the router. Whoever starts it has to note its tag, and to end it. */
export async function spawnDetached(
  host: Host,
  launch: Omit<Launch, 'confinement'>,
): Promise<{ child: ChildProcess; pid: number; tag: string }> {
  const tag = DETACHED + newTag(host);
  const spawned = await spawnTagged(host, launch, tag, 'ignore');
  spawned.child.unref();
  return { ...spawned, tag };
}

/**
 * Ends the agents of a router that was killed, so that none works on unseen. Only on Linux can it find them. Call it in the backend's `start`.
 * Detached agents are spared; or, if `wanted` is given, those with these tags.
 */
export async function endOrphans(host: Host, wanted?: string[]): Promise<void> {
  const owner = ownerOf(host);
  const isSpared = (tag: string): boolean => wanted?.includes(tag) ?? tag.startsWith(DETACHED);
  await endProcesses(0, ({ tag }) => tag.includes(owner) && !tag.includes(RUN) && !isSpared(tag));
  await Promise.all([removeLeftMountPoints(host), removeLeftTempFolders(host)]);
}

/**
 * An agent as a child process, which takes all that it started with it when it goes.
 *
 * @example
 * const agent = await AgentProcess.start(host, { command: 'my-agent', cwd: workspace, signal: turn.signal });
 * try {
 *   for await (const line of agent.lines()) yield* progress(line);
 * } finally {
 *   await agent.stop();
 * }
 */
export class AgentProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves once the process and the leftovers that can be found are gone, with how it ended: a signal's name, or `exit status 0`. */
  readonly gone: Promise<string>;
  private lastErrors = '';
  private sawAllGo = false;

  private constructor(
    private readonly child: ChildProcess,
    readonly pid: number,
    /** Marks it and all that it starts. Save it with the task, for `endLeftovers`. */
    readonly tag: string,
    private readonly launch: Launch,
    private readonly sandbox?: ProcessSandbox,
  ) {
    const { stdin, stdout, stderr } = child;
    if (!stdin || !stdout || !stderr) throw new TypeError('The process has no pipes.');
    this.stdin = stdin.on('error', () => undefined);
    // Node drops the output of a child that exits before anything reads it.
    this.stdout = pipeline(stdout, new PassThrough(), () => undefined);
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastErrors = (this.lastErrors + text).slice(-STDERR_KEPT);
    });
    const { signal } = launch;
    const interrupt = (): void => void this.interrupt();
    this.gone = new Promise<string>((resolve) => {
      child.once('exit', (code, name) => resolve(name ?? `exit status ${String(code)}`));
    }).then(async (how) => {
      signal?.removeEventListener('abort', interrupt);
      this.sawAllGo = await endTagged(tag);
      this.kill('SIGKILL');
      await sandbox?.close();
      return how;
    });
    if (signal?.aborted) interrupt();
    else signal?.addEventListener('abort', interrupt);
  }

  /** Throws, as not started, `PROGRAM_NOT_FOUND` if the command cannot be run and `NO_SANDBOX` if it cannot be confined. */
  static async start(host: Host, launch: Launch): Promise<AgentProcess> {
    const tag = newTag(host);
    const { confinement } = launch;
    if (confinement) {
      const start = (): Promise<AgentProcess> => this.startConfined(host, launch, confinement, tag);
      // A sandbox fails over a file that vanishes while it is made, such as the journal of a database.
      return start().catch((error: unknown) => {
        if (!hasCode(error, 'NO_SANDBOX')) throw error;
        return start();
      });
    }
    const { child, pid } = await spawnTagged(host, launch, tag, 'pipe');
    return new AgentProcess(child, pid, tag, launch);
  }

  private static async startConfined(
    host: Host,
    launch: Launch,
    confinement: Confinement,
    tag: string,
  ): Promise<AgentProcess> {
    if (!isFolder(confinement.workspace)) throw notFound(`${confinement.workspace} is not a folder.`);
    const sandbox = new ProcessSandbox(host, confinement, host.childEnvironment(launch.env));
    try {
      const wrapped = await sandbox.wrap([launch.command, ...argumentsOf(launch, tag)]);
      const shell = { ...launch, command: SHELL, args: ['-c', `exec ${wrapped.line}`] };
      const { child, pid } = await spawnTagged(host, shell, tag, ['pipe', 'pipe', 'pipe', 'pipe', 'pipe']);
      const agent = new AgentProcess(child, pid, tag, launch, sandbox);
      const report = await reportOf(child, wrapped);
      if (report === 'started') return agent;
      await agent.stop();
      if (launch.signal?.aborted) throw errors.stoppedBeforeStart();
      throw report === 'not-found' ? notFound(`${launch.command}: not found`) : noSandbox(agent.stderr);
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** A file that its sandbox should guard has appeared, been replaced or lost its guard. Start another before the next turn. */
  get isSandboxOutdated(): boolean {
    return this.sandbox?.isOutdated ?? false;
  }

  /** It is `gone`, and none of what it started was found running. Only Linux lets the router look. */
  get isAllGone(): boolean {
    return this.sawAllGo;
  }

  /** It has exited, or its stdin has been closed. */
  get ending(): boolean {
    return !this.stdin.writable;
  }

  /** Set once it has exited, unless a signal ended it. */
  get exitCode(): number | undefined {
    return this.child.exitCode ?? undefined;
  }

  /** The last 2,000 characters of its stderr. They may quote a prompt, so keep them out of logs once it has had one. */
  get stderr(): string {
    return stripVTControlCharacters(this.lastErrors);
  }

  /** Its stdout, line by line. */
  lines(): AsyncIterable<string> {
    return linesOf(this.stdout);
  }

  writeLine(line: string): void {
    this.stdin.write(`${line}\n`);
  }

  /** Closes its stdin, at which most agents save their work and leave. The rest get signals. Resolves as `gone` does. */
  async stop(times: StopTimes = {}): Promise<string> {
    const { terminateMs = 1500, killMs = 3000 } = { ...this.launch, ...times };
    const timers = [
      setTimeout(() => void this.terminate(), terminateMs),
      setTimeout(() => this.kill('SIGKILL'), killMs),
    ];
    this.stdin.end();
    return this.gone.finally(() => timers.forEach(clearTimeout));
  }

  /** Stops it without waiting for it to leave by itself. */
  interrupt(): Promise<string> {
    return this.stop({ terminateMs: 0 });
  }

  /** Bubblewrap passes on no signal: it would leave, and the kernel would kill the agent before that had saved its work. */
  private async terminate(): Promise<void> {
    const tagged = this.sandbox ? await taggedProcesses(0) : [];
    const inside = tagged.filter(({ tag, name }) => tag === this.tag && name !== 'bwrap');
    if (inside.length === 0) this.kill('SIGTERM');
    for (const { pid } of inside) kill(pid, 'SIGTERM');
  }

  /** `npx` and many agents' commands are wrappers, and ending one alone leaves the real program running. */
  private kill(signal: NodeJS.Signals): void {
    if (hasGroups()) kill(-this.pid, signal);
    else killTree(this.child);
  }
}
