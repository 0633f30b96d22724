import { stateName } from '../../core/index.js';
import type { Victim } from './deployment.js';
import type { Job } from './job.js';
import type { Stage } from './stage.js';
import type { Tally } from './tally.js';
import { Violation } from './violation.js';

/** Adds a round that is over. A task was open at the kill if the router's own times say so. */
export function countRound(
  tally: Tally,
  { ledger }: Stage,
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
  tally.add('open', victim.name, open.length);
  tally.add('hits', victim.name, Number(open.some(({ plan }) => victim.harms.includes(plan.agent))));

  for (const { plan, final, isOwedWebhook, webhookEvents } of jobs) {
    const { errorCode } = final?.metadata ?? {};
    const cause = typeof errorCode === 'string' ? ` (${errorCode})` : '';
    if (final) tally.add('ends', `${plan.agent} ${stateName(final.status.state)}${cause}`);
    for (const deed of ['message', 'command', 'reply'] as const) {
      const times = ledger.count(plan.id, deed);
      if (times > 0) tally.add('ran', `${plan.agent} ${deed}`, times);
    }
    tally.add('webhooks', `${plan.agent} final states owed`, Number(isOwedWebhook));
    tally.add('webhooks', `${plan.agent} events taken`, webhookEvents.length);
  }
}

/** What a run must have done for its silence to mean anything. */
export function idlenessOf(tally: Tally): Violation[] {
  const needs: [string, boolean][] = [
    ['Fewer than half of the kills met an open task.', tally.total('hits') * 2 >= tally.total('kills')],
    ['No task of Codex completed.', tally.of('ends', 'codex completed') > 0],
    ['No task of the peer completed.', tally.of('ends', 'peer completed') > 0],
    ['No command ran.', tally.of('ran', 'codex command') > 0],
    ['No call was cut by a kill.', tally.total('retries') > 0],
    [
      'No question was answered.',
      tally.of('operations', 'mcp reply') + tally.of('operations', 'a2a reply') > 0,
    ],
    [
      'No webhook was called.',
      tally.of('webhooks', 'codex events taken') + tally.of('webhooks', 'peer events taken') > 0,
    ],
  ];
  return needs.flatMap(([lack, isMet]) => (isMet ? [] : new Violation('exercised-nothing', lack)));
}
