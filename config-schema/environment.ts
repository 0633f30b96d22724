import { ConfigError } from '../core/index.js';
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
