import type { TObject } from 'typebox';

type Load = () => Promise<{ default: { schema: TObject } }>;

/** What `use` may name without a path. Each module's default export is a factory. */
export const BUILT_INS: Record<'backend' | 'plugin', Record<string, Load>> = {
  backend: {
    'a2a-peer': () => import('../adapters/a2a-peer/index.js'),
    acp: () => import('../adapters/acp/index.js'),
    'hermes-peer': () => import('../adapters/hermes-peer/index.js'),
    'codex-app-server': () => import('../adapters/codex/app-server/index.js'),
    'other-nodes': () => import('../plugins/postgres/other-nodes.js'),
    'codex-cli': () => import('../adapters/codex/exec/index.js'),
  },
  plugin: {
    'a2a-inbound': () => import('../adapters/a2a-inbound/index.js'),
    'mcp-outbound': () => import('../adapters/mcp-outbound/index.js'),
    'codex-delivery': () => import('../plugins/codex-delivery/index.js'),
    'execution-preferences': () => import('../plugins/execution-preferences/index.js'),
    'git-diff': () => import('../plugins/git-diff/index.js'),
    'git-worktrees': () => import('../plugins/git-worktrees/index.js'),
    'bearer-auth': () => import('../plugins/bearer-auth/index.js'),
    'push-notifications': () => import('../plugins/push-notifications/index.js'),
    telemetry: () => import('../plugins/telemetry/index.js'),
    postgres: () => import('../plugins/postgres/index.js'),
    'loop-guard': () => import('../plugins/loop-guard/index.js'),
    console: () => import('../plugins/console/index.js'),
  },
};

/** The package's own exports, as a config file imports them. */
export async function ownModules(): Promise<Record<string, unknown>> {
  return {
    'a2a-router': await import('../index.js'),
    'a2a-router/http': await import('../adapters/kits/http/index.js'),
    'a2a-router/agent-kit': await import('../adapters/kits/agent/index.js'),
    'a2a-router/store': await import('../core/store/index.js'),
    'a2a-router/adapters': await import('../adapters/index.js'),
    'a2a-router/plugins': await import('../plugins/index.js'),
  };
}
