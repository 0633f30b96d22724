import { stripVTControlCharacters } from 'node:util';
import { hasCode, type Host, isRecord } from '../../../core/index.js';
import { AgentProcess, endLeftovers } from '../../kits/agent/index.js';
import { acpErrors } from '../errors.js';
import type { Settings } from '../options.js';
import type { SavedTask } from '../saved.js';
import { withoutTerminalCodes } from './terminal-codes.js';

const KEPT_CHARACTERS = 2000;

/** Codex pursues a goal in turns of its own, after the task has ended. codex-acp takes its settings from CODEX_CONFIG. */
function withoutGoals({ CODEX_CONFIG = '{}' }: NodeJS.ProcessEnv): Record<string, string> {
  let given: unknown;
  try {
    given = JSON.parse(CODEX_CONFIG);
  } catch {
    // It is meant for another program, or codex-acp will name the fault.
  }
  if (!isRecord(given)) return {};
  const features = { ...(isRecord(given.features) && given.features), goals: false };
  return { CODEX_CONFIG: JSON.stringify({ ...given, features }) };
}

export async function startProgram(
  { command, args, workspace, env }: Settings,
  host: Host,
  signal: AbortSignal,
): Promise<AgentProcess> {
  const variables = { ...env, ...withoutGoals(host.childEnvironment(env)) };
  try {
    return await AgentProcess.start(host, { command, args, cwd: workspace, env: variables, signal });
  } catch (error) {
    throw hasCode(error, 'PROGRAM_NOT_FOUND') && error instanceof Error
      ? acpErrors.notFound(error.cause)
      : error;
  }
}

/** Ends what is left of an agent that no router talks to. Resolves with whether it is known to be gone. */
export async function endAgent({ tag, pid }: SavedTask['process']): Promise<boolean> {
  await endLeftovers(tag);
  if (process.platform === 'linux') return true;
  // Without the tag, a process of this id may be anyone's, so it is only looked for.
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

/** The agent's stdout, which may hold more than the protocol. */
export class Output {
  private start = '';

  constructor(private readonly process: AgentProcess) {}

  /** What it printed at its start that is not the protocol. */
  get noise(): string {
    const lines = this.start.split('\n').filter((line) => !line.trimStart().startsWith('{'));
    return stripVTControlCharacters(lines.join('\n')).trim();
  }

  /** Its noise and the end of its stderr. Later these may quote a prompt, so they are for a failed start only. */
  get words(): string {
    return `${this.noise}\n${this.process.stderr}`.trim();
  }

  async *chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of withoutTerminalCodes(this.process.stdout)) {
      this.start += chunk.toString('utf8', 0, Math.max(0, KEPT_CHARACTERS - this.start.length));
      yield chunk;
    }
  }
}
