import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import spawn from 'cross-spawn';
import { type Host, isRecord } from '../../core/index.js';
import { endLeftovers, kill, removeLeftMountPoints, TAG_VARIABLE } from '../codex/app-server/index.js';
import { acpErrors } from './errors.js';
import type { SavedTask } from './saved.js';
import type { Settings } from './options.js';
import { withoutTerminalCodes } from './terminal-codes.js';

/** The protocol has no request to exit. Most agents leave when their stdin closes, and the rest get signals. */
const TERMINATE_MS = 1500;
const QUICK_TERMINATE_MS = 100;
const KILL_MS = 3000;
const KEPT_CHARACTERS = 2000;
const HAS_GROUPS = process.platform !== 'win32';

/** Tells this router's agents from those of routers that had the state folder before. */
const RUN = randomUUID();

const ownerOf = ({ stateDir }: Host): string =>
  `acp/${createHash('sha256').update(stateDir).digest('hex').slice(0, 16)}/`;

/** Ends the agents of a router that was killed, so that none works on unseen. */
export async function endAgentsOfEarlierRuns(host: Host): Promise<void> {
  const owner = ownerOf(host);
  await endLeftovers((tag) => tag.startsWith(owner) && !tag.startsWith(owner + RUN));
  await removeLeftMountPoints(host);
}

/** Codex pursues a goal in turns of its own, after the task has ended. codex-acp takes its settings from CODEX_CONFIG. */
function withoutGoals(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  let given: unknown;
  try {
    given = JSON.parse(env.CODEX_CONFIG ?? '{}');
  } catch {
    // It is meant for another program, or codex-acp will name the fault.
  }
  if (!isRecord(given)) return env;
  const features = { ...(isRecord(given.features) && given.features), goals: false };
  return { ...env, CODEX_CONFIG: JSON.stringify({ ...given, features }) };
}

/** Ends what is left of an agent that no router talks to. Resolves with whether it is known to be gone. */
export async function endAgent({ tag, pid }: SavedTask['process']): Promise<boolean> {
  await endLeftovers((found) => found === tag);
  if (process.platform === 'linux') return true;
  // Without the tag, a process of this id may be anyone's, so it is only looked for.
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

/** The agent as a child process, which takes all that it started with it when it goes. */
export class AgentProcess {
  /** Resolves once the process and its leftovers are gone, with how it ended. */
  readonly gone: Promise<string>;
  private firstOutput = '';
  private lastErrors = '';

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    readonly identity: SavedTask['process'],
  ) {
    child.stdin.on('error', () => undefined);
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastErrors = (this.lastErrors + text).slice(-KEPT_CHARACTERS);
    });
    this.gone = new Promise<string>((resolve) => {
      child.once('exit', (code, signal) => resolve(signal ?? `exit status ${String(code)}`));
    }).then(async (how) => {
      await endLeftovers((tag) => tag === identity.tag);
      this.signal('SIGKILL');
      return how;
    });
  }

  static async start({ command, args = [], workspace, env }: Settings, host: Host): Promise<AgentProcess> {
    const tag = `${ownerOf(host)}${RUN}/${randomUUID()}`;
    try {
      // In a group of its own, a terminal's Ctrl-C reaches the router alone, which then stops the agent in order.
      const child = spawn(command, args, {
        cwd: workspace,
        env: { ...withoutGoals(host.childEnvironment(env)), [TAG_VARIABLE]: tag },
        detached: HAS_GROUPS,
      }) as ChildProcessWithoutNullStreams & { pid: number };
      await once(child, 'spawn');
      return new AgentProcess(child, { tag, pid: child.pid });
    } catch (error) {
      throw acpErrors.notFound(error);
    }
  }

  /** It has exited, or has been asked to. */
  get ending(): boolean {
    return !this.child.stdin.writable;
  }

  /** What it printed at its start that is not the protocol. */
  get noise(): string {
    const lines = this.firstOutput.split('\n').filter((line) => !line.trimStart().startsWith('{'));
    return stripVTControlCharacters(lines.join('\n')).trim();
  }

  /** Its noise and the end of its stderr. Later these may quote a prompt, so they are for a failed start only. */
  get words(): string {
    return `${this.noise}\n${stripVTControlCharacters(this.lastErrors)}`.trim();
  }

  async *output(): AsyncGenerator<Uint8Array> {
    for await (const chunk of withoutTerminalCodes(this.child.stdout)) {
      this.firstOutput += chunk.toString('utf8', 0, Math.max(0, KEPT_CHARACTERS - this.firstOutput.length));
      yield chunk;
    }
  }

  write(bytes: Uint8Array): void {
    this.child.stdin.write(bytes);
  }

  /** `quickly` is for an agent that has had its chance to save its work. */
  async stop({ quickly = false } = {}): Promise<string> {
    const timers = [
      setTimeout(() => this.signal('SIGTERM'), quickly ? QUICK_TERMINATE_MS : TERMINATE_MS),
      setTimeout(() => this.signal('SIGKILL'), KILL_MS),
    ];
    this.child.stdin.end();
    return this.gone.finally(() => timers.forEach(clearTimeout));
  }

  /** `npx` and many agents' commands are wrappers, and ending one alone leaves the real program running. */
  private signal(signal: NodeJS.Signals): void {
    if (HAS_GROUPS) kill(-this.identity.pid, signal);
    else this.child.kill();
  }
}
