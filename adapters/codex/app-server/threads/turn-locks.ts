import { deferred } from '../../../kits/agent/index.js';

/** The router goes on without a turn that does not stop in time. Its context's next turn must not share the thread with it. */
export class TurnLocks {
  private readonly last = new Map<string, Promise<void>>();

  /** Resolves, once earlier holders of `key` are done, with the way to let go. */
  async take(key: string): Promise<() => void> {
    const earlier = this.last.get(key);
    const mine = deferred();
    this.last.set(key, mine.promise);
    await earlier;
    return () => {
      if (this.last.get(key) === mine.promise) this.last.delete(key);
      mine.resolve();
    };
  }
}
