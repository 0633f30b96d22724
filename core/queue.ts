import pLimit from 'p-limit';

/**
 * Hands runnable attempts to free slots. Which attempt of a context is runnable is the core's decision, and
 * adding one twice is harmless: a job that finds nothing to do ends at once.
 */
export interface Queue {
  /** Runs up to `concurrency` jobs of the agent at a time. A job holds its slot until `run` resolves. */
  work(agent: string, concurrency: number, run: (taskId: string) => Promise<void>): Promise<void>;
  add(agent: string, taskId: string): Promise<void>;
  /** Starts no more jobs. */
  close(): Promise<void>;
}

/** The default queue. It needs no storage: at start the core adds every runnable attempt again. */
export function inProcessQueue(): Queue {
  const lanes = new Map<string, (taskId: string) => void>();
  return {
    work(agent, concurrency, run) {
      const limit = pLimit(concurrency);
      const waiting = new Set<string>();
      lanes.set(agent, (taskId) => {
        if (waiting.has(taskId)) return;
        waiting.add(taskId);
        void limit(async () => {
          waiting.delete(taskId);
          if (lanes.has(agent)) await run(taskId);
        });
      });
      return Promise.resolve();
    },
    add(agent, taskId) {
      lanes.get(agent)?.(taskId);
      return Promise.resolve();
    },
    close() {
      lanes.clear();
      return Promise.resolve();
    },
  };
}
