import type { Host } from '../../../core/index.js';

/** Something that listens, and passes what comes to one user at a time. */
export interface Listener<User> {
  /** From now on it serves this user. Connections stay open. */
  handOver(user: User): void;
  close(): Promise<void>;
}

interface Claim<User> {
  user: User;
  /** Tells the plugins of one config from those of the next. */
  config: Host['config'];
}

interface Held<User, Open> {
  key: string;
  listener: Open;
  holder: Claim<User>;
  /** That of a reload which is under way. */
  successor?: Claim<User>;
}

/**
 * Keeps a listening socket open over a reload, which starts a plugin before it retires the one that has its port.
 * Make one for each kind of listener, at the top of a module.
 */
export class Listeners<User, Open extends Listener<User>> {
  private readonly held = new Set<Held<User, Open>>();

  /**
   * Call it in `start`, and `release` in `stop`. It opens a listener for `user`, unless the running config has one at
   * this `address`. That one is handed over if and when the reload takes effect.
   */
  async take(
    host: Host,
    address: string,
    user: User,
    open: () => Promise<Open>,
  ): Promise<{ listener: Open; release: () => Promise<void> }> {
    host.renewAtReload();
    const key = JSON.stringify([host.stateDir, address]);
    const claim = { user, config: host.config };
    const found = [...this.held].find(
      (one) => one.key === key && one.holder.config !== claim.config && !one.successor,
    );
    if (found) found.successor = claim;
    const held = found ?? { key, listener: await open(), holder: claim };
    this.held.add(held);

    let leaving: Promise<void> | undefined;
    const release = (): Promise<void> => (leaving ??= this.leave(held, claim));
    // Its `stop` may come hours later, and then tells of a failure.
    host.retired.addEventListener('abort', () => void release().catch(() => undefined));
    return { listener: held.listener, release };
  }

  private async leave(held: Held<User, Open>, claim: Claim<User>): Promise<void> {
    const { successor, listener } = held;
    held.successor = undefined;
    if (successor === claim) return;
    if (successor) {
      held.holder = successor;
      listener.handOver(successor.user);
    } else {
      this.held.delete(held);
      await listener.close();
    }
  }
}
