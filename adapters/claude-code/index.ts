import { homedir } from 'node:os';
import { join } from 'node:path';
import { acpPreset } from '../acp/index.js';
import { limitIn } from './limits.js';

/** These work on after the turn, reach the owner's other sessions, or leave the workspace. */
const BEYOND_THE_TASK = ['ScheduleWakeup', 'RemoteTrigger', 'ListAgents', 'SendMessage', 'EnterWorktree'];
/** What it keeps of the owner's own sessions, besides their transcripts. */
const HISTORY = [
  'history.jsonl',
  'file-history',
  'paste-cache',
  'plans',
  'todos',
  'tasks',
  'debug',
  'shell-snapshots',
  'backups',
  'ide',
];
const EDITING = ['Edit', 'Write', 'NotebookEdit'];

/**
 * Claude Code, through the ACP adapter that contains it.
 *
 * @example
 * agents: { claude: { backend: claudeCode({ workspace: '../shop' }) } }
 */
export const claudeCode = acpPreset({
  name: 'claude-code',
  title: 'Claude Code',
  command: 'claude-agent-acp',
  install: 'npm install -g @agentclientprotocol/claude-agent-acp',
  login:
    'Run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY. ' +
    'The sandbox keeps it from renewing a login, so for one that lasts set CLAUDE_CODE_OAUTH_TOKEN to what `claude-agent-acp --cli setup-token` prints.',
  modes: { 'read-only': 'default', 'workspace-write': 'acceptEdits', 'danger-full-access': 'acceptEdits' },
  home({ HOME = homedir(), CLAUDE_CONFIG_DIR }) {
    const moved = CLAUDE_CONFIG_DIR?.length ? CLAUDE_CONFIG_DIR : undefined;
    const folder = moved ?? join(HOME, '.claude');
    // Nearly all else in the folder is obeyed or run, down to the snapshots of the shell, and each release adds to it.
    return {
      writable: [join(folder, 'projects')],
      sessions: [join(folder, 'projects')],
      hidden: HISTORY.map((name) => join(folder, name)),
      readOnly: [folder, join(moved ?? HOME, '.claude.json')],
    };
  },
  env: (_sandbox, { IS_SANDBOX }) => ({
    // Under root, any value but 1 has the adapter give Claude Code a flag that it refuses.
    IS_SANDBOX: IS_SANDBOX === '1' ? '1' : '',
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
    CLAUDE_CODE_DISABLE_CRON: '1',
    // Its memory would carry one caller's words into the sessions of the next.
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
  }),
  ownSecrets: /^(ANTHROPIC_|CLAUDE_|AWS_BEARER_TOKEN_BEDROCK$)/,
  ownCommands: / auth status --json $/,
  sessionMeta: (sandbox) => ({
    claudeCode: {
      options: {
        // In auto mode, which it also uses while it plans, a model answers its requests for permission.
        settings: { disableAutoMode: 'disable' },
        // Else it starts, unasked, the servers of a `.mcp.json` that it could have written.
        strictMcpConfig: true,
        disallowedTools: [...BEYOND_THE_TASK, ...(sandbox === 'read-only' ? EDITING : [])],
      },
    },
  }),
  workspaceSettings: ['.claude', '.mcp.json'],
  limitIn,
  steers: true,
});

export default claudeCode;
