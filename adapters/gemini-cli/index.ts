import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { acpPreset } from '../acp/index.js';
import { limitIn } from './limits.js';

/** These name further settings. A workspace's `.env` can give any variable that is not set, even to nothing. */
const SETTINGS_VARIABLES = [
  'GEMINI_CLI_HOME',
  'GEMINI_CLI_SYSTEM_SETTINGS_PATH',
  'GEMINI_CLI_SYSTEM_DEFAULTS_PATH',
];

const homeOf = ({ HOME = homedir(), GEMINI_CLI_HOME }: NodeJS.ProcessEnv): string =>
  GEMINI_CLI_HOME?.length ? GEMINI_CLI_HOME : HOME;

/** The file may have comments, so it is not parsed. */
function hasChosenLogin(env: NodeJS.ProcessEnv): boolean {
  const settings = join(homeOf(env), '.gemini/settings.json');
  return existsSync(settings) && /"selectedType"\s*:\s*"[^"]/.test(readFileSync(settings, 'utf8'));
}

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
  home(env) {
    const [folder, sessions] = [join(homeOf(env), '.gemini'), join(homeOf(env), '.cache/.gemini')];
    const hidden = ['tmp', 'history'].map((name) => join(folder, name));
    return {
      writable: [sessions, join(folder, 'oauth_creds.json')],
      sessions: [sessions],
      readOnly: [folder],
      hidden,
    };
  },
  env: (sandbox, env) => ({
    ...Object.fromEntries(SETTINGS_VARIABLES.map((name) => [name, env[name] ?? ''])),
    // It refuses `autoEdit` in a folder that it has not been told to trust.
    GEMINI_CLI_TRUST_WORKSPACE: 'true',
    // Else it starts itself a second time, only to have more memory.
    GEMINI_CLI_NO_RELAUNCH: 'true',
    // Under the name of its own macOS sandbox, on any system, it keeps its sessions apart from its settings and hooks.
    ...(sandbox !== 'danger-full-access' && { SANDBOX: 'sandbox-exec' }),
  }),
  // To authenticate by another method than the owner has chosen would delete the owner's login.
  authVariables: (env) =>
    hasChosenLogin(env)
      ? { 'gemini-api-key': [], 'vertex-ai': [] }
      : { 'gemini-api-key': ['GEMINI_API_KEY'], 'vertex-ai': ['GOOGLE_GENAI_USE_VERTEXAI'] },
  ownSecrets: /^(GEMINI_|GOOGLE_API_KEY$|GOOGLE_CLOUD_ACCESS_TOKEN$)/,
  workspaceSettings: ['.gemini'],
  limitIn,
  dropsFailedPrompt: true,
});

export default geminiCli;
