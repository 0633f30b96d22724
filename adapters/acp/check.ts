import type { Finding } from '../../core/index.js';
import type { Agent } from './agent/agent.js';
import type { Installation } from './agent/agents.js';
import { inputModesOf } from './content.js';
import { acpErrors, forOperator, notStarted } from './errors.js';
import type { Settings } from './options.js';

export function failed(id: string, error: unknown): Finding {
  const { code, message } = forOperator(notStarted(error));
  return { id, ok: false, code, message };
}

function agentFinding({ connection, sessions }: Agent): Finding {
  const { agentInfo, protocolVersion } = connection.hello;
  const { noise } = connection.output;
  const { canResume } = sessions;
  const sentences = [
    `${agentInfo ? `${agentInfo.name} ${agentInfo.version}` : 'The agent'} speaks ACP ${String(protocolVersion)}.`,
    !canResume && 'It cannot resume a session, so a restart loses the history of every context.',
    noise && `It also prints this to stdout, which is ignored; have it log to stderr:\n${noise}`,
  ];
  const inputModes = inputModesOf(connection.capabilities.promptCapabilities);
  const details = { name: agentInfo?.name, version: agentInfo?.version, canResume, inputModes };
  return { id: 'acp-agent', ok: true, message: sentences.filter(Boolean).join(' '), details };
}

/** Claude Code opens a session without a login, and asks for one only at a prompt. */
async function isLoggedOut({ connection }: Agent): Promise<boolean> {
  if (!connection.capabilities.auth?.status) return false;
  return (await connection.request('auth/status', {})).state === 'unauthenticated';
}

async function sessionFinding(agent: Agent, { mode }: Settings): Promise<Finding> {
  const {
    mode: { offered, current },
    model,
  } = await agent.sessions.probe();
  if (await isLoggedOut(agent)) throw agent.connection.loggedOut('not-started');
  if (mode !== undefined && !offered.includes(mode)) throw acpErrors.unknownMode(mode, offered);
  const used = mode ?? current;
  const inMode = used === undefined ? '' : ` Turns run in mode "${used}", of: ${offered.join(', ')}.`;
  const onModel = model.current === undefined ? '' : ` Its model is ${model.current}.`;
  const details = { mode: used, modes: offered, model: model.current, models: model.offered };
  return { id: 'acp-session', ok: true, message: `The agent opens a session.${inMode}${onModel}`, details };
}

export async function findingsOf({ agents, settings }: Installation): Promise<Finding[]> {
  try {
    return await agents.use(async (agent) => [
      agentFinding(agent),
      await sessionFinding(agent, settings).catch((error: unknown) => failed('acp-session', error)),
    ]);
  } catch (error) {
    return [failed('acp-agent', error)];
  }
}
