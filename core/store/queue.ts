import type { Job, Queue } from './contract.js';

interface AgentQueue {
  /** Oldest first. */
  waiting: Map<string, Job>;
  /** Turns that have begun. They go first, since their work may be running. */
  urgent: Map<string, Job>;
  running: number;
  /** Set once the agent works. */
  worker?: { slots: number; run: (job: Job) => Promise<void> };
}

/** The default queue. It needs no storage: at start the core adds every runnable task again. */
export function inProcessQueue(): Queue {
  const queues = new Map<string, AgentQueue>();
  const queueOf = (agent: string): AgentQueue => {
    const queue = queues.get(agent) ?? { waiting: new Map(), urgent: new Map(), running: 0 };
    queues.set(agent, queue);
    return queue;
  };
  let isOpen = true;
  const done = Promise.resolve();
  const close = (): Promise<void> => {
    isOpen = false;
    return done;
  };
  const fillSlots = (queue: AgentQueue): void => {
    const { worker } = queue;
    while (isOpen && worker && queue.running < worker.slots) {
      const jobs = queue.urgent.size > 0 ? queue.urgent : queue.waiting;
      const [job] = jobs.values();
      if (!job) return;
      jobs.delete(job.id);
      queue.running++;
      const free = (): void => {
        queue.running--;
        fillSlots(queue);
      };
      worker.run(job).then(free, free);
    }
  };
  return {
    work(agent, concurrency, run) {
      fillSlots(Object.assign(queueOf(agent), { worker: { slots: concurrency, run } }));
      return done;
    },
    add({ id, caller, agent, contextId, runsOn, status }) {
      const queue = queueOf(runsOn);
      const jobs = status.state === 'TASK_STATE_WORKING' ? queue.urgent : queue.waiting;
      jobs.set(id, { id, caller, agent, contextId });
      fillSlots(queue);
      return done;
    },
    drain: close,
    close,
  };
}
