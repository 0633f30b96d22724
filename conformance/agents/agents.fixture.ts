import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { proxyVariables, startScriptedModel } from '../model/scripted-model.js';

/** Holds claude, claude-agent-acp, codex-acp, gemini, opencode and acpx. */
export const AGENTS_BIN = fileURLToPath(new URL('node_modules/.bin', import.meta.url));
export const NODE = process.env.ACP_TEST_NODE || process.execPath;

// An agent inherits this process's variables, and must not find the keys or settings of whoever runs the tests.
for (const name of Object.keys(process.env))
  if (/^(ANTHROPIC|CLAUDE|GEMINI|GOOGLE|OPENCODE|OPENAI|AWS|AZURE|IS_SANDBOX)|_(API_KEY|TOKEN)$/.test(name))
    Reflect.deleteProperty(process.env, name);

const claudeCode = (url, loggedIn) => ({
  files: { '.claude/settings.json': {}, '.claude.json': { hasCompletedOnboarding: true } },
  env: {
    ...(loggedIn && { ANTHROPIC_API_KEY: 'made-up-anthropic-key' }),
    ANTHROPIC_BASE_URL: url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
    CLAUDE_CODE_MAX_RETRIES: '0',
  },
});

const geminiCli = (url, loggedIn) => ({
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

const scriptedProvider = (url) => ({
  npm: '@ai-sdk/openai-compatible',
  options: { baseURL: `${url}/v1`, apiKey: 'made-up-opencode-key' },
  models: { large: {}, small: {} },
});

const opencode = (url, loggedIn) => ({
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
function writeHome(home, modelUrl, loggedIn) {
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
    ...Object.assign({}, ...programs.map(({ env }) => env)),
  };
}

/**
 * A workspace, and one throw-away home for Claude Code, Gemini CLI and OpenCode on a scripted model. Give a program
 * `env`. `model.refused` lists what it has tried to reach besides.
 *
 * Unless `script` returns something other than 'default', the model runs a prompt "run COMMAND" in the shell and a prompt
 * "call TOOL JSON" as that tool, and repeats the output; holds one that starts with "hold" in mid-answer until
 * `release(prompt)`; and answers any other with all prompts of its conversation.
 */
export async function offlineAgents({ script, loggedIn = true } = {}) {
  const root = tempFolder();
  const [home, workspace] = ['home', 'workspace'].map((name) => join(root, name));
  mkdirSync(workspace);

  const gates = new Map();
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const model = await startScriptedModel(async (request, reply) => {
    const { prompt, prompts, toolOutputs } = request;
    if (script && (await script(request, reply)) !== 'default') return;
    const [, command] = /^run (.*)/s.exec(prompt) ?? [];
    const [, tool, input] = /^call (\S+) (.*)/s.exec(prompt) ?? [];
    if (toolOutputs.length > 0) reply.say(`Output: ${toolOutputs.join()}`);
    else if (command) reply.command(command);
    else if (tool) reply.call(tool, JSON.parse(input));
    else if (!prompt.startsWith('hold')) reply.say(prompts.join(' | ').split(/(?= )/));
    else {
      const answer = reply.open();
      answer.write('before ');
      await gate(prompt).promise;
      answer.write('after');
      answer.end();
    }
  });
  onTestFinished(() => model.close());

  const env = writeHome(home, model.url, loggedIn);
  return { root, home, workspace, env, model, release: (prompt) => gate(prompt).resolve() };
}
