import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../core/control/index.js';
import type { Victim } from './deployment.js';
import type { Dice } from './dice.js';
import { Errand } from './errand.js';
import { Job } from './job.js';
import { Line } from './line.js';
import { type AgentName, planOf } from './plan.js';
import type { Stage } from './stage.js';
import type { Tally } from './tally.js';
import { Violation } from './violation.js';

/** The agent of each caller. */
const CALLERS: AgentName[] = ['codex', 'codex', 'codex', 'peer', 'peer', 'peer'];

/** About as many as an agent's callers see until each has finished a job. */
const MAX_SIGHTINGS = 36;
const MAX_JITTER_MS = 50;

export interface Round {
  number: number;
  dice: Dice;
  victim: Victim;
  stage: Stage;
  tally: Tally;
  /** Each caller's latest context. */
  contexts: Map<number, string>;
  /** Ends the callers of a run that is over. */
  signal: AbortSignal;
}

/**
 * Each caller runs one job after another until the victim is killed, and then sees its last one through. The moment is
 * counted in what the callers have seen, not in time, so a slow machine is hit at the same stages of work as a fast one.
 */
export async function playRound(round: Round): Promise<{ errands: Errand[]; killedAt: number }> {
  const { number, dice, victim, stage, tally, contexts, signal } = round;
  const errands: Errand[] = [];
  const watched = dice.pick(victim.harms.length > 0 ? victim.harms : CALLERS);
  const due = deferred();
  let sightingsToGo = 1 + dice.below(MAX_SIGHTINGS);
  const jitterMs = dice.below(MAX_JITTER_MS);
  let isOver = false;

  async function keepCalling(agent: AgentName, seat: number): Promise<void> {
    for (let turn = 0; !isOver; turn++) {
      const id = `r${number}-${agent}${seat}-${turn}`;
      const own = dice.fork(id);
      const plan = planOf(id, agent, own);
      const contextId = (plan.followsUp ? contexts.get(seat) : undefined) ?? `context-${id}`;
      contexts.set(seat, contextId);
      const job = new Job(plan, contextId, () => {
        if (agent === watched && --sightingsToGo === 0) due.resolve();
      });
      const errand = new Errand(job, new Line(stage.deployment, own, tally, signal), stage);
      errands.push(errand);
      await sleep(plan.startMs);
      await errand.run();
    }
  }

  async function strike(): Promise<number> {
    await due.promise;
    await sleep(jitterMs, undefined, { signal });
    const killedAt = Date.now();
    const wasAlive = await victim.kill();
    isOver = true;
    if (!wasAlive) throw new Violation('no-restart', `There was no ${victim.name} to kill.`);
    tally.add('kills', victim.name);
    signal.throwIfAborted();
    await stage.revive();
    return killedAt;
  }

  const [killedAt] = await Promise.all([strike(), ...CALLERS.map(keepCalling)]);
  for (const { job } of errands) if (victim.harms.includes(job.plan.agent)) job.harmedAt = killedAt;
  return { errands, killedAt };
}
