import type { Backend } from '../backend.js';
import type { Agent } from '../config.js';
import type { TaskRecord } from '../log/records.js';
import { isInside } from '../paths.js';
import type { Plugin } from '../plugin.js';

type Release = () => void;

interface Place {
  folder: string;
  /** Set while its turn waits. It is called with `false` if the router stops first. */
  admit?: (isAdmitted: boolean) => void;
}

const overlap = (a: string, b: string): boolean => isInside(a, b) || isInside(b, a);

/** Lets one turn at a time write a workspace, whichever agent it is of, in the order of asking. */
export class Workspaces {
  /** The turns that write, and those that wait to. */
  private readonly line = new Set<Place>();
  private isClosed = false;

  constructor(
    private readonly plugins: Plugin[],
    private readonly resolvePath: (path: string) => string,
  ) {}

  /** The folder that the agent's turns take turns to write, if any. `addressed` is the agent that a task was sent to. */
  sharedBy(agent: Agent, addressed: TaskRecord['agent'] = agent.name): string | undefined {
    const written = (backend: Backend | undefined): string | undefined => {
      const { workspace, sandbox } = backend?.describe?.() ?? {};
      return sandbox === 'read-only' ? undefined : workspace;
    };
    if ((agent.concurrency ?? 1) > 1) return undefined;
    const folder = written(agent.backend) ?? written(agent.fallback);
    if (folder === undefined || this.plugins.some((plugin) => plugin.isolates?.(addressed))) return undefined;
    return this.resolvePath(folder);
  }

  isBusy(folder: string): boolean {
    return [...this.line].some((place) => overlap(place.folder, folder));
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
    for (const place of this.line) place.admit?.(false);
  }

  private join(place: Place): Release {
    this.line.add(place);
    return () => {
      if (this.line.delete(place)) this.admitNext();
    };
  }

  private admitNext(): void {
    const ahead: Place[] = [];
    for (const place of this.line) {
      if (place.admit && !ahead.some(({ folder }) => overlap(folder, place.folder))) {
        place.admit(true);
        place.admit = undefined;
      }
      ahead.push(place);
    }
  }
}
