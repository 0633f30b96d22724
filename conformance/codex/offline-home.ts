import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { proxyVariables } from '../model/scripted-model.js';

/** Every feature of Codex that reaches the network by itself. */
const NETWORK_FEATURES = [
  'apps',
  'plugins',
  'remote_plugin',
  'plugin_sharing',
  'tool_suggest',
  'skill_mcp_dependency_install',
  'api_key_model_discovery',
  'api_key_cyber_access_programs',
  'daemon_auto_start',
  'daemon_updates',
  'in_app_updates',
  'image_generation',
  'browser_use',
  'browser_use_external',
  'computer_use',
  'workspace_dependencies',
  'system_proxy_fallback',
];

export interface OfflineHomeOptions {
  /** The folder to become `CODEX_HOME`. */
  home: string;
  /** The scripted model's URL. */
  modelUrl: string;
  /** Further top-level lines of config.toml. Use dotted keys, not tables. */
  settings?: string[];
  /** How often Codex retries a cut stream. @default 0 */
  streamRetries?: number;
  /** Makes the provider ask for a login, which this home does not have. @default false */
  requiresLogin?: boolean;
  /** Gives Codex its tool for images, which it asks the scripted model for. @default false */
  images?: boolean;
}

/** Writes a Codex home that talks to the scripted model only, and returns the variables that select it. */
export async function writeOfflineHome(options: OfflineHomeOptions): Promise<Record<string, string>> {
  const { home, modelUrl, settings = [], streamRetries = 0, requiresLogin = false, images = false } = options;
  const lines = [
    'model_provider = "scripted"',
    `chatgpt_base_url = "${modelUrl}/unused/"`,
    'check_for_update_on_startup = false',
    'web_search = "disabled"',
    'cli_auth_credentials_store = "file"',
    'mcp_oauth_credentials_store = "file"',
    'suppress_unstable_features_warning = true',
    'analytics.enabled = false',
    'feedback.enabled = false',
    'otel = { exporter = "none", trace_exporter = "none", metrics_exporter = "none" }',
    ...NETWORK_FEATURES.map((feature) => `features.${feature} = ${images && feature === 'image_generation'}`),
    ...settings,
    '[model_providers.scripted]',
    'name = "scripted"',
    `base_url = "${modelUrl}/v1"`,
    'wire_api = "responses"',
    'request_max_retries = 0',
    `stream_max_retries = ${streamRetries}`,
    `requires_openai_auth = ${requiresLogin}`,
    // Without a ChatGPT login, Codex offers the tool only if its provider has this header.
    ...(images ? ['http_headers = { x-openai-actor-authorization = "made-up" }'] : []),
  ];
  await mkdir(home, { recursive: true });
  await writeFile(join(home, 'config.toml'), `${lines.join('\n')}\n`);
  return { CODEX_HOME: home, ...proxyVariables(modelUrl) };
}
