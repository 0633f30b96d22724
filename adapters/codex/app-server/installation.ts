import { hash } from 'node:crypto';
import type { Host } from '../../../core/index.js';
import type { WarmAgent } from '../../kits/agent/index.js';
import { assertSafe, type Profile, profileOf } from '../client/profile.js';
import type { OpenedThread } from '../client/protocol.js';
import type { Settings } from '../options.js';
import {
  type BaseSandbox,
  Confinement,
  type Permissions,
  PROFILE_NAME,
  type TurnScope,
} from '../sandbox/permissions.js';
import type { AppServer } from './app-server.js';
import type { ThreadSetup } from './threads/threads.js';
import { TurnLocks } from './threads/turn-locks.js';

/** What the tasks of one started backend share. */
export class Installation {
  readonly locks = new TurnLocks();
  profile: Profile | undefined;
  loggedIn = true;
  private confinement: Confinement | undefined;

  constructor(
    readonly host: Host,
    readonly settings: Settings,
    readonly warm: WarmAgent<AppServer>,
  ) {}

  async setUp(server: AppServer, turn?: TurnScope): Promise<{ profile: Profile; setup: ThreadSetup }> {
    const { host, settings } = this;
    const profile = (this.profile ??= await profileOf(server.connection, host, settings));
    this.confinement ??= new Confinement(profile.base, settings, host);
    this.loggedIn = await server.isLoggedIn();
    const permissions = await this.confinement.permissionsFor(turn);
    // Codex reports a thread's profile by name only, so the name has to tell one set of rules from another.
    const name = `${PROFILE_NAME}_${hash('sha256', JSON.stringify([permissions])).slice(0, 16)}`;
    const params = {
      approvalPolicy: settings.approvalPolicy,
      // The user's Codex may be set to have a model grant its approvals.
      approvalsReviewer: 'user',
      ...(permissions ? { permissions: name } : { sandbox: profile.sandbox }),
      config: {
        'tools.update_plan.enabled': profile.plans,
        ...(permissions && this.confinement.configWith(name, permissions)),
      },
    };
    const profiles = permissions && { own: name, base: permissions.extends };
    const verify = ({ sandbox }: OpenedThread): void =>
      assertSafe(host, settings, withoutGrants(sandbox, profile.base, permissions));
    return { profile, setup: { params, profiles, verify } };
  }
}

/** Codex counts the folders that the router has pinned or opened among the writable ones, even in a read-only sandbox. */
function withoutGrants(
  reported: OpenedThread['sandbox'],
  base: BaseSandbox,
  permissions: Permissions | undefined,
): OpenedThread['sandbox'] {
  const writableRoots = reported.writableRoots?.filter((root) => permissions?.filesystem[root] !== 'write');
  const hasOnlyGrants = writableRoots?.length === 0 && reported.writableRoots?.length !== 0;
  const isStillReadOnly = base.sandbox.type === 'readOnly' && hasOnlyGrants;
  return isStillReadOnly ? { ...reported, type: 'readOnly' } : { ...reported, writableRoots };
}
