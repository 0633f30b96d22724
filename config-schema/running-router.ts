import { join } from 'node:path';
import { noteFor } from '../adapters/kits/agent/registry.js';
import { ControlClient, type Finding, hasCode } from '../core/index.js';
import { fingerprintOf } from './relay-settings.js';
import { FIX_FOR_UNAVAILABLE, UNAVAILABLE } from './unavailable-agents.js';

/** A router compares settings before it looks for a service, so asking for none compares them and attaches nothing. */
function refuses(client: ControlClient, settings: unknown): Promise<boolean> {
  return client.attach('', settings).then(
    (attachment) => (attachment.close(), false),
    (error: unknown) => hasCode(error, 'SETTINGS_DIFFER'),
  );
}

async function checkRouterOn(stateDir: string, hash: string, file: string | undefined): Promise<Finding[]> {
  const client = new ControlClient(stateDir);
  // The check of the state folder tells why it cannot be reached.
  const info = await client.info().catch(() => undefined);
  if (!info) return [];
  const router = `The router on ${stateDir} (process ${info.pid})`;
  // This shell's variables are no part of a file, and need not be those of whoever started the router.
  if (await refuses(client, file === undefined ? fingerprintOf(hash) : { hash, variables: {} })) {
    const what = file === undefined ? 'with other variables' : 'an older config';
    const flag = file === undefined ? '' : ` --config ${JSON.stringify(file)}`;
    const stop = `a2a-router stop${flag}`;
    const reload = file === undefined ? 'Run' : `Run \`a2a-router reload${flag}\`, or for another version`;
    const message = `${router} runs ${what} or another version. While it is in use, a new MCP client gets no tools. ${reload} \`${stop}\`; if you started it yourself, start it again.`;
    return [{ id: 'router_settings', ok: false, code: 'SETTINGS_DIFFER', message }];
  }
  const agents = info.facts[UNAVAILABLE];
  if (agents === undefined) return [];
  const message = `${router} could not start ${agents}; ${join(stateDir, 'router.log')} has the cause. ${FIX_FOR_UNAVAILABLE}`;
  return [{ id: 'router_agents', ok: false, code: 'AGENT_UNAVAILABLE', message }];
}

/** What is wrong with the router that runs for a config, also if the config has since been given another state folder. */
export async function checkRunningRouter(
  stateDir: string,
  hash: string,
  file: string | undefined,
): Promise<Finding[]> {
  const noted = file === undefined ? undefined : noteFor('configs', file)?.stateDir;
  const folders = [...new Set([stateDir, noted ?? stateDir])];
  return (await Promise.all(folders.map((folder) => checkRouterOn(folder, hash, file)))).flat();
}
