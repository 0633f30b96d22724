import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { proxyVariables } from './scripted-model.js';

const ROOT = dirname(createRequire(import.meta.url).resolve('a2a-router/package.json'));

/** Holds claude, claude-agent-acp, codex-acp, gemini, opencode and acpx, once `npm run setup:agents` has run. */
export const AGENTS_BIN = join(ROOT, 'conformance/agents/node_modules/.bin');
export const NODE = process.env.ACP_TEST_NODE?.length ? process.env.ACP_TEST_NODE : process.execPath;

/** The files in its home, and the variables, that have a program use the model at `url`. */
type Program = (
  url: string,
  loggedIn: boolean,
) => { files: Record<string, object>; env: Record<string, string> };

const claudeCode: Program = (url, loggedIn) => ({
  files: { '.claude/settings.json': {}, '.claude.json': { hasCompletedOnboarding: true } },
  env: {
    ...(loggedIn && { ANTHROPIC_API_KEY: 'made-up-anthropic-key' }),
    ANTHROPIC_BASE_URL: url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
    CLAUDE_CODE_MAX_RETRIES: '0',
  },
});

const geminiCli: Program = (url, loggedIn) => ({
  files: {
    '.gemini/settings.json': {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 1 },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      // Without a model, it first asks a small one which to use.
      model: { name: 'gemini-2.5-pro' },
      security: { auth: { selectedType: 'gemini-api-key' } },
    },
  },
  env: {
    ...(loggedIn && { GEMINI_API_KEY: 'made-up-gemini-key' }),
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_FORCE_FILE_STORAGE: 'true',
  },
});

const scriptedProvider = (url: string): object => ({
  npm: '@ai-sdk/openai-compatible',
  options: { baseURL: `${url}/v1`, apiKey: 'made-up-opencode-key' },
  models: { large: {}, small: {} },
});

const opencode: Program = (url, loggedIn) => ({
  files: {
    '.config/opencode/opencode.json': {
      $schema: 'https://opencode.ai/config.json',
      autoupdate: false,
      share: 'disabled',
      enabled_providers: ['scripted'],
      ...(loggedIn && { model: 'scripted/large', provider: { scripted: scriptedProvider(url) } }),
    },
  },
  env: {
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    // It installs its plugin library into each folder of settings.
    npm_config_offline: 'true',
  },
});

/** Writes a home in which each program talks to the scripted model only, and returns the variables that select it. */
export function writeAgentsHome(home: string, modelUrl: string, loggedIn = true): Record<string, string> {
  const programs = [claudeCode, geminiCli, opencode].map((program) => program(modelUrl, loggedIn));
  for (const [path, settings] of programs.flatMap(({ files }) => Object.entries(files))) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), JSON.stringify(settings, null, 2));
  }
  return {
    HOME: home,
    XDG_CONFIG_HOME: join(home, '.config'),
    XDG_DATA_HOME: join(home, '.local/share'),
    XDG_STATE_HOME: join(home, '.local/state'),
    XDG_CACHE_HOME: join(home, '.cache'),
    PATH: [AGENTS_BIN, dirname(NODE), process.env.PATH].join(delimiter),
    NO_BROWSER: '1',
    ...proxyVariables(modelUrl),
    ...Object.fromEntries(programs.flatMap(({ env }) => Object.entries(env))),
  };
}
