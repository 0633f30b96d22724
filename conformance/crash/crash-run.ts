import { rm } from 'node:fs/promises';
import pLimit from 'p-limit';
import { auditMachine, auditTasks, auditTotals } from './audit.js';
import type { Deploy, Victim } from './deployments/deployment.js';
import { SeededRandom } from './seeded-random.js';
import type { JobRunner } from './callers/job-runner.js';
import { type Fault, type FaultName, FAULTS } from './testbed/faults.js';
import { runRound } from './round.js';
import { createTestbed, type Testbed } from './testbed/testbed.js';
import { countRound, coverageGapsOf } from './report/statistics.js';
import { Counters } from './report/counters.js';
import { Violation } from './violation.js';

/** The integrity check reads the whole database, so only a fresh one now and then keeps a round's cost level. */
const ROUNDS_PER_TESTBED = 50;

export interface CrashOptions {
  kills: number;
  /** How many testbeds run side by side. They share nothing but the counters. */
  jobs: number;
  seed: string;
  deploy: Deploy;
  fault?: FaultName;
  /** Ends the run early, and all its processes. */
  signal?: AbortSignal;
  onRound?(report: CrashReport): void;
}

export interface CrashReport {
  seed: string;
  /** How many rounds are done, or else the number of the first with a violation, which ends the run. */
  round: number;
  victim?: string;
  seconds: number;
  counters: Counters;
  violations: Violation[];
  /** After a violation, the state, the logs and the ledger are kept here. */
  folder?: string;
}

/** Each victim comes once before any comes again, in a seeded order. */
function* victimsFrom(all: Victim[], random: SeededRandom): Generator<Victim, never> {
  for (;;) {
    const left = [...all];
    while (left.length > 0) yield* left.splice(random.below(left.length), 1);
  }
}

/** What the testbeds of a run share. */
interface Run {
  options: CrashOptions;
  report: CrashReport;
  began: number;
  /** Aborts once one of them has failed. */
  failed: AbortController;
}

/** The rounds of one testbed. `at` moves on with them. */
interface Batch {
  first: number;
  last: number;
  at: { round: number; victim?: string };
}

function batchesOf({ kills, jobs }: CrashOptions): Batch[] {
  const size = Math.min(ROUNDS_PER_TESTBED, Math.ceil(kills / jobs));
  return Array.from({ length: Math.ceil(kills / size) }, (_, index) => ({
    first: index * size + 1,
    last: Math.min((index + 1) * size, kills),
    at: { round: index * size + 1 },
  }));
}

async function runRounds(
  testbed: Testbed,
  batch: Batch,
  run: Run,
  signal: AbortSignal,
): Promise<Violation[]> {
  const { options, report } = run;
  const { counters } = report;
  const random = new SeededRandom(options.seed);
  // A planted fault shows only when a router dies.
  const candidates = options.fault ? testbed.deployment.victims : testbed.victims;
  const victims = victimsFrom(candidates, random.fork(`victims from ${batch.first - 1}`));
  const contexts = new Map<number, string>();
  const all: JobRunner[] = [];

  await testbed.restart();
  for (let number = batch.first; number <= batch.last; number++) {
    const victim = victims.next().value;
    batch.at = { round: number, victim: victim.name };
    const round = { number, random: random.fork(number), victim, testbed, counters, contexts, signal };
    const { runners, killedAt } = await runRound(round);
    const violations = [...(await auditTasks(testbed, runners, true)), ...(await auditMachine(testbed))];
    const jobs = runners.map(({ job }) => job);
    countRound(counters, testbed, jobs, victim, killedAt);
    if (violations.length > 0 || run.failed.signal.aborted) return violations;
    all.push(...runners);
    report.round++;
    report.seconds = (performance.now() - run.began) / 1000;
    options.onRound?.(report);
  }

  const violations = [...(await auditTasks(testbed, all, false)), ...(await auditTotals(testbed, all))];
  await testbed.deployment.stop();
  const leftovers = await testbed.leftovers();
  if (leftovers.length > 0)
    violations.push(new Violation('process-left', 'Processes outlived the stop.', leftovers));
  return violations;
}

async function runBatch(batch: Batch, run: Run): Promise<void> {
  const { options, report, failed } = run;
  const fault: Fault = options.fault ? FAULTS[options.fault] : {};
  const testbed = await createTestbed(options.deploy, fault);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  try {
    const violations = await runRounds(testbed, batch, run, signal).catch((error: unknown) => {
      if (error instanceof Violation) return [error];
      throw error;
    });
    if (violations.length > 0 && report.violations.length === 0) {
      Object.assign(report, batch.at, { violations, folder: testbed.folder });
      failed.abort();
    }
  } finally {
    over.abort();
    await testbed.close();
    if (report.folder !== testbed.folder)
      await rm(testbed.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function crashRun(options: CrashOptions): Promise<CrashReport> {
  const report: CrashReport = {
    seed: options.seed,
    round: 0,
    seconds: 0,
    counters: new Counters(),
    violations: [],
  };
  const run: Run = { options, report, began: performance.now(), failed: new AbortController() };
  // An error waits until every testbed has closed, so that no process is left.
  await pLimit(options.jobs).map(batchesOf(options), async (batch) => {
    if (!run.failed.signal.aborted)
      await runBatch(batch, run).catch((error: unknown) => run.failed.abort(error));
  });
  if (report.violations.length === 0) {
    run.failed.signal.throwIfAborted();
    report.violations = coverageGapsOf(report.counters);
  }
  return { ...report, seconds: (performance.now() - run.began) / 1000 };
}
