import type { TObject } from 'typebox';
import type { Command, CommandCall, Finding } from '../core/index.js';
import type { Proposal } from '../plugins/git-worktrees/commands.js';

type Load = () => Promise<{ default: { schema: TObject } }>;

/** The backends that run one known ACP program. */
export const PRESETS = {
  'claude-code': () => import('../adapters/claude-code/index.js'),
  'gemini-cli': () => import('../adapters/gemini-cli/index.js'),
  opencode: () => import('../adapters/opencode/index.js'),
};

/** What people call a preset's program: `claude` for `claude-code`. */
export const shortNameOf = (preset: string): string => preset.replace(/-.*/, '');

/** What `use` may name without a path. Each module's default export is a factory. */
export const BUILT_INS: Record<'backend' | 'plugin', Record<string, Load>> = {
  backend: {
    'a2a-peer': () => import('../adapters/a2a-peer/index.js'),
    acp: () => import('../adapters/acp/index.js'),
    ...PRESETS,
    'hermes-peer': () => import('../adapters/hermes-peer/index.js'),
    'codex-app-server': () => import('../adapters/codex/app-server/index.js'),
    'other-nodes': async () => ({ default: (await import('../plugins/postgres/index.js')).otherNodes }),
    'codex-cli': () => import('../adapters/codex/exec/index.js'),
  },
  plugin: {
    'a2a-inbound': () => import('../adapters/a2a-inbound/index.js'),
    'acp-inbound': () => import('../adapters/acp-inbound/index.js'),
    'mcp-outbound': () => import('../adapters/mcp-outbound/index.js'),
    'codex-delivery': () => import('../plugins/codex-delivery/index.js'),
    'execution-preferences': () => import('../plugins/execution-preferences/index.js'),
    'git-diff': () => import('../plugins/git-diff/index.js'),
    'git-worktrees': () => import('../plugins/git-worktrees/index.js'),
    'approval-rules': () => import('../plugins/approval-rules/index.js'),
    budgets: () => import('../plugins/budgets/index.js'),
    'bearer-auth': () => import('../plugins/bearer-auth/index.js'),
    'jwt-auth': () => import('../plugins/jwt-auth/index.js'),
    'push-notifications': () => import('../plugins/push-notifications/index.js'),
    notify: () => import('../plugins/notify/index.js'),
    telemetry: () => import('../plugins/telemetry/index.js'),
    postgres: () => import('../plugins/postgres/index.js'),
    'loop-guard': () => import('../plugins/loop-guard/index.js'),
    console: () => import('../plugins/console/index.js'),
  },
};

type LoadCommand = () => Promise<Command>;

/** The commands of built-in adapters and plugins. They need no config, so they are listed here and not by a factory. */
export const BUILT_IN_COMMANDS = new Map<string, LoadCommand>([
  ['console', async () => (await import('../plugins/console/commands.js')).openConsole],
  ['contexts', async () => (await import('../plugins/git-worktrees/commands.js')).contextsCommand],
  ['copy-to-postgres', async () => (await import('../plugins/postgres/commands.js')).copyToPostgres],
  ['install-skills', async () => (await import('../adapters/codex/commands/index.js')).installSkills],
  [
    'install-hermes-plugin',
    async () => (await import('../adapters/hermes-plugin/commands.js')).installHermesPlugin,
  ],
]);

export type Step = 'init' | 'stop';

/** Commands that run as the last part of one of the CLI's own. */
export const STEPS: Record<Step, LoadCommand[]> = {
  init: [async () => (await import('../plugins/mcp-clients/commands.js')).registerWithClients],
  stop: [async () => (await import('../adapters/codex/app-server/commands.js')).stopDetached],
};

/** What `doctor` checks outside a router that has MCP tools. */
export async function checkClients(call: CommandCall): Promise<Finding[]> {
  return (await import('../plugins/mcp-clients/commands.js')).checkClients(call);
}

/** What `init` proposes as the options of `git-worktrees`, if the folder can have worktrees. */
export async function proposeWorktrees(folder: string): Promise<Proposal | undefined> {
  return (await import('../plugins/git-worktrees/commands.js')).proposalFor(folder);
}

/** The package's own exports, as a config file imports them. But for the root, each is loaded when it is first read. */
export async function ownModules(): Promise<Record<string, unknown>> {
  return {
    'a2a-router': await import('../index.js'),
    get 'a2a-router/http'() {
      return import('../adapters/kits/http/index.js');
    },
    get 'a2a-router/agent-kit'() {
      return import('../adapters/kits/agent/index.js');
    },
    get 'a2a-router/store'() {
      return import('../core/store/index.js');
    },
    get 'a2a-router/adapters'() {
      return import('../adapters/index.js');
    },
    get 'a2a-router/plugins'() {
      return import('../plugins/index.js');
    },
  };
}
