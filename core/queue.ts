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
  /** Oldest first. */
  waiting: Set<string>;
  /** Set once the agent works. */
  worker?: { freeSlots: number; run: (taskId: string) => Promise<void> };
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
  const fillSlots = (lane: Lane): void => {
    const { waiting, worker } = lane;
    for (const taskId of waiting) {
      if (!isOpen || !worker?.freeSlots) return;
      waiting.delete(taskId);
      worker.freeSlots--;
      const free = (): void => {
        worker.freeSlots++;
        fillSlots(lane);
      };
      worker.run(taskId).then(free, free);
    }
  };
  return {
    work(agent, concurrency, run) {
      fillSlots(Object.assign(laneOf(agent), { worker: { freeSlots: concurrency, run } }));
      return done;
    },
    add(agent, taskId) {
      const lane = laneOf(agent);
      lane.waiting.add(taskId);
      fillSlots(lane);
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
