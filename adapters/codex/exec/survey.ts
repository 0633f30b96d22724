import { type Host, RouterError } from '../../../core/index.js';
import { assertOutOfReach, type Sandbox } from '../../kits/agent/index.js';
import { Client } from '../client/client.js';
import { launchOf, startCodex } from '../client/codex-process.js';
import { profileOf } from '../client/profile.js';
import type { Settings } from '../options.js';
import { type BaseSandbox, Confinement, PROFILE_NAME, type TurnScope } from '../sandbox/permissions.js';
import { windowsSandboxIn } from '../sandbox/windows.js';

const LIST_MS = 20_000;
const TYPES = {
  'read-only': 'readOnly',
  'workspace-write': 'workspaceWrite',
  'danger-full-access': 'dangerFullAccess',
} as const;

/** What `codex exec` has to be told on every turn, since a resumed thread keeps none of it. */
export interface Survey {
  sandbox: Sandbox;
  /** Codex has said that this is the user's setting. */
  confirmed: boolean;
  /** The user's model, if Codex has told it. */
  model?: string;
  /** The settings that confine a turn whose files are on disk. Full access has none. */
  configFor(turn: TurnScope): Promise<Record<string, unknown> | undefined>;
  /** The MCP servers that are relays to a router. */
  relays: string[];
}

/** Only the app-server tells the user's sandbox. This backend is for when that does not work, and then reads only. */
async function sandboxOf(
  settings: Settings,
  host: Host,
): Promise<Pick<Survey, 'sandbox' | 'confirmed' | 'model'> & { base: BaseSandbox }> {
  let client: Client | undefined;
  try {
    client = await Client.probe(settings, host);
    const { sandbox, base, model } = await profileOf(client.connection, host, settings);
    return { sandbox, base, model, confirmed: true };
  } catch (error) {
    if (error instanceof RouterError && error.code !== 'CODEX_DID_NOT_START' && error.outcome !== 'unknown')
      throw error;
    const { sandbox = 'read-only', workspace } = settings;
    if (sandbox !== 'read-only') assertOutOfReach(host, [workspace]);
    const base = { sandbox: { type: TYPES[sandbox] }, windowsSandbox: windowsSandboxIn({}, sandbox) };
    return { sandbox, base, confirmed: false };
  } finally {
    await client?.process.stop();
  }
}

async function relaysOf(settings: Settings, host: Host): Promise<string[]> {
  const launch = launchOf(settings, ['mcp', 'list', '--json']);
  const codex = await startCodex(host, { ...launch, signal: AbortSignal.timeout(LIST_MS) });
  try {
    let json = '';
    for await (const line of codex.lines()) json += line;
    const servers = JSON.parse(json) as { name: string; transport: { args?: string[] } }[];
    return servers
      .filter(({ transport }) => transport.args?.some((word) => word === 'mcp' || word === 'serve'))
      .map(({ name }) => name);
  } catch {
    host.log.warn('`codex mcp list` failed, so delegations by codex-cli carry no chain against loops');
    return [];
  } finally {
    await codex.stop();
  }
}

export async function survey(settings: Settings, host: Host): Promise<Survey> {
  const { base, ...found } = await sandboxOf(settings, host);
  const confinement = new Confinement(base, settings, host);
  const configFor: Survey['configFor'] = async (turn) => {
    const permissions = await confinement.permissionsFor(turn);
    return (
      permissions && {
        ...confinement.configWith(PROFILE_NAME, permissions),
        default_permissions: PROFILE_NAME,
      }
    );
  };
  return { ...found, configFor, relays: await relaysOf(settings, host) };
}
