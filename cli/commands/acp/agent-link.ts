import { noteFor } from '../../../adapters/kits/agent/registry.js';
import { defaultStateDirs } from '../../../config-schema/places.js';
import { relaySettings, type RelaySettings } from '../../../config-schema/relay-settings.js';
import { type Attachment, ControlClient, RouterError } from '../../../core/control/index.js';
import { linkToRouter, type Service } from '../relay/router-link.js';

/** A router gives its agents one of these, and what they start inherits it. */
const AGENTS_VARIABLES = ['A2A_ROUTER_PROCESS_TAG', 'A2A_ROUTER_BAGGAGE'];

/** An editor seldom has the environment of the shell in which the router was started. */
const SERVICE: Service = {
  name: 'acp',
  ifMissing: 'Its config turns acp-inbound off, or it is an older version that has to be restarted.',
  takesOtherSettings: true,
};

/** Whoever speaks through this command decides approvals as the owner. */
function assertNotAnAgent(): void {
  const variable = AGENTS_VARIABLES.find((name) => process.env[name]);
  if (variable)
    throw new RouterError(
      'FORBIDDEN',
      `An agent that a router serves may not use this command, since it could approve itself (${variable} is set). ` +
        'Delegate through `a2a-router mcp`.',
    );
}

/** A running router is also found if its config has been edited since, or if it serves Codex without one. */
async function settingsFor(agent: string | undefined, config: string | undefined): Promise<RelaySettings> {
  const settings = relaySettings(config);
  if (settings.file !== undefined)
    return { ...settings, stateDir: settings.stateDir ?? noteFor('configs', settings.file)?.stateDir };
  const { inbound } = defaultStateDirs();
  const info = await new ControlClient(inbound).info();
  return info && (agent === undefined || info.agents.includes(agent))
    ? { ...settings, stateDir: inbound }
    : settings;
}

/** Attaches to the router that serves this agent. */
export async function linkToAgent(
  agent: string | undefined,
  config: string | undefined,
): Promise<Attachment> {
  assertNotAnAgent();
  const settings = await settingsFor(agent, config);
  const link = await linkToRouter(SERVICE, settings);
  const { agents = [] } = (await link.client.info()) ?? {};
  if (agent !== undefined && agents.includes(agent)) return link;

  link.close();
  const cause = agent === undefined ? '--agent is missing.' : `There is no agent ${JSON.stringify(agent)}.`;
  const others =
    settings.file === undefined
      ? 'For any other, start its router, or name its config with --config.'
      : `They are those that the router on ${settings.file} was started with.`;
  throw new RouterError('AGENT_NOT_FOUND', `${cause} Use one of: ${agents.join(', ')}. ${others}`);
}
