import { homedir } from 'node:os';
import { join } from 'node:path';
import { acpPreset } from '../acp/index.js';

/** What it obeys or runs of its own folder. */
const SETTINGS = [
  ...['settings.json', '.env', 'GEMINI.md', 'policies', 'extensions', 'commands', 'agents', 'skills'],
  ...['trustedFolders.json', 'trusted_hooks.json', 'policy_integrity.json', 'acknowledgments', 'tmp/bin'],
];

/** These name further settings. A workspace's `.env` can give any variable that is not set, even to nothing. */
const SETTINGS_VARIABLES = [
  'GEMINI_CLI_HOME',
  'GEMINI_CLI_SYSTEM_SETTINGS_PATH',
  'GEMINI_CLI_SYSTEM_DEFAULTS_PATH',
];

/**
 * Gemini CLI.
 *
 * @example
 * agents: { gemini: { backend: geminiCli({ workspace: '../shop' }) } }
 */
export const geminiCli = acpPreset({
  name: 'gemini-cli',
  title: 'Gemini CLI',
  command: 'gemini',
  args: ['--acp'],
  install: 'npm install -g @google/gemini-cli',
  login: 'Run `gemini` and choose how to sign in, or set GEMINI_API_KEY.',
  modes: { 'read-only': 'default', 'workspace-write': 'autoEdit', 'danger-full-access': 'autoEdit' },
  home({ HOME = homedir(), GEMINI_CLI_HOME }) {
    const folder = join(GEMINI_CLI_HOME?.length ? GEMINI_CLI_HOME : HOME, '.gemini');
    // It replaces its list of projects and its login by renaming, which takes the whole folder.
    return { writable: [folder], readOnly: SETTINGS.map((name) => join(folder, name)) };
  },
  env: (_sandbox, env) => ({
    ...Object.fromEntries(SETTINGS_VARIABLES.map((name) => [name, env[name] ?? ''])),
    // It refuses `autoEdit` in a folder that it has not been told to trust.
    GEMINI_CLI_TRUST_WORKSPACE: 'true',
    // Else it starts itself a second time, to have more memory or within a sandbox of its own.
    GEMINI_CLI_NO_RELAUNCH: 'true',
    GEMINI_SANDBOX: 'false',
  }),
  authVariables: { 'gemini-api-key': ['GEMINI_API_KEY'], 'vertex-ai': ['GOOGLE_GENAI_USE_VERTEXAI'] },
  workspaceSettings: ['.gemini'],
});

export default geminiCli;
