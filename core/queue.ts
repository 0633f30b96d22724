import pLimit from 'p-limit';
import type { ContextKey } from './log/records.js';

/**
 * Hands runnable attempts to free slots. Which attempt of a context is runnable is the core's decision, and
 * adding one twice is harmless: a job that finds nothing to do ends at once.
 */
export interface Queue {
  /** Runs up to `concurrency` jobs of the agent at a time. A job holds its slot until `run` resolves, and is never retried. */
  work(agent: string, concurrency: number, run: (taskId: string) => Promise<void>): Promise<void>;
  /** With a `node`, only that one takes the job. */
  add(agent: string, taskId: string, node?: string): Promise<void>;
  /** Has a node look at one of its contexts at once, without waiting for a slot. */
  nudge(node: string | undefined, context: ContextKey): Promise<void>;
  /** Takes this node's nudges. */
  listen(look: (context: ContextKey) => Promise<void>): Promise<void>;
  /** Starts no more jobs, and resolves once the running ones have had their time to end. */
  drain(): Promise<void>;
  close(): Promise<void>;
}

/** The default queue. It needs no storage: at start the core adds every runnable attempt again. */
export function inProcessQueue(): Queue {
  const lanes = new Map<string, (taskId: string) => void>();
  let listener: ((context: ContextKey) => Promise<void>) | undefined;
  const done = Promise.resolve();
  const close = (): Promise<void> => {
    lanes.clear();
    return done;
  };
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
      return done;
    },
    add(agent, taskId) {
      lanes.get(agent)?.(taskId);
      return done;
    },
    nudge: (_node, context) => listener?.(context) ?? done,
    listen(look) {
      listener = look;
      return done;
    },
    drain: close,
    close,
  };
}
