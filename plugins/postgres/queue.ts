import { makeWorkerUtils, type WorkerUtils } from 'graphile-worker';
import { type ContextKey, errors, type JobOptions, type Queue } from '../../core/index.js';
import { Crew, optionsFor, type QueueSettings, within } from './crew.js';

const CLOSE_MS = 5000;
const NUDGES_AT_ONCE = 4;

const runName = (agent: string, node?: string): string =>
  node === undefined ? `run:${agent}` : `run:${agent}@${node}`;

export interface NodeSettings extends QueueSettings {
  node: string;
  drainSeconds: number;
}

/** The queue on graphile-worker. A job for a context that is on a node has that node in its name, so no other takes it. */
export class PostgresQueue implements Queue {
  private readonly workers: Crew[] = [];
  private readonly listeners: Crew[] = [];
  private readonly options: ReturnType<typeof optionsFor>;
  private utils: WorkerUtils | undefined;

  constructor(
    private readonly settings: NodeSettings,
    private readonly mayBegin: () => Promise<void>,
  ) {
    this.options = optionsFor(settings);
  }

  async open(): Promise<void> {
    this.utils = await makeWorkerUtils(this.options);
    await this.utils.cleanup({ tasks: ['DELETE_PERMAFAILED_JOBS'] });
  }

  work(agent: string, concurrency: number, runJob: (taskId: string) => Promise<void>): Promise<void> {
    const job = (payload: unknown): Promise<void> =>
      this.mayBegin().then(() => runJob((payload as { taskId: string }).taskId));
    const crew = new Crew(
      this.settings,
      [runName(agent), runName(agent, this.settings.node)],
      concurrency,
      job,
    );
    this.workers.push(crew);
    return crew.start();
  }

  add(agent: string, taskId: string, { node, first = false }: JobOptions = {}): Promise<void> {
    return this.addJob(runName(agent, node), { taskId }, taskId, first ? -1 : 0);
  }

  nudge(node = this.settings.node, context: ContextKey): Promise<void> {
    return this.addJob(`nudge@${node}`, context, JSON.stringify([node, context]));
  }

  listen(look: (context: ContextKey) => Promise<void>): Promise<void> {
    const { node, log } = this.settings;
    const job = (context: unknown): Promise<void> =>
      Promise.resolve(context as ContextKey)
        .then(look)
        .catch((err: unknown) => log.error({ err }, 'a context could not be released'));
    const crew = new Crew(this.settings, [`nudge@${node}`], NUDGES_AT_ONCE, job);
    this.listeners.push(crew);
    return crew.start();
  }

  async drain(): Promise<void> {
    const { drainSeconds, log } = this.settings;
    log.info({ drainSeconds }, 'waiting for running turns to end');
    await within(drainSeconds * 1000, Promise.all(this.workers.map((crew) => crew.stop())));
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, Promise.all([...this.workers, ...this.listeners].map((crew) => crew.stop())));
    await this.utils?.release();
    this.utils = undefined;
    await within(CLOSE_MS, this.options.pgPool.end());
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
