import Database from 'better-sqlite3';

interface Job {
  /** Runs inside the transaction, and returns what to do once that is on disk. */
  run(): () => void;
  reject(error: unknown): void;
}

export interface CommitEvents {
  /** Runs in the transaction, after its jobs. */
  ending(): void;
  /** The transaction has been undone. Returns what its jobs are rejected with. */
  failed(error: unknown): Error;
}

/** Puts all writes of one event-loop turn in one transaction, so that they share a single fsync. */
export class GroupCommit {
  private readonly jobs: Job[] = [];
  private readonly runAll: (jobs: Job[]) => (() => void)[];

  constructor(
    database: Database.Database,
    private readonly events: CommitEvents,
  ) {
    this.runAll = database.transaction((jobs: Job[]) => {
      const settlers = jobs.map(runAlone);
      events.ending();
      return settlers;
    });
  }

  /** Resolves after the commit. Any error of `work` other than SQLite's must come before its first write. */
  write<T>(work: () => T, committed?: (result: T) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = () => {
        const result = work();
        return () => {
          resolve(result);
          committed?.(result);
        };
      };
      if (this.jobs.push({ run, reject }) === 1) setImmediate(this.flush);
    });
  }

  readonly flush = (): void => {
    const jobs = this.jobs.splice(0);
    if (jobs.length === 0) return;
    let settlers: (() => void)[];
    try {
      settlers = this.runAll(jobs);
    } catch (error) {
      const failure = this.events.failed(error);
      settlers = jobs.map((job) => () => job.reject(failure));
    }
    for (const settle of settlers) settle();
  };
}

/** A refusal concerns one job. An error of SQLite's undoes the whole transaction. */
function runAlone(job: Job): () => void {
  try {
    return job.run();
  } catch (error) {
    if (error instanceof Database.SqliteError) throw error;
    return () => job.reject(error);
  }
}
