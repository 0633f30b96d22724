import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Logger, run, type Runner } from 'graphile-worker';
import pLimit, { type LimitFunction } from 'p-limit';
import type pg from 'pg';
import type { Host } from '../../core/index.js';
import { poolFor } from './database.js';

const RETRY_MS = 500;

export interface QueueSettings {
  url: string;
  log: Host['log'];
}

export const within = (ms: number, work: Promise<unknown>): Promise<unknown> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

/** graphile-worker's options, on a pool of their own. */
export function optionsFor({ url, log }: QueueSettings) {
  return {
    pgPool: poolFor(url, { max: 3 }),
    schema: 'a2a_router_queue',
    logger: new Logger(() => (_level, message) => log.debug({ from: 'graphile-worker' }, message)),
    // Outside of a batch, a failure to complete a job is an unhandled rejection.
    preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
    pollInterval: 1000,
    noHandleSignals: true,
    parsedCronItems: [],
  };
}

interface Generation {
  runner: Runner;
  pool: pg.Pool;
  /** It takes no more jobs. */
  over: Promise<unknown>;
}

/**
 * Workers for the jobs of some names. graphile-worker stops taking jobs once it has failed to complete one, as in an
 * outage. New workers then start at once, and share the slots with the jobs that the old ones still run.
 */
export class WorkerPool {
  private readonly slots: LimitFunction;
  private readonly running = new Set<Promise<void>>();
  private generation: Generation | undefined;
  private isStopped = false;

  constructor(
    private readonly settings: QueueSettings,
    private names: string[],
    concurrency: number,
    private readonly job: (payload: unknown) => Promise<void>,
  ) {
    this.slots = pLimit(concurrency);
  }

  get concurrency(): number {
    return this.slots.concurrency;
  }

  /** graphile-worker cannot change either, so new workers start, as after an outage. */
  change(names: string[], concurrency: number): void {
    if (isDeepStrictEqual([names, concurrency], [this.names, this.concurrency])) return;
    this.names = names;
    this.slots.concurrency = concurrency;
    void this.end(this.generation);
  }

  async start(): Promise<void> {
    void this.keep(await this.begin());
  }

  /** Resolves once the running jobs have ended. */
  async stop(): Promise<void> {
    this.isStopped = true;
    void this.end(this.generation);
    await Promise.allSettled(this.running);
  }

  private readonly take = (payload: unknown): Promise<void> => {
    // A job that is dropped here is added again by the next sweep.
    const done = this.slots(() => (this.isStopped ? undefined : this.job(payload))).finally(() =>
      this.running.delete(done),
    );
    this.running.add(done);
    return done;
  };

  private async begin(): Promise<Generation> {
    const options = optionsFor(this.settings);
    const events = new EventEmitter();
    const over = once(events, 'pool:gracefulShutdown');
    const { names, concurrency } = this;
    const taskList = Object.fromEntries(names.map((name) => [name, this.take]));
    try {
      const runner = await run({
        ...options,
        concurrency,
        taskList,
        events,
      });
      const isOutdated = names !== this.names;
      return (this.generation = {
        runner,
        pool: options.pgPool,
        over: isOutdated ? Promise.resolve() : Promise.race([over, runner.promise]).catch(() => undefined),
      });
    } catch (error) {
      await options.pgPool.end();
      throw error;
    }
  }

  private async keep(first: Generation): Promise<void> {
    for (
      let generation: Generation | undefined = first;
      ;
      generation = await this.begin().catch(() => undefined)
    ) {
      if (!this.isStopped) await (generation?.over ?? sleep(RETRY_MS));
      void this.end(generation);
      if (this.isStopped) return;
    }
  }

  private async end(generation: Generation | undefined): Promise<void> {
    if (!generation || generation !== this.generation) return;
    this.generation = undefined;
    await Promise.allSettled([generation.runner.stop(), generation.runner.promise]);
    await generation.pool.end();
  }
}
