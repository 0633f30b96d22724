import type { TObject } from 'typebox';

type Load = () => Promise<{ default: { schema: TObject } }>;

/** What `use` may name without a path. Each module's default export is a factory. */
export const BUILT_INS: Record<'backend' | 'plugin', Record<string, Load>> = {
  backend: {
    'codex-app-server': () => import('../adapters/codex-app-server/index.js'),
  },
  plugin: {
    'a2a-inbound': () => import('../adapters/a2a-inbound/index.js'),
  },
};

/** The package's own exports, as a config file imports them. */
export async function ownModules(): Promise<Record<string, unknown>> {
  return {
    'a2a-router': await import('../core/index.js'),
    'a2a-router/adapters': await import('../adapters/index.js'),
  };
}
