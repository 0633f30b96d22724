import { isDeepStrictEqual } from 'node:util';
import { isAsking, isTerminal, type StreamResponse, type Task } from '../../core/index.js';
import { listAt } from '../suite/wire/json.js';
import { answerIn, type Job } from './callers/job.js';
import type { Effect } from './testbed/ledger.js';
import { answerTo } from './callers/plan.js';
import { type CheckName, Violation } from './violation.js';

/** A job that is over, and how often the ledger has each of its effects. */
interface Case {
  job: Job;
  final: Task;
  ran: Record<Effect, number>;
}

type Check = (given: Case) => Iterable<string>;

/** The failures that tell the caller that nothing ran. */
const NOTHING_RAN = ['codex_did_not_start', 'a2a_unreachable', 'prompt_not_kept'];

/** How a script's trouble ends its task. */
const FAILS_WITH = { stall: 'turn_stalled', overspend: 'budget_exceeded', limit: undefined };

const statusIn = (event: StreamResponse | undefined) =>
  event && 'statusUpdate' in event ? event.statusUpdate.status : undefined;

export const hasFinalWebhook = ({ webhookEvents }: Job): boolean =>
  webhookEvents.some((event) => isTerminal(statusIn(event)?.state));

function* lost({ job, final, ran }: Case): Iterable<string> {
  const hasOwnedUp = final.status.state !== 'TASK_STATE_COMPLETED' || final.metadata.steering !== undefined;
  if (job.isSteered && ran.steer === 0 && !hasOwnedUp) yield 'It completed without its steering message.';
  if (job.observations.some(({ taskId }) => taskId !== job.taskId))
    yield 'The same message was given a second task.';
}

function* ranTwice({ job, ran }: Case): Iterable<string> {
  if (ran.message > 1) yield `The backend got the message ${ran.message} times.`;
  if (ran.steer > 1) yield `The backend got the steering message ${ran.steer} times.`;
  if (ran.command > 1) yield `The command ran ${ran.command} times.`;
  // Codex is told of a reply, or of a rule's decision, in a turn of its own whenever it has died since it asked.
  const decisions = job.replies + (job.plan.rule ? 1 : 0);
  // The peer asks once.
  const allowed = job.plan.agent === 'codex' ? decisions : Math.min(job.replies, 1);
  if (ran.reply > allowed) yield `The backend got ${ran.reply} replies, where ${allowed} were due.`;
}

function* ranUnapproved({ job: { plan, replies }, ran }: Case): Iterable<string> {
  if (plan.rule === 'denied' && ran.command > 0) yield 'A command ran that a rule denies.';
  const wasApproved = plan.reply === 'approve' && replies > 0;
  if (plan.asks && !wasApproved && ran.command > 0) yield 'A command ran that nobody had approved.';
}

function* takenBack({ job: { observations }, final }: Case): Iterable<string> {
  for (const { via, status, answer, seenAt } of observations) {
    if (answer !== undefined && answer !== answerIn(final))
      yield `"${via}" showed the finished answer "${answer}", which became "${answerIn(final)}".`;
    if (!status) continue;

    const { state, timestamp, message } = status;
    if (isTerminal(state) && (state !== final.status.state || timestamp !== final.status.timestamp))
      yield `"${via}" showed ${state} of ${timestamp}, which became ${final.status.state} of ${final.status.timestamp}.`;
    if (
      isAsking(state) &&
      message &&
      !final.history?.some(({ messageId }) => messageId === message.messageId)
    )
      yield `"${via}" showed a question that the history lacks.`;

    // Calls that overlap may be answered in any order.
    const older = observations.find(
      (later) =>
        later.calledAt > seenAt &&
        later.status &&
        (later.status.timestamp < timestamp || (isTerminal(state) && later.status.state !== state)),
    );
    if (older)
      yield `"${via}" showed ${state} of ${timestamp}, and a later "${older.via}" went back behind it.`;
  }
}

function* wrongResult({ job, final, ran }: Case): Iterable<string> {
  const { plan } = job;
  const { state, timestamp } = final.status;
  const { errorCode, steering } = final.metadata;
  const expected = plan.trouble && FAILS_WITH[plan.trouble];
  if (state === 'TASK_STATE_COMPLETED') {
    if (answerIn(final) !== answerTo(plan))
      yield `The answer is "${answerIn(final)}", not "${answerTo(plan)}".`;
    if (ran.message === 0) yield 'It completed, but no backend got the message.';
    if (plan.rule && job.replies > 0) yield 'Its caller was asked what a rule decides.';
    const isGranted = plan.asks ? plan.reply === 'approve' : plan.rule !== 'denied';
    if (plan.command && isGranted && ran.command === 0) yield 'It completed, but its command never ran.';
  } else if (state === 'TASK_STATE_CANCELED') {
    if (!job.cancelSent) yield 'It was canceled, but not by its caller.';
  } else if (errorCode === 'provider_rate_limited') {
    yield 'It failed at a limit that it was to wait out.';
  } else if (Date.parse(timestamp) < (job.affectedAt ?? Infinity) && !(expected && errorCode === expected)) {
    yield `It ended as ${state}, which no kill explains.`;
  }
  if (ran.steer > 0 && listAt(steering, 'undelivered').length > 0)
    yield 'It says that the steering message did not arrive, but the backend got it.';
  const isFirstTurn = job.replies === 0 && !job.isSteered && plan.trouble !== 'limit';
  if (NOTHING_RAN.includes(String(errorCode)) && isFirstTurn && ran.message > 0)
    yield 'Its failure says that nothing ran, but the backend got the message.';
}

function* webhook({ job, final }: Case): Iterable<string> {
  if (!job.isOwedWebhook && job.webhookEvents.length === 0) return;
  // Delivery is at least once, so the order is that of first arrivals.
  const events = [...new Map(job.webhookEvents.map((event) => [JSON.stringify(event), event])).values()];
  const times = events.flatMap((event) => statusIn(event)?.timestamp ?? []);
  if (!isDeepStrictEqual(times, times.toSorted()))
    yield `The webhook got statuses out of order: ${times.join(', ')}.`;
  if (events.some((event) => !JSON.stringify(event).includes(`"taskId":"${final.id}"`)))
    yield "The webhook got another task's event.";
  const isDue = job.isOwedWebhook || hasFinalWebhook(job);
  if (isDue && !isDeepStrictEqual(statusIn(events.at(-1)), final.status))
    yield `The webhook's last event is not the final state, but ${JSON.stringify(events.at(-1) ?? null)}.`;
}

const CHECKS: [CheckName, Check][] = [
  ['lost', lost],
  ['ran-twice', ranTwice],
  ['ran-unapproved', ranUnapproved],
  ['taken-back', takenBack],
  ['wrong-result', wrongResult],
  ['webhook', webhook],
];

/** The first finding of each check on a job that is over. */
export function judge(job: Job, count: (id: string, effect: Effect) => number): Violation[] {
  const { plan, final } = job;
  if (!final || !isTerminal(final.status.state))
    return [new Violation('taken-back', 'A task that had ended is open again.', job.evidence())];

  const ran = {
    message: count(plan.id, 'message'),
    steer: count(plan.id, 'steer'),
    command: count(plan.id, 'command'),
    reply: count(plan.id, 'reply'),
  };
  return CHECKS.flatMap(([name, check]) => {
    const [finding] = check({ job, final, ran });
    return finding === undefined ? [] : new Violation(name, finding, { ran, ...job.evidence() });
  });
}
