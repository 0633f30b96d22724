import { stripVTControlCharacters } from 'node:util';
import { AgentProcess, type Reach, secretVariables } from '../../adapters/kits/agent/index.js';
import type { Activities, Activity, Host } from '../../core/index.js';
import type { RepositorySettings } from './options.js';

const TAIL_CHARACTERS = 16_000;
const PROGRESS_MS = 15_000;
const LINE_CHARACTERS = 200;

/** Package managers and compilers fail without a cache that they can write, and the owner's is not one. */
const CACHES = 'export XDG_CACHE_HOME="$TMPDIR/cache" npm_config_cache="$TMPDIR/npm"';

export interface CommandPlan {
  /** The option that holds the command. */
  step: 'setup' | 'check';
  /** Its activity's id. @default step */
  id?: string;
  settings: RepositorySettings;
  /** The worktree, and the folder in it to run in. */
  top: string;
  cwd: string;
  reach?: Reach;
  signal?: AbortSignal;
  progress?(text: string, activity?: Activity): Promise<void>;
}

export interface CommandOutcome {
  command: string;
  passed: boolean;
  /** Missing if it was stopped at its time limit, or by a signal. */
  exitCode?: number;
  timedOut?: true;
  seconds: number;
  /** The end of its stdout and stderr. */
  output: string;
}

export function howItEnded({ exitCode, timedOut, seconds }: CommandOutcome): string {
  if (timedOut) return `was stopped after ${seconds} seconds`;
  return exitCode === undefined ? 'was killed' : `ended with exit status ${exitCode}`;
}

/** The command as the task's timeline shows it: running or, with its outcome, ended. */
export function activityOf(
  { step, id = step, settings }: CommandPlan,
  outcome?: CommandOutcome,
): Activities['command'] {
  const activity = { kind: 'command', id, purpose: step, command: settings[step] ?? '' } as const;
  if (!outcome) return { ...activity, state: 'running' };
  const { passed, exitCode, output } = outcome;
  return { ...activity, state: passed ? 'completed' : 'failed', exitCode, output };
}

function start(
  host: Host,
  { step, settings, top, cwd, reach }: CommandPlan,
  signal: AbortSignal,
): Promise<AgentProcess> {
  const { sandbox = 'workspace-write', allowRead } = settings;
  const network = settings[`${step}Network`] ?? false;
  const isConfined = sandbox === 'workspace-write';
  const withheld = secretVariables(host.childEnvironment()).map((name) => [name, undefined] as const);
  return AgentProcess.start(host, {
    command: '/bin/sh',
    args: ['-c', ['exec 2>&1', ...(isConfined ? [CACHES] : []), settings[step]].join('\n')],
    cwd,
    // Test runners wait for changes unless they are told that nobody watches.
    env: { CI: 'true', NO_COLOR: '1', ...Object.fromEntries(withheld) },
    confinement: isConfined ? { workspace: top, sandbox, network, allowRead, reach } : undefined,
    signal,
  });
}

/** Runs `setup` or `check` of the config. That is code which an agent may have written, so it runs in the sandbox. */
export async function runCommand(host: Host, plan: CommandPlan): Promise<CommandOutcome> {
  const { step, settings, signal } = plan;
  const command = settings[step] ?? '';
  await plan.progress?.(`Running the ${step}: ${command}`, activityOf(plan));
  const timeUp = new AbortController();
  const child = await start(host, plan, AbortSignal.any([timeUp.signal, ...(signal ? [signal] : [])]));
  child.stdin.end();

  const began = performance.now();
  const seconds = (): number => Math.round((performance.now() - began) / 100) / 10;
  let tail = '';
  const output = (): string => stripVTControlCharacters(tail).toWellFormed().trim();
  const limit = setTimeout(() => timeUp.abort(), settings[`${step}Seconds`] * 1000);
  const ticks = setInterval(() => {
    const line =
      output()
        .split(/[\r\n]/)
        .at(-1)
        ?.slice(0, LINE_CHARACTERS)
        .toWellFormed() ?? '';
    plan
      .progress?.(`The ${step} has run for ${Math.round(seconds())} seconds. ${line}`.trim())
      .catch(() => undefined);
  }, PROGRESS_MS);
  try {
    for await (const text of child.stdout.setEncoding('utf8'))
      tail = (tail + String(text)).slice(-TAIL_CHARACTERS);
    await child.gone;
  } finally {
    clearTimeout(limit);
    clearInterval(ticks);
  }
  signal?.throwIfAborted();
  const ending = timeUp.signal.aborted ? { timedOut: true as const } : { exitCode: child.exitCode };
  return { command, passed: ending.exitCode === 0, ...ending, seconds: seconds(), output: output() };
}
