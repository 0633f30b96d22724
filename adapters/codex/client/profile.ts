import { ConfigError, type Host, isRecord, type Model } from '../../../core/index.js';
import { assertOutOfReach, type Sandbox } from '../../kits/agent/index.js';
import type { Settings } from '../options.js';
import type { BaseSandbox } from '../sandbox/permissions.js';
import { windowsSandboxIn } from '../sandbox/windows.js';
import type { Connection } from './connection.js';
import type { OpenedThread, Results } from './protocol.js';

const MODES: Record<OpenedThread['sandbox']['type'], Sandbox> = {
  readOnly: 'read-only',
  workspaceWrite: 'workspace-write',
  dangerFullAccess: 'danger-full-access',
  externalSandbox: 'danger-full-access',
};

/** How Codex works in the workspace. It is found out once, so that what `start` has printed stays true. */
export interface Profile {
  sandbox: Sandbox;
  base: BaseSandbox;
  model: string;
  effort: string | null;
  models: Model[];
  /** The user has not turned the plan tool off. */
  plans: boolean;
}

/** Throws if Codex, in the sandbox that it reports, could rewrite the router's files or answer its own approvals. */
export function assertSafe(
  host: Host,
  { workspace, approvalPolicy }: Settings,
  sandbox: OpenedThread['sandbox'],
): void {
  if (sandbox.type !== 'readOnly') assertOutOfReach(host, [workspace, ...(sandbox.writableRoots ?? [])]);
  if (
    approvalPolicy !== 'never' &&
    (MODES[sandbox.type] === 'danger-full-access' || sandbox.networkAccess === true)
  ) {
    const message =
      `"${approvalPolicy}" needs a sandbox without network access: from this one, Codex could call the router and ` +
      'approve its own requests. Narrow the sandbox, or set "never".';
    throw new ConfigError([{ path: 'approvalPolicy', message }]);
  }
}

async function catalogOf(connection: Connection, { model, reasoningEffort }: OpenedThread): Promise<Model[]> {
  const listed: Results['model/list']['data'] = [];
  let cursor: string | null = null;
  do {
    const page: Results['model/list'] = await connection.request('model/list', { cursor });
    listed.push(...page.data);
    cursor = page.nextCursor;
  } while (cursor);

  const models = listed.map((entry) => ({
    id: entry.model,
    isDefault: entry.model === model,
    efforts: entry.supportedReasoningEfforts.map((option) => option.reasoningEffort),
    defaultEffort: (entry.model === model ? reasoningEffort : null) ?? entry.defaultReasoningEffort,
  }));
  // The catalog is OpenAI's, whatever the provider serves.
  const own = {
    id: model,
    isDefault: true,
    efforts: reasoningEffort ? [reasoningEffort] : [],
    defaultEffort: reasoningEffort ?? undefined,
  };
  return models.some(({ isDefault }) => isDefault) ? models : [own, ...models];
}

function folderIn(config: Record<string, unknown>, key: string): string | undefined {
  return typeof config[key] === 'string' ? config[key] : undefined;
}

function passesSecrets({ shell_environment_policy: policy }: Record<string, unknown>): boolean {
  return isRecord(policy) && policy.ignore_default_excludes === true;
}

/**
 * Asks Codex by opening a thread. Its config does not tell: a trusted project defaults to workspace-write, and
 * any other to read-only.
 */
export async function profileOf(connection: Connection, host: Host, settings: Settings): Promise<Profile> {
  const { workspace, sandbox } = settings;
  // No MCP server is started for this. One of them may be the relay to this very router, which has yet to start.
  const { config: found } = await connection.request('config/read', { cwd: workspace });
  const off = Object.keys(found.mcp_servers ?? {}).map((name) => [name, { enabled: false }] as const);
  const opened = await connection.request('thread/start', {
    sandbox,
    config: { mcp_servers: Object.fromEntries(off) },
    ephemeral: true,
  });
  await connection.request('thread/unsubscribe', { threadId: opened.thread.id });
  assertSafe(host, settings, opened.sandbox);

  return {
    sandbox: MODES[opened.sandbox.type],
    base: {
      sandbox: opened.sandbox,
      activePermissionProfile: opened.activePermissionProfile,
      databaseFolder: folderIn(found, 'sqlite_home'),
      logFolder: folderIn(found, 'log_dir'),
      passesSecrets: passesSecrets(found),
      windowsSandbox: windowsSandboxIn(found, MODES[opened.sandbox.type]),
    },
    model: opened.model,
    effort: opened.reasoningEffort,
    models: await catalogOf(connection, opened),
    plans: found.tools?.update_plan?.enabled !== false,
  };
}
