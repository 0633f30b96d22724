import pLimit from 'p-limit';
import type { ContextKey } from './log/records.js';

export interface JobOptions {
  /** Only this node takes the job. */
  node?: string;
  /** It goes before jobs that an earlier router has left in the queue. */
  first?: boolean;
}

/**
 * Hands runnable attempts to free slots. Which attempt of a context is runnable is the core's decision, and
 * adding one twice is harmless: a job that finds nothing to do ends at once.
 */
export interface Queue {
  /** Runs up to `concurrency` jobs of the agent at a time. A job holds its slot until `run` resolves, and is never retried. */
  work(agent: string, concurrency: number, run: (taskId: string) => Promise<void>): Promise<void>;
  add(agent: string, taskId: string, options?: JobOptions): Promise<void>;
  /** Has a node look at one of its contexts at once, without waiting for a slot. */
  nudge(node: string | undefined, context: ContextKey): Promise<void>;
  /** Takes this node's nudges. */
  listen(look: (context: ContextKey) => Promise<void>): Promise<void>;
  /** Starts no more jobs, and resolves once the running ones have had their time to end. */
  drain(): Promise<void>;
  close(): Promise<void>;
}

interface Lane {
  waiting: Set<string>;
  /** Set once the agent works. */
  start?: (taskId: string) => void;
}

/** The default queue. It needs no storage: at start the core adds every runnable attempt again. */
export function inProcessQueue(): Queue {
  const lanes = new Map<string, Lane>();
  const laneOf = (agent: string): Lane => {
    const lane = lanes.get(agent) ?? { waiting: new Set() };
    lanes.set(agent, lane);
    return lane;
  };
  let listener: ((context: ContextKey) => Promise<void>) | undefined;
  let isOpen = true;
  const done = Promise.resolve();
  const close = (): Promise<void> => {
    isOpen = false;
    return done;
  };
  return {
    work(agent, concurrency, run) {
      const limit = pLimit(concurrency);
      const lane = laneOf(agent);
      lane.start = (taskId) =>
        void limit(async () => {
          lane.waiting.delete(taskId);
          if (isOpen) await run(taskId);
        });
      lane.waiting.forEach(lane.start);
      return done;
    },
    add(agent, taskId) {
      const { waiting, start } = laneOf(agent);
      if (waiting.has(taskId)) return done;
      waiting.add(taskId);
      start?.(taskId);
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
