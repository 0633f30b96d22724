import { randomUUID } from 'node:crypto';
import { acpPreset } from '../acp/index.js';
import { homeOf } from './home.js';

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
  env: (sandbox) => ({
    OPENCODE_CONFIG_CONTENT: JSON.stringify(SETTINGS),
    OPENCODE_PERMISSION: JSON.stringify({ ...PERMISSIONS, ...(sandbox === 'read-only' && { edit: 'deny' }) }),
    // It also serves HTTP on loopback, where anyone could otherwise prompt it or answer its requests.
    OPENCODE_SERVER_PASSWORD: randomUUID(),
  }),
  workspaceSettings: ['.opencode', 'opencode.json', 'opencode.jsonc'],
});

export default opencode;
