import type { Agent } from '../api/config.js';
import { isInside } from '../model/paths.js';
import type { Plugin } from '../api/plugin.js';

type Release = () => void;

interface Claimant {
  folder: string;
  /** Set while its turn waits. It is called with `false` if the router stops first. */
  admit?: (isAdmitted: boolean) => void;
}

const overlap = (a: string, b: string): boolean => isInside(a, b) || isInside(b, a);

/** Lets one turn at a time write a workspace, whichever agent it is of, in the order of asking. */
export class WorkspaceLocks {
  /** The turns that write, and those that wait to. */
  private readonly queue: Set<Claimant>;
  private isClosed = false;

  constructor(
    private readonly plugins: Plugin[],
    private readonly resolvePath: (path: string) => string,
    /** Those of the config before a reload, whose turns still count. */
    before?: WorkspaceLocks,
  ) {
    this.queue = before?.queue ?? new Set();
  }

  /** The folder that the agent's turns take turns to write, if any. `addressed` is the agent that a task was sent to. */
  sharedBy(agent: Agent, addressed = agent.name): string | undefined {
    if ((agent.concurrency ?? 1) > 1) return undefined;
    const folder = agent.backend.describe?.().workspace ?? agent.fallback?.describe?.().workspace;
    if (folder === undefined || this.plugins.some((plugin) => plugin.isolates?.(addressed, agent.name)))
      return undefined;
    return this.resolvePath(folder);
  }

  isBusy(folder: string): boolean {
    return [...this.queue].some((claimant) => overlap(claimant.folder, folder));
  }

  /** For a turn that is under way already. */
  seize(folder: string): Release {
    return this.join({ folder });
  }

  /** Resolves once it is this turn's go, or with nothing if the router stops first. */
  take(folder: string): Promise<Release | undefined> {
    if (this.isClosed) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const release = this.join({ folder, admit: (isAdmitted) => resolve(isAdmitted ? release : undefined) });
      this.admitNext();
    });
  }

  close(): void {
    this.isClosed = true;
    for (const claimant of this.queue) claimant.admit?.(false);
  }

  private join(claimant: Claimant): Release {
    this.queue.add(claimant);
    return () => {
      if (this.queue.delete(claimant)) this.admitNext();
    };
  }

  private admitNext(): void {
    const ahead: Claimant[] = [];
    for (const claimant of this.queue) {
      if (claimant.admit && !ahead.some(({ folder }) => overlap(folder, claimant.folder))) {
        claimant.admit(true);
        claimant.admit = undefined;
      }
      ahead.push(claimant);
    }
  }
}
