import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Preset } from './preset.js';

/** The owner's own Codex runs or obeys these. */
const SETTINGS = [
  'config.toml',
  'hooks.json',
  '.env',
  'AGENTS.md',
  'AGENTS.override.md',
  'agents',
  'bin',
  'packages',
  'plugins',
  'prompts',
  'rules',
  'skills',
];

const CODEX_ACP: Preset = {
  name: 'acp',
  title: 'codex-acp',
  command: 'codex-acp',
  install: 'npm install -g @agentclientprotocol/codex-acp',
  login: 'Run `codex login`.',
  modes: { 'read-only': undefined, 'workspace-write': undefined, 'danger-full-access': undefined },
  home({ CODEX_HOME, HOME = homedir() }) {
    const home = CODEX_HOME?.length ? CODEX_HOME : join(HOME, '.codex');
    return { writable: [home], readOnly: SETTINGS.map((name) => join(home, name)) };
  },
  // All of its sessions share this, and it starts it again at once. A session's scripts end when that is closed.
  ownCommands: /^\S*\/codex-code-mode-host /,
  needsTitle: true,
  authVariables: () => ({ 'api-key': ['CODEX_API_KEY', 'OPENAI_API_KEY'] }),
};

/** codex-acp has no preset of its own, since Codex has better backends. It is known by its command. */
export function presetOfCommand(words: string[]): Preset | undefined {
  return words.some((word) => /(^|\/)codex-acp([@/]|$)/.test(word)) ? CODEX_ACP : undefined;
}
