import Database from 'better-sqlite3';
import { errors } from '../errors.js';

interface Job {
  /** Runs inside the transaction, and returns what to do once that is on disk. */
  run(): () => void;
  reject(error: unknown): void;
}

/** Puts all writes of one event-loop turn in one transaction, so that they share a single fsync. */
export class GroupCommit {
  private jobs: Job[] = [];
  private readonly runAll: (jobs: Job[]) => (() => void)[];

  constructor(private readonly database: Database.Database) {
    this.runAll = database.transaction((jobs: Job[]) => jobs.map(runAlone));
  }

  /** Resolves after the commit. Any error of `work` other than SQLite's must come before its first write. */
  write<T>(work: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = () => {
        const result = work();
        return () => {
          resolve(result);
        };
      };
      if (this.jobs.push({ run, reject }) === 1) setImmediate(this.flush);
    });
  }

  readonly flush = (): void => {
    const jobs = this.jobs.splice(0);
    if (jobs.length === 0) return;
    try {
      for (const settle of this.runAll(jobs)) settle();
    } catch (error) {
      const failure = this.database.open ? errors.storeUnavailable(error) : errors.routerStopping();
      for (const job of jobs) job.reject(failure);
    }
  };
}

/** A refusal concerns one job. An error of SQLite's undoes the whole transaction. */
function runAlone(job: Job): () => void {
  try {
    return job.run();
  } catch (error) {
    if (error instanceof Database.SqliteError) throw error;
    return () => {
      job.reject(error);
    };
  }
}
