import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../core/control/index.js';
import type { Victim } from './deployments/deployment.js';
import type { SeededRandom } from './seeded-random.js';
import { JobRunner } from './callers/job-runner.js';
import { Job } from './callers/job.js';
import { RetryingClient } from './callers/retrying-client.js';
import { type AgentName, planOf } from './callers/plan.js';
import type { Testbed } from './testbed/testbed.js';
import type { Counters } from './report/counters.js';
import { Violation } from './violation.js';

/** The agent of each caller. */
const CALLERS: AgentName[] = ['codex', 'codex', 'codex', 'peer', 'peer', 'peer'];

/** About as many as an agent's callers see until each has finished a job. */
const MAX_OBSERVATIONS = 36;
const MAX_JITTER_MS = 50;

export interface Round {
  number: number;
  random: SeededRandom;
  victim: Victim;
  testbed: Testbed;
  counters: Counters;
  /** Each caller's latest context. */
  contexts: Map<number, string>;
  /** Ends the callers of a run that is over. */
  signal: AbortSignal;
}

/**
 * Each caller runs one job after another until the victim is killed, and then sees its last one through. The moment is
 * counted in what the callers have seen, not in time, so a slow machine is hit at the same points of its work as a fast one.
 */
export async function runRound(round: Round): Promise<{ runners: JobRunner[]; killedAt: number }> {
  const { number, random, victim, testbed, counters, contexts, signal } = round;
  const runners: JobRunner[] = [];
  const watched = random.pick(victim.affects.length > 0 ? victim.affects : CALLERS);
  const due = deferred();
  let observationsToGo = 1 + random.below(MAX_OBSERVATIONS);
  const jitterMs = random.below(MAX_JITTER_MS);
  const reloadAt = random.oneIn(2) ? random.below(observationsToGo) : undefined;
  let isOver = false;

  function reload(): void {
    for (const node of testbed.deployment.nodes()) node.reload();
    counters.add('operations', 'reload');
  }

  async function keepCalling(agent: AgentName, callerIndex: number): Promise<void> {
    for (let turn = 0; !isOver; turn++) {
      const id = `r${number}-${agent}${callerIndex}-${turn}`;
      const own = random.fork(id);
      const plan = planOf(id, agent, own);
      const contextId = (plan.followsUp ? contexts.get(callerIndex) : undefined) ?? `context-${id}`;
      contexts.set(callerIndex, contextId);
      const job = new Job(plan, contextId, () => {
        if (agent !== watched) return;
        if (--observationsToGo === reloadAt) reload();
        if (observationsToGo === 0) due.resolve();
      });
      const runner = new JobRunner(
        job,
        new RetryingClient(testbed.deployment, own, counters, signal),
        testbed,
      );
      runners.push(runner);
      await sleep(plan.startMs);
      await runner.run();
    }
  }

  async function killVictim(): Promise<number> {
    await due.promise;
    await sleep(jitterMs, undefined, { signal });
    const killedAt = Date.now();
    const wasAlive = await victim.kill();
    isOver = true;
    if (!wasAlive) throw new Violation('no-restart', `There was no ${victim.name} to kill.`);
    counters.add('kills', victim.name);
    signal.throwIfAborted();
    await testbed.restart();
    return killedAt;
  }

  const [killedAt] = await Promise.all([killVictim(), ...CALLERS.map(keepCalling)]);
  for (const { job } of runners) if (victim.affects.includes(job.plan.agent)) job.affectedAt = killedAt;
  return { runners, killedAt };
}
