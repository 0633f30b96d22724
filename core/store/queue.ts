import type { Job, Queue } from './contract.js';

interface Lane {
  /** Oldest first. */
  waiting: Map<string, Job>;
  /** Set once the agent works. */
  worker?: { freeSlots: number; run: (job: Job) => Promise<void> };
}

/** The default queue. It needs no storage: at start the core adds every runnable attempt again. */
export function inProcessQueue(): Queue {
  const lanes = new Map<string, Lane>();
  const laneOf = (agent: string): Lane => {
    const lane = lanes.get(agent) ?? { waiting: new Map() };
    lanes.set(agent, lane);
    return lane;
  };
  let isOpen = true;
  const done = Promise.resolve();
  const close = (): Promise<void> => {
    isOpen = false;
    return done;
  };
  const fillSlots = (lane: Lane): void => {
    const { waiting, worker } = lane;
    for (const job of waiting.values()) {
      if (!isOpen || !worker?.freeSlots) return;
      waiting.delete(job.id);
      worker.freeSlots--;
      const free = (): void => {
        worker.freeSlots++;
        fillSlots(lane);
      };
      worker.run(job).then(free, free);
    }
  };
  return {
    work(agent, concurrency, run) {
      fillSlots(Object.assign(laneOf(agent), { worker: { freeSlots: concurrency, run } }));
      return done;
    },
    add({ id, caller, agent, contextId, runsOn }) {
      const lane = laneOf(runsOn);
      lane.waiting.set(id, { id, caller, agent, contextId });
      fillSlots(lane);
      return done;
    },
    drain: close,
    close,
  };
}
