import { setTimeout as sleep } from 'node:timers/promises';
import { Logger, makeWorkerUtils, run, type Runner, type TaskList, type WorkerUtils } from 'graphile-worker';
import type pg from 'pg';
import { type ContextKey, errors, type Host, type Queue } from '../../core/index.js';
import { poolFor } from './database.js';

const SCHEMA = 'a2a_router_queue';
/** For when a notification is missed. */
const POLL_MS = 1000;
const CLOSE_MS = 5000;
const NUDGES_AT_ONCE = 4;

const runName = (agent: string, node?: string): string =>
  node === undefined ? `run:${agent}` : `run:${agent}@${node}`;
const within = (ms: number, work: Promise<unknown>): Promise<unknown> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

interface Settings {
  url: string;
  node: string;
  drainSeconds: number;
  log: Host['log'];
}

function optionsFor(pgPool: pg.Pool, { log }: Settings) {
  const logger = new Logger(() => (_level, message) => log.debug({ from: 'graphile-worker' }, message));
  // Only in batches does it try again to complete a job. Otherwise a worker ends when that fails.
  const preset = { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } };
  return {
    pgPool,
    logger,
    preset,
    schema: SCHEMA,
    noHandleSignals: true,
    pollInterval: POLL_MS,
    parsedCronItems: [],
  };
}

/** Workers for some kinds of job. After a long outage graphile-worker stops them, and they are started again. */
class Crew {
  private runner: Runner | undefined;
  private isStopping = false;
  private ended: Promise<void> = Promise.resolve();

  constructor(private readonly begin: () => Promise<Runner>) {}

  async start(): Promise<void> {
    this.runner = await this.begin();
    this.ended = this.keep();
  }

  /** Resolves once the running jobs have ended. */
  stop(): Promise<void> {
    this.isStopping = true;
    this.runner?.stop().catch(() => undefined);
    return this.ended;
  }

  private async keep(): Promise<void> {
    for (;;) {
      await (this.runner?.promise ?? sleep(POLL_MS)).catch(() => undefined);
      if (this.isStopping) return;
      this.runner = await this.begin().catch(() => undefined);
      if (this.isStopping as boolean) void this.stop();
    }
  }
}

/** The queue on graphile-worker. A job for a context that is on a node has that node in its name, so no other takes it. */
export class PostgresQueue implements Queue {
  private readonly workers: Crew[] = [];
  private readonly listeners: Crew[] = [];
  private readonly pools: pg.Pool[] = [];
  private utils: WorkerUtils | undefined;

  constructor(private readonly settings: Settings) {}

  async open(): Promise<void> {
    this.utils = await makeWorkerUtils(optionsFor(this.newPool(), this.settings));
    await this.utils.cleanup({ tasks: ['DELETE_PERMAFAILED_JOBS'] });
  }

  work(agent: string, concurrency: number, runJob: (taskId: string) => Promise<void>): Promise<void> {
    const job = (payload: unknown): Promise<void> => runJob((payload as { taskId: string }).taskId);
    return this.hire(this.workers, concurrency, {
      [runName(agent)]: job,
      [runName(agent, this.settings.node)]: job,
    });
  }

  add(agent: string, taskId: string, node?: string): Promise<void> {
    return this.addJob(runName(agent, node), { taskId }, taskId);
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
    return this.hire(this.listeners, NUDGES_AT_ONCE, { [`nudge@${node}`]: job });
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
    await within(CLOSE_MS, Promise.all(this.pools.splice(0).map((pool) => pool.end())));
  }

  private newPool(): pg.Pool {
    const pool = poolFor(this.settings.url, { max: 3 });
    this.pools.push(pool);
    return pool;
  }

  private hire(crews: Crew[], concurrency: number, taskList: TaskList): Promise<void> {
    const options = { ...optionsFor(this.newPool(), this.settings), concurrency, taskList };
    const crew = new Crew(() => run({ ...options }));
    crews.push(crew);
    return crew.start();
  }

  /** A job that waits under the same key is replaced, and keeps its place. */
  private async addJob(name: string, payload: object, jobKey: string): Promise<void> {
    if (!this.utils) throw errors.routerStopping();
    await this.utils
      .addJob(name, payload, { jobKey, jobKeyMode: 'preserve_run_at', maxAttempts: 1 })
      .catch((error: unknown) => {
        throw errors.storeUnavailable(error);
      });
  }
}
