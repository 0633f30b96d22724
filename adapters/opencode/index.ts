import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { acpPreset } from '../acp/index.js';
import { homeOf, prepareHome, sessionsFolder } from './home.js';
import { limitIn } from './limits.js';

const SETTINGS = {
  // Its snapshots are git repositories, whose settings the owner's next run would obey.
  snapshot: false,
  // Else a refusal ends the turn as if it had finished, and without a word.
  experimental: { continue_loop_on_deny: true },
};

/** By itself it asks for next to nothing. */
const PERMISSIONS = {
  bash: { '*': 'ask' },
  webfetch: 'ask',
  // It does not pass on the requests of a sub-agent, which then waits for ever.
  task: 'deny',
};

/** The owner's next run would obey these, and a sandbox cannot keep a file from being made. */
const SETTINGS_FILES = { '*opencode.json*': 'ask', '*.opencode/*': 'ask', '*.mcp.json': 'ask' };

/**
 * OpenCode.
 *
 * @example
 * agents: { opencode: { backend: opencode({ workspace: '../shop' }) } }
 */
export const opencode = acpPreset({
  name: 'opencode',
  title: 'OpenCode',
  command: 'opencode',
  args: ['acp', '--hostname', '127.0.0.1'],
  install: 'npm install -g opencode-ai',
  login: "Run `opencode auth login`, or set your provider's key, such as ANTHROPIC_API_KEY.",
  modes: { 'read-only': 'build', 'workspace-write': 'build', 'danger-full-access': 'build' },
  home: homeOf,
  prepare: prepareHome,
  env: (sandbox, env, workspace) => ({
    OPENCODE_DB: join(sessionsFolder(env), 'opencode.db'),
    // A workspace's settings outrank those below, and the agent could write them. This also drops its instructions.
    OPENCODE_DISABLE_PROJECT_CONFIG: '1',
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...SETTINGS, instructions: [join(workspace, 'AGENTS.md')] }),
    OPENCODE_PERMISSION: JSON.stringify({
      ...PERMISSIONS,
      edit: sandbox === 'read-only' ? 'deny' : SETTINGS_FILES,
    }),
    // It also serves HTTP on loopback, where anyone could otherwise prompt it or answer its requests.
    OPENCODE_SERVER_PASSWORD: randomUUID(),
  }),
  ownSecrets: /^OPENCODE_|_API_KEY$/,
  workspaceSettings: ['.opencode', 'opencode.json', 'opencode.jsonc'],
  limitIn,
});

export default opencode;
