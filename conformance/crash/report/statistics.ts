import { stateName } from '../../../core/index.js';
import type { Victim } from '../deployments/deployment.js';
import type { Job } from '../callers/job.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Counters } from './counters.js';
import { Violation } from '../violation.js';

/** Adds a round that is over. A task was open at the kill if the router's own times say so. */
export function countRound(
  counters: Counters,
  { ledger }: Testbed,
  jobs: Job[],
  victim: Victim,
  killedAt: number,
): void {
  const open = jobs.filter(
    ({ final }) =>
      final &&
      Date.parse(String(final.metadata.createdAt)) <= killedAt &&
      Date.parse(final.status.timestamp) > killedAt,
  );
  counters.add('open', victim.name, open.length);
  counters.add('hits', victim.name, Number(open.some(({ plan }) => victim.affects.includes(plan.agent))));

  for (const { plan, final, isOwedWebhook, webhookEvents } of jobs) {
    const { errorCode } = final?.metadata ?? {};
    const cause = typeof errorCode === 'string' ? ` (${errorCode})` : '';
    if (final) counters.add('ends', `${plan.agent} ${stateName(final.status.state)}${cause}`);
    for (const effect of ['message', 'steer', 'command', 'reply'] as const) {
      const times = ledger.count(plan.id, effect);
      if (times > 0) counters.add('ran', `${plan.agent} ${effect}`, times);
    }
    if (plan.trouble) counters.add('ran', `${plan.agent} ${plan.trouble}`, ledger.count(plan.id, 'message'));
    counters.add('webhooks', `${plan.agent} final states owed`, Number(isOwedWebhook));
    counters.add('webhooks', `${plan.agent} events taken`, webhookEvents.length);
  }
}

/** What a run must have done for its silence to mean anything. */
export function coverageGapsOf(counters: Counters): Violation[] {
  const needs: [string, boolean][] = [
    ['Fewer than half of the kills met an open task.', counters.total('hits') * 2 >= counters.total('kills')],
    ['No task of Codex completed.', counters.of('ends', 'codex completed') > 0],
    ['No task of the peer completed.', counters.of('ends', 'peer completed') > 0],
    ['No command ran.', counters.of('ran', 'codex command') > 0],
    ['No call was cut by a kill.', counters.total('retries') > 0],
    [
      'No question was answered.',
      counters.of('operations', 'mcp reply') + counters.of('operations', 'a2a reply') > 0,
    ],
    [
      'No webhook was called.',
      counters.of('webhooks', 'codex events taken') + counters.of('webhooks', 'peer events taken') > 0,
    ],
  ];
  return needs.flatMap(([lack, isMet]) => (isMet ? [] : new Violation('exercised-nothing', lack)));
}
