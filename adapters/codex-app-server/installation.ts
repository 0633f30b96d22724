import type { Host } from '../../core/index.js';
import type { AppServer } from './app-server.js';
import type { Settings } from './options.js';
import { PROFILE_NAME } from './permissions.js';
import { assertSafe, type Profile, profileOf } from './profile.js';
import type { ThreadSetup } from './threads.js';
import { TurnLocks } from './turn-locks.js';
import type { WarmServer } from './warm-server.js';

/** What the tasks of one started backend share. */
export class Installation {
  readonly locks = new TurnLocks();
  profile: Profile | undefined;
  loggedIn = true;

  constructor(
    readonly host: Host,
    readonly settings: Settings,
    readonly warm: WarmServer,
  ) {}

  async setUp(server: AppServer): Promise<{ profile: Profile; setup: ThreadSetup }> {
    const { host, settings } = this;
    const profile = (this.profile ??= await profileOf(server.connection, host, settings));
    this.loggedIn = await server.isLoggedIn();
    const params = {
      approvalPolicy: settings.approvalPolicy,
      // The user's Codex may be set to have a model grant its approvals.
      approvalsReviewer: 'user',
      ...(profile.permissions ? { permissions: PROFILE_NAME } : { sandbox: profile.sandbox }),
      config: {
        'tools.update_plan.enabled': profile.plans,
        [`permissions.${PROFILE_NAME}`]: profile.permissions,
      },
    };
    const profiles = profile.permissions && { own: PROFILE_NAME, base: profile.permissions.extends };
    return { profile, setup: { params, profiles, verify: (opened) => assertSafe(host, settings, opened) } };
  }
}
