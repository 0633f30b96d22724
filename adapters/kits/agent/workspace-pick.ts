import {
  type BackendDescription,
  type Host,
  isRecord,
  type Message,
  type Router,
  RouterError,
} from '../../../core/index.js';

/** The key of a message's metadata that picks where its job is done, and the A2A extension that a card declares. */
export const WORKSPACE_URI = 'urn:a2a-router:workspace:v1';

/** What a plugin that obeys a message's pick offers others, as `host.services.get('workspaces')`. */
export interface WorkspacesService {
  /** The names that the caller, or without one anybody, may pick. `undefined` if the agent takes no pick at all. */
  repositoriesFor(agent: string, caller?: string): string[] | undefined;
}

declare module '../../../core/index.js' {
  interface Services {
    workspaces: WorkspacesService;
  }
}

/** A peer gets a message's metadata as it is, and decides for itself. */
export const isPeer = ({ endpoint }: BackendDescription): boolean => endpoint !== undefined;

/** What a message picks, unchecked and without its nulls. `undefined` if that is nothing. */
export function pickIn({ metadata }: Message): unknown {
  const given = metadata?.[WORKSPACE_URI] ?? undefined;
  if (!isRecord(given)) return given;
  const set = Object.entries(given).filter(([, value]) => value !== undefined && value !== null);
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

export const pickUnsupported = (agent: string): RouterError =>
  new RouterError(
    'WORKSPACE_UNSUPPORTED',
    `"${agent}" has no worktrees, so a message cannot pick its repository, base or from. Send it without them, or have the owner give the agent the plugin git-worktrees.`,
    { field: 'message.metadata' },
  );

/** A pick that no plugin obeys would leave the job to run in another repository than its caller meant. */
export function refuseUnheededPicks(router: Router, { services }: Host): void {
  const { admit, prepare } = router.hooks.task;
  admit.tap('workspace-pick', ({ message, agent }) => {
    if (pickIn(message) === undefined || isPeer(router.describe(agent))) return;
    if (!services.get('workspaces')?.repositoriesFor(agent)) throw pickUnsupported(agent);
  });
  // A fallback or a `route` hook can give a peer's task to another backend.
  prepare.tap('workspace-pick', ({ message, backend, metadata }) => {
    if (pickIn(message) !== undefined && !isPeer(backend) && metadata.workspace === undefined)
      throw pickUnsupported(backend.name);
  });
}
