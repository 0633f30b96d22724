import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { judge } from './checks.js';
import { SeededRandom } from './seeded-random.js';
import { Job } from './callers/job.js';
import { answerTo, planOf } from './callers/plan.js';
import { leftoversAmong } from './deployments/processes.js';
import { integrityErrorsOf } from './deployments/sqlite-deployment.js';
import { coverageGapsOf } from './report/statistics.js';
import { Counters } from './report/counters.js';

const at = (second, state) => ({
  state: `TASK_STATE_${state}`,
  timestamp: `2030-01-01T00:00:0${second}.000Z`,
});
const ASKED = { ...at(2, 'INPUT_REQUIRED'), message: { messageId: 'question' } };
const STATUSES = [at(1, 'WORKING'), ASKED, at(3, 'COMPLETED')];

/** The checks that object to an approved command's faultless history, once `spoil` has changed it. */
function objectionsTo(spoil) {
  const plan = {
    ...planOf('job', 'codex', new SeededRandom('1')),
    asks: true,
    command: true,
    reply: 'approve',
    rule: undefined,
    trouble: undefined,
  };
  const job = Object.assign(new Job(plan, 'context'), { replies: 1, isOwedWebhook: true });
  const artifacts = [{ parts: [{ text: answerTo(plan) }] }];
  job.final = { id: 'task', status: STATUSES[2], artifacts, history: [ASKED.message], metadata: {} };
  for (const [time, status] of STATUSES.entries()) {
    job.observations.push({ via: 'get', taskId: 'task', calledAt: time, seenAt: time + 0.5, status });
    job.webhookEvents.push({ statusUpdate: { taskId: 'task', status } });
  }
  const ran = { message: 1, steer: 0, command: 1, reply: 0 };
  const endAs = (state) =>
    (job.final.status = job.observations[2].status = job.webhookEvents[2].statusUpdate.status = at(3, state));
  spoil({ job, ran, endAs, events: job.webhookEvents });
  return judge(job, (_id, effect) => ran[effect]).map(({ check }) => check);
}

const decidedByRule =
  (told) =>
  ({ job, ran }) => {
    Object.assign(job.plan, { rule: 'allowed', asks: false });
    job.replies = 0;
    ran.reply = told;
  };

test.each([
  ['a faultless history', () => {}],
  ["a rule's decision that a new Codex is told of", decidedByRule(1)],
  ['webhook events that come again', ({ events }) => events.push(...events)],
  ['a failure after a kill', ({ job, endAs }) => ((job.affectedAt = 0), endAs('FAILED'))],
])('nothing objects to %s', (_what, spoil) => {
  expect(objectionsTo(spoil)).toEqual([]);
});

test.each([
  ['lost', 'a resend that made a new task', ({ job }) => (job.observations[1].taskId = 'other')],
  ['ran-twice', 'a command that ran twice', ({ ran }) => (ran.command = 2)],
  ['ran-twice', 'a reply that arrived twice', ({ ran }) => (ran.reply = 2)],
  ['ran-twice', "a rule's decision that arrived twice", decidedByRule(2)],
  ['ran-twice', 'steering that arrived twice', ({ ran }) => (ran.steer = 2)],
  ['lost', 'steering that vanished', ({ job }) => (job.isSteered = true)],
  [
    'wrong-result',
    'a false claim that steering did not arrive',
    ({ job, ran }) => ((ran.steer = 1), (job.final.metadata.steering = { undelivered: ['m'] })),
  ],
  ['wrong-result', 'a question that a rule decides', ({ job }) => (job.plan.rule = 'allowed')],
  [
    'ran-unapproved',
    'a command that a rule denies',
    ({ job }) => (Object.assign(job.plan, { rule: 'denied', asks: false }), (job.replies = 0)),
  ],
  [
    'wrong-result',
    'a failure at a limit',
    ({ job, endAs }) => (
      (job.affectedAt = 0),
      (job.final.metadata.errorCode = 'provider_rate_limited'),
      endAs('FAILED')
    ),
  ],
  ['ran-unapproved', 'a denied command that ran', ({ job }) => (job.plan.reply = 'deny')],
  ['ran-unapproved', 'an unanswered command that ran', ({ job }) => (job.replies = 0)],
  ['taken-back', 'an end that changed', ({ job }) => (job.observations[2].status = at(3, 'FAILED'))],
  ['taken-back', 'a task that is open again', ({ job }) => (job.final.status = at(4, 'WORKING'))],
  ['taken-back', 'a read that went back', ({ job }) => (job.observations[0].calledAt = 9)],
  ['taken-back', 'a question that vanished', ({ job }) => (job.final.history = [])],
  ['wrong-result', "another job's answer", ({ job }) => (job.plan.id = 'other')],
  ['wrong-result', 'a completed task that never ran', ({ ran }) => (ran.message = 0)],
  ['wrong-result', 'an approved command that never ran', ({ ran }) => (ran.command = 0)],
  ['wrong-result', 'a failure without a kill', ({ endAs }) => endAs('FAILED')],
  ['wrong-result', 'a cancel that nobody asked for', ({ endAs }) => endAs('CANCELED')],
  [
    'wrong-result',
    'a false claim that nothing ran',
    ({ job, ran, endAs }) => {
      endAs('FAILED');
      Object.assign(job, { affectedAt: 0, replies: 0 });
      job.final.metadata.errorCode = 'codex_did_not_start';
      ran.command = 0;
    },
  ],
  ['webhook', 'a missing final state', ({ events }) => events.pop()],
  ['webhook', 'events out of order', ({ events }) => events.unshift(events[1])],
  ['webhook', "another task's event", ({ events }) => (events[0].statusUpdate.taskId = 'other')],
])('%s objects to %s', (check, _what, spoil) => {
  expect(objectionsTo(spoil)).toEqual([check]);
});

test('the integrity check finds an index that disagrees with its table', () => {
  const file = join(tempFolder(), 'tasks.sqlite3');
  new Database(file).exec("CREATE TABLE t (word TEXT UNIQUE); INSERT INTO t VALUES ('sound')").close();
  expect(integrityErrorsOf(file)).toEqual([]);
  writeFileSync(file, readFileSync(file, 'latin1').replace('sound', 'wound'), 'latin1');
  expect(integrityErrorsOf(file)).toEqual([expect.stringContaining('missing from index')]);
});

test('a command, an orphan and its child are leftovers; a router and its Codex are not', () => {
  const all = [
    { pid: 10, parent: 2 },
    { pid: 11, parent: 10 },
    { pid: 12, parent: 11, isCommand: true },
    { pid: 20, parent: 1 },
    { pid: 21, parent: 20 },
  ];
  expect(leftoversAmong(all, [10]).map(({ pid }) => pid)).toEqual([12, 20, 21]);
});

test('a run whose kills met no work fails', () => {
  const counters = new Counters();
  counters.add('kills', 'router', 3);
  expect(coverageGapsOf(counters).map(({ message }) => message)).toEqual(
    expect.arrayContaining(['Fewer than half of the kills met an open task.', 'No task of Codex completed.']),
  );
});

test('the seed fixes a plan', () => {
  const plans = (seed) => [1, 2, 3].map((job) => planOf('job', 'codex', new SeededRandom(seed).fork(job)));
  expect(plans('1')).toEqual(plans('1'));
  expect(plans('1')).not.toEqual(plans('2'));
});
