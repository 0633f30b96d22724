import type { Finding } from '../../core/index.js';
import type { Agent, Installation } from './agent/agent.js';
import { assertOffered } from './agent/modes.js';
import { inputModesOf } from './content.js';
import { forOperator, notStarted } from './errors.js';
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

/** Only a session shows the agent's modes, and whether it wants a login. This one gets no prompt. */
async function sessionFinding(
  { connection, sessions }: Agent,
  { workspace, mode }: Settings,
): Promise<Finding> {
  const { id: sessionId, modes } = await sessions.create(workspace);
  await sessions.close(sessionId);
  // An agent may not have stored a session that is empty, and then refuses to delete it.
  if (connection.capabilities.sessionCapabilities?.delete)
    await connection.request('session/delete', { sessionId }).catch(() => undefined);

  if (mode !== undefined) assertOffered(modes, mode);
  const used = mode ?? modes.initial;
  const inMode = used === undefined ? '' : ` Turns run in mode "${used}", of: ${modes.offered.join(', ')}.`;
  const details = { mode: used, modes: modes.offered };
  return { id: 'acp-session', ok: true, message: `The agent opens a session.${inMode}`, details };
}

export async function findingsOf({ warm, settings }: Installation): Promise<Finding[]> {
  try {
    return await warm.use(async (agent) => [
      agentFinding(agent),
      await sessionFinding(agent, settings).catch((error: unknown) => failed('acp-session', error)),
    ]);
  } catch (error) {
    return [failed('acp-agent', error)];
  }
}
