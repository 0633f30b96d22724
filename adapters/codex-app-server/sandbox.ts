import type { Host, Sandbox } from '../../core/index.js';
import type { Connection } from './connection.js';
import type { OpenedThread } from './protocol.js';

const MODES: Record<OpenedThread['sandbox']['type'], Sandbox> = {
  readOnly: 'read-only',
  workspaceWrite: 'workspace-write',
  dangerFullAccess: 'danger-full-access',
  externalSandbox: 'danger-full-access',
};

/** The sandbox in force, and the thread params that select it. */
export interface SandboxChoice {
  mode: Sandbox;
  params: { sandbox: Sandbox } | { permissions: string };
}

/** Throws if Codex, in the sandbox that it reports, could rewrite the router's own files. */
export function assertSafe(host: Host, workspace: string, { sandbox }: OpenedThread): void {
  if (sandbox.type !== 'readOnly') host.assertOutOfReach([workspace, ...(sandbox.writableRoots ?? [])]);
}

/**
 * Asks Codex which sandbox a thread in `workspace` gets. Its config does not tell: a trusted project
 * defaults to workspace-write, and any other to read-only.
 */
export async function chooseSandbox(
  connection: Connection,
  host: Host,
  workspace: string,
  sandbox?: Sandbox,
): Promise<SandboxChoice> {
  // No MCP server is started for this. One of them may be the relay to this very router, which has yet to start.
  const { config: found } = await connection.request('config/read', { cwd: workspace });
  const off = Object.keys(found.mcp_servers ?? {}).map((name) => [name, { enabled: false }] as const);
  const config = { mcp_servers: Object.fromEntries(off) };
  const opened = await connection.request('thread/start', { sandbox, config, ephemeral: true });
  await connection.request('thread/unsubscribe', { threadId: opened.thread.id });
  assertSafe(host, workspace, opened);

  const mode = MODES[opened.sandbox.type];
  // Naming a mode would drop the further rules of the user's permission profile.
  const profile = sandbox ? undefined : opened.activePermissionProfile?.id;
  return { mode, params: profile ? { permissions: profile } : { sandbox: mode } };
}
