import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { type Fields, type Format, json, TOML } from './formats.js';

/** The longest wait of a tool is 300 seconds. */
const TIMEOUT_SECONDS = 330;

/** A program that can use the router's MCP tools, and how its user's config lists a server. */
export interface Client {
  name: string;
  title: string;
  command: string;
  /** Where its config may be. The first is made if none exists. */
  files(): [string, ...string[]];
  format: Format;
  /** The key of its servers. */
  table: string;
  /** Whether a server's `command` holds the arguments too, in place of `args`. */
  commandIsList?: boolean;
  /** The key of a server's variables. */
  envKey: string;
  /** How a server is given a secret of the client's environment: `always`, by a list of names, or by a `${NAME}`. */
  passesSecrets: 'always' | 'env_vars' | 'reference';
  /** What it replaces in the strings of its config. */
  placeholder?: RegExp;
  /** For a config that has this program as an agent: the variables that hold its login, or say where that is. */
  loginVariables: RegExp;
  /** Further settings of the server. A value that the user has given stays. */
  defaults: Fields;
  /** For those that the tools cannot do without, what happens then. */
  needed?: Record<string, string>;
}

function folderIn(variable: string, usual: string): string {
  const value = process.env[variable];
  return value?.trim() ? resolve(value) : join(homedir(), usual);
}

export const codexHome = (): string => folderIn('CODEX_HOME', '.codex');

export const CODEX: Client = {
  name: 'codex',
  title: 'Codex',
  command: 'codex',
  files: () => [join(codexHome(), 'config.toml')],
  format: TOML,
  table: 'mcp_servers',
  envKey: 'env',
  passesSecrets: 'env_vars',
  loginVariables: /^(OPENAI|CODEX)_API_KEY$/,
  defaults: { required: true, default_tools_approval_mode: 'approve', tool_timeout_sec: TIMEOUT_SECONDS },
  needed: { default_tools_approval_mode: 'Codex would ask before every chat, or refuse it' },
};

export const CLIENTS: Client[] = [
  CODEX,
  {
    name: 'claude-code',
    title: 'Claude Code',
    command: 'claude',
    files: () => [join(folderIn('CLAUDE_CONFIG_DIR', ''), '.claude.json')],
    format: json({ disallowComments: true }),
    table: 'mcpServers',
    envKey: 'env',
    passesSecrets: 'always',
    placeholder: /\$\{/,
    loginVariables: /^(ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|USE_BEDROCK|USE_VERTEX))$/,
    defaults: { type: 'stdio', timeout: TIMEOUT_SECONDS * 1000 },
  },
  {
    name: 'gemini-cli',
    title: 'Gemini CLI',
    command: 'gemini',
    files: () => [join(folderIn('GEMINI_CLI_HOME', ''), '.gemini/settings.json')],
    format: json({}),
    table: 'mcpServers',
    envKey: 'env',
    passesSecrets: 'reference',
    placeholder: /\$[\w{]/,
    loginVariables:
      /^(GEMINI_(API_KEY|CLI_HOME)|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|(CLOUD|GENAI|GEMINI)_\w+))$/,
    defaults: { timeout: TIMEOUT_SECONDS * 1000 },
  },
  {
    name: 'opencode',
    title: 'OpenCode',
    command: 'opencode',
    files() {
      const stem = join(folderIn('XDG_CONFIG_HOME', '.config'), 'opencode/opencode');
      return [`${stem}.json`, `${stem}.jsonc`];
    },
    format: json({ allowTrailingComma: true }),
    table: 'mcp',
    commandIsList: true,
    envKey: 'environment',
    passesSecrets: 'always',
    placeholder: /\{(env|file):/,
    loginVariables:
      /^((ANTHROPIC|OPENAI|OPENROUTER|OPENCODE|GEMINI)_API_KEY|OPENCODE_CONFIG(_DIR)?|XDG_DATA_HOME)$/,
    defaults: { type: 'local', timeout: TIMEOUT_SECONDS * 1000 },
  },
];
