import { extname } from 'node:path';
import { withDefaultPlugins } from '../../../config-schema/default-plugins.js';
import {
  codexAgent,
  hermesAgent,
  inboundPlugins,
  logLevelIn,
  outboundEntry,
  type PlainAgent,
  type PlainConfig,
  type Use,
} from '../../../config-schema/environment.js';
import { CODE_EXTENSIONS } from '../../../config-schema/places.js';
import { firstSet, Variables } from '../../../config-schema/variables.js';
import { isRecord } from '../../../core/index.js';
import { resolvePath } from '../../../core/control/index.js';
import { HERMES, type KnownAgent } from './agents.js';
import type { Choices } from './choices.js';

const ENTRIES = ['a2a-inbound', 'mcp-outbound'];

const fieldsOf = (value: object): [string, unknown][] =>
  Object.entries(value).filter(([, field]) => field !== undefined);

/**
 * What the routers without a config file would be in this environment, but for the choices. A router on a file
 * reads few of those variables, and one that Codex starts gets none, so their values are written down.
 */
export function configFor(choices: Choices): { config: PlainConfig; variables: Variables } {
  const { served, delegated, workspace, sandbox, stateDir } = choices;
  const bin = firstSet('CODEX_CLI_BIN')?.value ?? '';
  const variables = new Variables({
    CODEX_WORKSPACE_ROOT: workspace,
    A2A_ROUTER_SANDBOX: sandbox,
    CODEX_A2A_PORT: choices.port?.toString(),
    HERMES_A2A_ENDPOINT: choices.hermesUrl,
    // In a file, a path would start from the file's folder.
    CODEX_CLI_BIN: /^(?!\/).*[/\\]/.test(bin) ? resolvePath(process.cwd(), bin) : undefined,
  });
  const agentFor = (agent: KnownAgent): PlainAgent => {
    if (agent === HERMES) return hermesAgent(variables);
    const { preset } = agent;
    const coder =
      preset === undefined ? codexAgent(variables) : { backend: { use: preset, workspace, sandbox } };
    return { ...coder, onLimit: 'wait' };
  };
  const namesOf = (agents: KnownAgent[]): string[] => agents.map(({ name }) => name);
  const listed = served.length > 0 ? inboundPlugins(variables, namesOf(served)) : [];
  if (delegated.length > 0)
    listed.push(outboundEntry(variables, namesOf(delegated), `plugins[${listed.length}]`));
  if (choices.worktrees) listed.push({ use: 'git-worktrees', ...choices.worktrees });
  const all = (withDefaultPlugins({ plugins: listed }, variables) as PlainConfig).plugins;
  const config = {
    stateDir,
    logLevel: logLevelIn(variables),
    agents: Object.fromEntries([...served, ...delegated].map((agent) => [agent.name, agentFor(agent)])),
    plugins: all.filter((plugin) => listed.includes(plugin) || fieldsOf(plugin).length > 1),
  };
  return { config, variables };
}

const factoryOf = ({ use }: Use): string => use.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());

/** A value on one line, in a form that is both JavaScript and YAML. */
function literal(value: unknown): string {
  if (!isRecord(value)) return JSON.stringify(value);
  return `{ ${fieldsOf(value)
    .map(([key, field]) => `${key}: ${literal(field)}`)
    .join(', ')} }`;
}

function call(part: Use): string {
  const options = { ...part, use: undefined };
  return `${factoryOf(part)}(${fieldsOf(options).length > 0 ? literal(options) : ''})`;
}

function asYaml({ agents, plugins, ...settings }: PlainConfig): string[] {
  const lines = (fields: object, indent = ''): string[] =>
    fieldsOf(fields).map(([key, value]) => `${indent}${key}: ${literal(value)}`);
  return [
    ...lines(settings),
    'agents:',
    ...Object.entries(agents).flatMap(([name, agent]) => [`  ${name}:`, ...lines(agent, '    ')]),
    'plugins:',
    ...plugins.map((plugin) => `  - ${literal(plugin)}`),
  ];
}

function asCode({ agents, plugins, ...settings }: PlainConfig): string[] {
  const backends = Object.values(agents).flatMap(({ backend, fallback }) => [backend, fallback ?? []].flat());
  const imports = (parts: Use[], module: string): string[] =>
    parts.length > 0 ? [`import { ${parts.map(factoryOf).sort().join(', ')} } from "${module}";`] : [];
  const field = ([key, value]: [string, unknown]): string =>
    `${key}: ${backends.includes(value as Use) ? call(value as Use) : literal(value)}`;
  return [
    'import { defineConfig } from "a2a-router";',
    ...imports([...backends, ...plugins.filter(({ use }) => ENTRIES.includes(use))], 'a2a-router/adapters'),
    ...imports(
      plugins.filter(({ use }) => !ENTRIES.includes(use)),
      'a2a-router/plugins',
    ),
    '',
    'export default defineConfig({',
    ...fieldsOf(settings).map((setting) => `  ${field(setting)},`),
    '  agents: {',
    ...Object.entries(agents).map(
      ([name, agent]) => `    ${name}: { ${fieldsOf(agent).map(field).join(', ')} },`,
    ),
    '  },',
    '  plugins: [',
    ...plugins.map((plugin) => `    ${call(plugin)},`),
    '  ],',
    '});',
  ];
}

/** The text of a config, in the spelling that the file's name calls for. */
export function configText(file: string, config: PlainConfig): string {
  if (extname(file) === '.json') return `${JSON.stringify(config, null, 2)}\n`;
  return `${(CODE_EXTENSIONS.includes(extname(file)) ? asCode(config) : asYaml(config)).join('\n')}\n`;
}
