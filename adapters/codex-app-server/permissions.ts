import type { OpenedThread } from './protocol.js';

export const PROFILE_NAME = 'a2a_router';

/** A permission profile, as Codex's config has it. */
export interface Permissions {
  extends: string;
  filesystem: Record<string, 'none' | 'read' | 'write'>;
  network?: { enabled: boolean };
}

/**
 * The permissions of the thread, less the router's private files. Full access cannot be narrowed. The state folder is
 * not denied as a whole, since on Linux nothing within a denied folder can be made readable, and attached files are there.
 */
export function permissionsOf(
  { sandbox, activePermissionProfile }: OpenedThread,
  privatePaths: string[],
): Permissions | undefined {
  if (sandbox.type !== 'readOnly' && sandbox.type !== 'workspaceWrite') return undefined;
  const denied = Object.fromEntries(privatePaths.map((path) => [path, 'none'] as const));
  if (activePermissionProfile && !activePermissionProfile.id.startsWith(':'))
    return { extends: activePermissionProfile.id, filesystem: denied };

  if (privatePaths.length === 0) return undefined;
  // A built-in profile takes nothing from the user's `sandbox_workspace_write`.
  return {
    extends: sandbox.type === 'readOnly' ? ':read-only' : ':workspace',
    filesystem: {
      ...(sandbox.excludeSlashTmp && { ':slash_tmp': 'read' }),
      ...(sandbox.excludeTmpdirEnvVar && { ':tmpdir': 'read' }),
      ...Object.fromEntries((sandbox.writableRoots ?? []).map((path) => [path, 'write'] as const)),
      ...denied,
    },
    network: { enabled: sandbox.networkAccess === true },
  };
}
