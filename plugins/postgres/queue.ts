import { makeWorkerUtils, type WorkerUtils } from 'graphile-worker';
import { type ContextKey, errors } from '../../core/index.js';
import type { Job, Queue, Store, TaskRecord } from '../../core/store/index.js';
import type { PlacedContext } from './placement.js';
import { optionsFor, type QueueSettings, within, WorkerPool } from './worker-pool.js';

const CLOSE_MS = 5000;
const NUDGES_AT_ONCE = 4;

const runName = (agent: string, node?: string): string =>
  node === undefined ? `run:${agent}` : `run:${agent}@${node}`;

export interface NodeSettings extends QueueSettings {
  node: string;
  drainSeconds: number;
  /** Whether this node has the agent's backend. */
  runs: (agent: string) => boolean;
}

/** The queue on graphile-worker. A job for a context that is on a node has that node in its name, so no other takes it. */
export class PostgresQueue implements Queue {
  private readonly workers = new Map<string, WorkerPool>();
  private readonly listeners: WorkerPool[] = [];
  private readonly options: ReturnType<typeof optionsFor>;
  private isDraining = false;
  private utils: WorkerUtils | undefined;

  constructor(
    private readonly settings: NodeSettings,
    private readonly store: Store,
    private readonly mayBegin: () => Promise<void>,
  ) {
    this.options = optionsFor(settings);
  }

  async open(): Promise<void> {
    this.utils = await makeWorkerUtils(this.options);
    await this.utils.cleanup({ tasks: ['DELETE_PERMAFAILED_JOBS'] });
  }

  runs(agent: string): boolean {
    return this.settings.runs(agent);
  }

  async work(agent: string, concurrency: number, runJob: (job: Job) => Promise<void>): Promise<void> {
    // After a reload, an agent may have left this node.
    for (const [name, pool] of this.workers)
      pool.change(this.namesFor(name), name === agent ? concurrency : pool.concurrency);
    if (!this.runs(agent) || this.workers.has(agent)) return;
    const job = async (payload: unknown): Promise<void> => {
      await this.mayBegin();
      // A job that is dropped here is added again by the next sweep.
      const task = await this.store.task((payload as { taskId: string }).taskId).catch(() => undefined);
      if (task) await runJob(task);
    };
    const pool = new WorkerPool(this.settings, this.namesFor(agent), concurrency, job);
    this.workers.set(agent, pool);
    return pool.start();
  }

  /** A turn that had begun goes first, since its work may be running. */
  async add(task: TaskRecord): Promise<void> {
    const context: PlacedContext | undefined = await this.store.context(task);
    const priority = task.status.state === 'TASK_STATE_WORKING' ? -1 : 0;
    await this.addJob(runName(task.runsOn, context?.node), { taskId: task.id }, task.id, priority);
  }

  /** Has a node look at one of its contexts at once, without waiting for a slot. */
  nudge(node: string, { caller, agent, contextId }: ContextKey): Promise<void> {
    const context = { caller, agent, contextId };
    return this.addJob(`nudge@${node}`, context, JSON.stringify([node, context]));
  }

  listen(look: (context: ContextKey) => Promise<void>): Promise<void> {
    const { node, log } = this.settings;
    const job = (context: unknown): Promise<void> =>
      Promise.resolve(context as ContextKey)
        .then(look)
        .catch((err: unknown) => log.error({ err }, 'a context could not be released'));
    const pool = new WorkerPool(this.settings, [`nudge@${node}`], NUDGES_AT_ONCE, job);
    this.listeners.push(pool);
    return pool.start();
  }

  setDraining(isDraining: boolean): void {
    this.isDraining = isDraining;
    for (const [agent, pool] of this.workers) pool.change(this.namesFor(agent), pool.concurrency);
  }

  async drain(): Promise<void> {
    const { drainSeconds, log } = this.settings;
    log.info({ drainSeconds }, 'waiting for running turns to end');
    await within(drainSeconds * 1000, Promise.all([...this.workers.values()].map((pool) => pool.stop())));
  }

  async close(): Promise<void> {
    await within(
      CLOSE_MS,
      Promise.all([...this.workers.values(), ...this.listeners].map((pool) => pool.stop())),
    );
    await this.utils?.release();
    this.utils = undefined;
    await within(CLOSE_MS, this.options.pgPool.end());
  }

  /** The jobs of this node's own contexts are always taken, since its live turns get their answers by them. */
  private namesFor(agent: string): string[] {
    const own = runName(agent, this.settings.node);
    return this.runs(agent) && !this.isDraining ? [runName(agent), own] : [own];
  }

  /** A job that waits under the same key is replaced, and keeps its place. */
  private async addJob(name: string, payload: object, jobKey: string, priority = 0): Promise<void> {
    if (!this.utils) throw errors.routerStopping();
    await this.utils
      .addJob(name, payload, { jobKey, priority, jobKeyMode: 'preserve_run_at', maxAttempts: 1 })
      .catch((error: unknown) => {
        throw errors.storeUnavailable(error);
      });
  }
}
