import { isRecord } from '../core/control/index.js';
import { gatewayNames, type Variables } from './variables.js';

/** A config with the plugins that are on unless it lists them itself. They come last, so key paths stay as written. */
export function withDefaultPlugins(config: unknown, variables: Variables): unknown {
  if (!isRecord(config)) return config;
  const { plugins = [] } = config;
  if (!Array.isArray(plugins)) return config;

  // A coding backend would bring this one back if it were left out, so it stays, with no agent to serve.
  const all = (plugins as unknown[]).map((plugin) =>
    isRecord(plugin) && plugin.use === 'git-diff' && plugin.enabled === false
      ? { use: 'git-diff', agents: [] }
      : plugin,
  );
  const has = (name: string): boolean =>
    all.some((plugin) => isRecord(plugin) && (plugin.use ?? plugin.name) === name);
  const next = (): string => `plugins[${all.length}]`;
  if (!has('loop-guard')) {
    all.push({
      use: 'loop-guard',
      maxTurns: variables.number(`${next()}.maxTurns`, ...gatewayNames('MAX_TURNS', 'HERMES_BRIDGE_')),
    });
  }
  if (has('mcp-outbound') && !has('codex-delivery')) {
    all.push({ use: 'codex-delivery', bin: variables.text(`${next()}.bin`, 'CODEX_CLI_BIN') });
  }
  if (!has('console')) all.push({ use: 'console' });
  if (!has('git-diff')) all.push({ use: 'git-diff' });
  if (!has('acp-inbound')) all.push({ use: 'acp-inbound' });
  return { ...config, plugins: all };
}
