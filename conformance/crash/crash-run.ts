import { rm } from 'node:fs/promises';
import { auditMachine, auditTasks } from './audit.js';
import type { Deploy, Victim } from './deployment.js';
import { Dice } from './dice.js';
import type { Errand } from './errand.js';
import { type Fault, type FaultName, FAULTS } from './faults.js';
import { playRound } from './round.js';
import { setStage, type Stage } from './stage.js';
import { countRound, idlenessOf } from './statistics.js';
import { Tally } from './tally.js';
import { Violation } from './violation.js';

/** The integrity check reads the whole database, so only a fresh one now and then keeps a round's cost level. */
const ROUNDS_PER_STAGE = 50;

export interface CrashOptions {
  kills: number;
  seed: string;
  deploy: Deploy;
  fault?: FaultName;
  /** Ends the run early, and all its processes. */
  signal?: AbortSignal;
  onRound?(report: CrashReport): void;
}

export interface CrashReport {
  seed: string;
  /** The last one that began. A run ends with the first round that has a violation. */
  round: number;
  victim?: string;
  seconds: number;
  tally: Tally;
  violations: Violation[];
  /** After a violation, the state, the logs and the ledger are kept here. */
  folder?: string;
}

/** Each victim comes once before any comes again, in a seeded order. */
function* victimsFrom(all: Victim[], dice: Dice): Generator<Victim, never> {
  for (;;) {
    const left = [...all];
    while (left.length > 0) yield* left.splice(dice.below(left.length), 1);
  }
}

async function playStage(
  stage: Stage,
  options: CrashOptions,
  report: CrashReport,
  signal: AbortSignal,
): Promise<Violation[]> {
  const { tally } = report;
  const began = performance.now() - report.seconds * 1000;
  const last = Math.min(report.round + ROUNDS_PER_STAGE, options.kills);
  const dice = new Dice(options.seed);
  // A planted fault shows only when a router dies.
  const candidates = options.fault ? stage.deployment.victims : stage.victims;
  const victims = victimsFrom(candidates, dice.fork(`victims from ${report.round}`));
  const contexts = new Map<number, string>();
  const all: Errand[] = [];

  await stage.revive();
  while (report.round < last) {
    const number = ++report.round;
    const victim = victims.next().value;
    report.victim = victim.name;
    const round = { number, dice: dice.fork(number), victim, stage, tally, contexts, signal };
    const { errands, killedAt } = await playRound(round);
    const violations = [...(await auditTasks(stage, errands, true)), ...(await auditMachine(stage))];
    const jobs = errands.map(({ job }) => job);
    countRound(tally, stage, jobs, victim, killedAt);
    if (violations.length > 0) return violations;
    all.push(...errands);
    report.seconds = (performance.now() - began) / 1000;
    options.onRound?.(report);
  }

  const violations = await auditTasks(stage, all, false);
  await stage.deployment.stop();
  const strays = await stage.strays();
  if (strays.length > 0)
    violations.push(new Violation('process-left', 'Processes outlived the stop.', strays));
  return violations;
}

export async function crashRun(options: CrashOptions): Promise<CrashReport> {
  const began = performance.now();
  const fault: Fault = options.fault ? FAULTS[options.fault] : {};
  const report: CrashReport = {
    seed: options.seed,
    round: 0,
    seconds: 0,
    tally: new Tally(),
    violations: [],
  };

  while (report.round < options.kills && report.violations.length === 0) {
    const stage = await setStage(options.deploy, fault);
    const over = new AbortController();
    const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
    try {
      report.violations = await playStage(stage, options, report, signal);
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      report.violations = [error];
    } finally {
      over.abort();
      await stage.close();
      if (report.violations.length > 0) report.folder = stage.folder;
      else await rm(stage.folder, { recursive: true, force: true, maxRetries: 5 });
    }
  }
  if (report.violations.length === 0) report.violations = idlenessOf(report.tally);
  return { ...report, seconds: (performance.now() - began) / 1000 };
}
