import { ConfigError } from '../core/control/index.js';
import { defaultStateDirs } from './places.js';
import { gatewayNames, type Variables } from './variables.js';

/** A backend or a plugin in the config's JSON spelling. */
export interface Use {
  use: string;
  [option: string]: unknown;
}

export interface PlainAgent {
  backend: Use;
  fallback?: Use;
  [setting: string]: unknown;
}

/** A config in its JSON spelling. */
export interface PlainConfig {
  stateDir?: string;
  logLevel?: string;
  agents: Record<string, PlainAgent>;
  plugins: Use[];
}

function codexOptions(variables: Variables, at: string): object {
  const workspace = variables.text(`${at}.workspace`, 'CODEX_WORKSPACE_ROOT');
  const sandbox = variables.text(`${at}.sandbox`, 'A2A_ROUTER_SANDBOX');
  if (workspace === undefined && sandbox !== undefined && sandbox !== 'read-only') {
    const message = 'Name the folder that Codex may write in CODEX_WORKSPACE_ROOT.';
    throw new ConfigError([{ path: 'A2A_ROUTER_SANDBOX', message }], 'environment');
  }
  const place = workspace === undefined ? { workspace: '.', sandbox: 'read-only' } : { workspace, sandbox };
  return { ...place, bin: variables.text(`${at}.bin`, 'CODEX_CLI_BIN') };
}

function codexBackends(variables: Variables): { backend: Use; fallback?: Use } {
  const names = (setting: string): string[] => gatewayNames(setting, 'CODEX_BRIDGE_');
  const cli = (at: string): Use => ({ use: 'codex-cli', ...codexOptions(variables, at) });
  const at = 'agents.codex.backend';
  if (variables.choice(['app-server', 'cli'], ...names('BACKEND')) === 'cli') return { backend: cli(at) };

  const approvalPolicy = variables.text(`${at}.approvalPolicy`, ...names('APPROVAL_POLICY'));
  const backend = { use: 'codex-app-server', ...codexOptions(variables, at), approvalPolicy };
  return variables.flag(...names('CLI_FALLBACK'))
    ? { backend, fallback: cli('agents.codex.fallback') }
    : { backend };
}

function preferences(variables: Variables, at: string): Use {
  const text = (key: string, setting: string): string | undefined =>
    variables.text(`${at}.${key}`, `CODEX_A2A_GATEWAY_${setting}`);
  const list = (key: string, setting: string): string[] | undefined =>
    text(key, setting)?.match(/[^,\s]+/g) ?? undefined;
  return {
    use: 'execution-preferences',
    defaultModel: text('defaultModel', 'DEFAULT_MODEL'),
    defaultReasoningEffort: text('defaultReasoningEffort', 'DEFAULT_REASONING_EFFORT'),
    allowedModels: list('allowedModels', 'ALLOWED_MODELS'),
    allowedReasoningEfforts: list('allowedReasoningEfforts', 'ALLOWED_REASONING_EFFORTS'),
  };
}

export function codexAgent(variables: Variables): PlainAgent {
  return {
    ...codexBackends(variables),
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
}

/** The first plugins of a config that serves these agents. */
export function inboundPlugins(variables: Variables, agents: string[], defaultName?: string): Use[] {
  const name = agents.includes('codex')
    ? (variables.text('plugins[0].cards.codex.name', 'CODEX_A2A_AGENT_NAME') ?? defaultName)
    : undefined;
  const entry = {
    use: 'a2a-inbound',
    agents,
    host: variables.text('plugins[0].host', 'CODEX_A2A_HOST'),
    port: variables.number('plugins[0].port', 'CODEX_A2A_PORT'),
    publicUrl: variables.text('plugins[0].publicUrl', 'CODEX_A2A_PUBLIC_URL'),
    cards: name === undefined ? undefined : { codex: { name } },
    maxBodyBytes: variables.number('plugins[0].maxBodyBytes', 'CODEX_A2A_MAX_REQUEST_BYTES'),
  };
  return [entry, preferences(variables, 'plugins[1]')];
}

const bridgeNumber = (variables: Variables, path: string, setting: string): unknown =>
  variables.number(path, ...gatewayNames(setting, 'HERMES_BRIDGE_'));

export function hermesAgent(variables: Variables): PlainAgent {
  return {
    backend: { use: 'hermes-peer', url: variables.text('agents.hermes.backend.url', 'HERMES_A2A_ENDPOINT') },
    concurrency: bridgeNumber(variables, 'agents.hermes.concurrency', 'MAX_CONCURRENCY'),
    recheckSeconds: bridgeNumber(variables, 'agents.hermes.recheckSeconds', 'CORRELATION_TIMEOUT'),
  };
}

/** The entry that gives these agents MCP tools. `at` is its key path. */
export function outboundEntry(variables: Variables, agents: string[], at: string): Use {
  return {
    use: 'mcp-outbound',
    agents,
    timeoutSeconds: bridgeNumber(variables, `${at}.timeoutSeconds`, 'DEFAULT_TIMEOUT'),
    autoWaitSeconds: bridgeNumber(variables, `${at}.autoWaitSeconds`, 'AUTO_WAIT'),
    syncWaitSeconds: bridgeNumber(variables, `${at}.syncWaitSeconds`, 'SYNC_WAIT'),
    maxMessageChars: bridgeNumber(variables, `${at}.maxMessageChars`, 'MAX_MESSAGE_CHARS'),
  };
}

export const logLevelIn = (variables: Variables): string | undefined =>
  variables.text('logLevel', 'A2A_ROUTER_LOG_LEVEL');

/** The router that serves Codex when there is no config file. */
export function inboundConfig(variables: Variables): PlainConfig {
  return {
    stateDir: defaultStateDirs().inbound,
    logLevel: logLevelIn(variables),
    agents: { codex: codexAgent(variables) },
    plugins: inboundPlugins(variables, ['codex'], 'Codex'),
  };
}

/** The router that reaches Hermes when there is no config file. */
export function outboundConfig(variables: Variables): PlainConfig {
  return {
    stateDir: defaultStateDirs().outbound,
    logLevel: logLevelIn(variables),
    agents: { hermes: hermesAgent(variables) },
    plugins: [outboundEntry(variables, ['hermes'], 'plugins[0]')],
  };
}
