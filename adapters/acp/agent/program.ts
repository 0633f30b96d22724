import { stripVTControlCharacters } from 'node:util';
import { hasCode, type Host, isRecord } from '../../../core/index.js';
import { AgentProcess, type Confinement, secretVariables } from '../../kits/agent/index.js';
import { acpErrors } from '../errors.js';
import type { Settings } from '../options.js';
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

/** What to change in the router's environment for the agent. A variable that is `undefined` is removed. */
function variablesFor({ env, preset, sandbox, workspace }: Settings, host: Host): NodeJS.ProcessEnv {
  const inherited = host.childEnvironment(env);
  const { ownSecrets } = preset ?? {};
  const withheld =
    ownSecrets && sandbox !== 'danger-full-access'
      ? secretVariables(inherited).filter((name) => !ownSecrets.test(name))
      : [];
  return {
    ...Object.fromEntries(withheld.map((name) => [name, undefined])),
    ...preset?.env?.(sandbox, inherited, workspace),
    ...env,
    ...withoutGoals(inherited),
  };
}

/** The environment that the agent starts with. */
export function environmentOf(settings: Settings, host: Host): NodeJS.ProcessEnv {
  return { ...host.childEnvironment(), ...variablesFor(settings, host) };
}

function confinementOf(settings: Settings, host: Host): Confinement | undefined {
  const { sandbox, workspace, home = [], allowRead, preset, reach } = settings;
  if (sandbox === 'danger-full-access') return undefined;
  const { writable = [], ...known } = preset?.home(environmentOf(settings, host)) ?? {};
  return {
    workspace,
    sandbox,
    network: true,
    home: { ...known, writable: [...writable, ...home] },
    allowRead,
    reach,
    protectedNames: preset?.workspaceSettings,
  };
}

export async function startProgram(
  settings: Settings,
  host: Host,
  signal: AbortSignal,
): Promise<AgentProcess> {
  const { command, args, workspace: cwd, preset } = settings;
  preset?.prepare?.(environmentOf(settings, host));
  const [env, confinement] = [variablesFor(settings, host), confinementOf(settings, host)];
  try {
    return await AgentProcess.start(host, { command, args, cwd, env, confinement, signal });
  } catch (error) {
    throw hasCode(error, 'PROGRAM_NOT_FOUND') && error instanceof Error
      ? acpErrors.notFound(error.cause, preset)
      : error;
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
