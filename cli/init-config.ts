import { extname } from 'node:path';
import { CODE_EXTENSIONS } from '../config-schema/places.js';

export const DIRECTIONS = ['inbound', 'outbound', 'both'] as const;

export interface Wishes {
  direction: (typeof DIRECTIONS)[number];
  workspace?: string;
  sandbox?: string;
  port?: number;
  hermesUrl?: string;
  stateDir?: string;
}

interface Use {
  use: string;
  [option: string]: unknown;
}

function partsOf({ direction, workspace, sandbox, port, hermesUrl }: Wishes): {
  backends: [string, Use][];
  plugins: Use[];
} {
  const [serves, delegates] = [direction !== 'outbound', direction !== 'inbound'];
  const backends: [string, Use][] = [];
  const plugins: Use[] = [];
  if (serves) {
    backends.push(['codex', { use: 'codex-app-server', workspace, sandbox }]);
    plugins.push({ use: 'a2a-inbound', agents: ['codex'], port }, { use: 'execution-preferences' });
  }
  if (delegates) {
    backends.push(['hermes', { use: 'hermes-peer', url: hermesUrl }]);
    plugins.push({ use: 'mcp-outbound', agents: ['hermes'] });
  }
  return { backends, plugins };
}

const factoryOf = ({ use }: Use): string => use.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());

function fieldsOf(fields: object): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.length > 0
    ? `{ ${given.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(', ')} }`
    : '';
}

/** The text of a config, in the spelling that the file's name calls for. */
export function configText(file: string, wishes: Wishes): string {
  const { backends, plugins } = partsOf(wishes);
  const { stateDir } = wishes;
  if (extname(file) === '.json') {
    const agents = Object.fromEntries(backends.map(([name, backend]) => [name, { backend }]));
    return `${JSON.stringify({ stateDir, agents, plugins }, null, 2)}\n`;
  }
  if (!CODE_EXTENSIONS.includes(extname(file))) {
    return [
      ...(stateDir ? [`stateDir: ${JSON.stringify(stateDir)}`] : []),
      'agents:',
      ...backends.map(([name, backend]) => `  ${name}:\n    backend: ${fieldsOf(backend)}`),
      'plugins:',
      ...plugins.map((plugin) => `  - ${fieldsOf(plugin)}`),
      '',
    ].join('\n');
  }

  const call = (part: Use): string => `${factoryOf(part)}(${fieldsOf({ ...part, use: undefined })})`;
  const names = [...backends.map(([, backend]) => backend), ...plugins].map(factoryOf).sort();
  const adapters = names.filter((name) => name !== 'executionPreferences');
  return [
    'import { defineConfig } from "a2a-router";',
    `import { ${adapters.join(', ')} } from "a2a-router/adapters";`,
    ...(adapters.length < names.length ? ['import { executionPreferences } from "a2a-router/plugins";'] : []),
    '',
    'export default defineConfig({',
    ...(stateDir ? [`  stateDir: ${JSON.stringify(stateDir)},`] : []),
    '  agents: {',
    ...backends.map(([name, backend]) => `    ${name}: { backend: ${call(backend)} },`),
    '  },',
    '  plugins: [',
    ...plugins.map((plugin) => `    ${call(plugin)},`),
    '  ],',
    '});',
    '',
  ].join('\n');
}
