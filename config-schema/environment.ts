import { ConfigError } from '../core/client.js';
import { defaultStateDirs } from './places.js';
import { gatewayNames, type Variables } from './variables.js';

function codexBackend(variables: Variables): object {
  const at = 'agents.codex.backend';
  const workspace = variables.text(`${at}.workspace`, 'CODEX_WORKSPACE_ROOT');
  const sandbox = variables.text(`${at}.sandbox`, 'A2A_ROUTER_SANDBOX');
  if (workspace === undefined && sandbox !== undefined && sandbox !== 'read-only') {
    const message = 'Name the folder that Codex may write in CODEX_WORKSPACE_ROOT.';
    throw new ConfigError([{ path: 'A2A_ROUTER_SANDBOX', message }], 'environment');
  }
  return {
    use: 'codex-app-server',
    ...(workspace === undefined ? { workspace: '.', sandbox: 'read-only' } : { workspace, sandbox }),
    bin: variables.text(`${at}.bin`, 'CODEX_CLI_BIN'),
    approvalPolicy: variables.text(
      `${at}.approvalPolicy`,
      ...gatewayNames('APPROVAL_POLICY', 'CODEX_BRIDGE_'),
    ),
  };
}

/** The router that serves Codex when there is no config file, in the config's JSON spelling. */
export function inboundConfig(variables: Variables): object {
  const codex = {
    backend: codexBackend(variables),
    concurrency: variables.number(
      'agents.codex.concurrency',
      ...gatewayNames('MAX_CONCURRENCY', 'HERMES_BRIDGE_'),
    ),
    maxQueued: variables.number('agents.codex.maxQueued', 'CODEX_A2A_MAX_PENDING_TASKS'),
    deadlineSeconds: variables.number(
      'agents.codex.deadlineSeconds',
      ...gatewayNames('CODEX_TIMEOUT', 'CODEX_BRIDGE_'),
    ),
  };
  const entry = {
    use: 'a2a-inbound',
    agents: ['codex'],
    host: variables.text('plugins[0].host', 'CODEX_A2A_HOST'),
    port: variables.number('plugins[0].port', 'CODEX_A2A_PORT'),
    publicUrl: variables.text('plugins[0].publicUrl', 'CODEX_A2A_PUBLIC_URL'),
    name: variables.text('plugins[0].name', 'CODEX_A2A_AGENT_NAME') ?? 'Codex',
    maxBodyBytes: variables.number('plugins[0].maxBodyBytes', 'CODEX_A2A_MAX_REQUEST_BYTES'),
  };
  return {
    stateDir: defaultStateDirs().inbound,
    logLevel: variables.text('logLevel', 'A2A_ROUTER_LOG_LEVEL'),
    agents: { codex },
    plugins: [entry],
  };
}

/** The router that reaches Hermes when there is no config file. */
export function outboundConfig(variables: Variables): object {
  const number = (path: string, setting: string): unknown =>
    variables.number(path, ...gatewayNames(setting, 'HERMES_BRIDGE_'));
  const hermes = {
    backend: { use: 'hermes-peer', url: variables.text('agents.hermes.backend.url', 'HERMES_A2A_ENDPOINT') },
    concurrency: number('agents.hermes.concurrency', 'MAX_CONCURRENCY'),
    recheckSeconds: number('agents.hermes.recheckSeconds', 'CORRELATION_TIMEOUT'),
  };
  const entry = {
    use: 'mcp-outbound',
    agents: ['hermes'],
    timeoutSeconds: number('plugins[0].timeoutSeconds', 'DEFAULT_TIMEOUT'),
    autoWaitSeconds: number('plugins[0].autoWaitSeconds', 'AUTO_WAIT'),
    syncWaitSeconds: number('plugins[0].syncWaitSeconds', 'SYNC_WAIT'),
    maxMessageChars: number('plugins[0].maxMessageChars', 'MAX_MESSAGE_CHARS'),
  };
  return {
    stateDir: defaultStateDirs().outbound,
    logLevel: variables.text('logLevel', 'A2A_ROUTER_LOG_LEVEL'),
    agents: { hermes },
    plugins: [entry],
  };
}
