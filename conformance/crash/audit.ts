import pLimit from 'p-limit';
import { stateName, type Task, usageOf } from '../../core/index.js';
import { at, textAt } from '../suite/wire/json.js';
import { watch } from '../suite/waiting.js';
import { hasFinalWebhook, judge } from './checks.js';
import type { JobRunner } from './callers/job-runner.js';
import type { Testbed } from './testbed/testbed.js';
import { TIMEOUT_MS, Violation } from './violation.js';

const READS_AT_ONCE = 8;

/** Reads each task again and judges it. With `resends`, its message is also sent once more. */
export async function auditTasks(
  testbed: Testbed,
  runners: JobRunner[],
  resends: boolean,
): Promise<Violation[]> {
  await pLimit(READS_AT_ONCE).map(runners, async (runner) => {
    await runner.read();
    if (resends) await runner.resend();
  });
  const jobs = runners.map(({ job }) => job);
  await watch(() => jobs.every((job) => !job.isOwedWebhook || hasFinalWebhook(job)), Boolean, TIMEOUT_MS);
  return jobs.flatMap((job) => judge(job, (id, effect) => testbed.ledger.count(id, effect)));
}

/** The owner is told of each end that is no cancel, under one id, and of no other. */
async function auditNotifications(notifications: unknown[], tasks: Task[]): Promise<Violation[]> {
  const wronglyTold = (): Task | undefined => {
    const told = new Map<string, Map<string, string>>(tasks.map(({ id }) => [id, new Map()]));
    for (const one of notifications)
      told.get(textAt(one, 'taskId'))?.set(textAt(one, 'id'), textAt(one, 'event'));
    return tasks.find(({ id, status }) => {
      const due = status.state === 'TASK_STATE_CANCELED' ? '' : stateName(status.state);
      return [...(told.get(id)?.values() ?? [])].join() !== due;
    });
  };
  const task = await watch(wronglyTold, (found) => !found, TIMEOUT_MS);
  return task
    ? [new Violation('notification', 'The owner was not told of this end, or not of that alone.', task)]
    : [];
}

/** For when these are all of the deployment's tasks, and have ended. */
export async function auditTotals(
  { deployment, notifications }: Testbed,
  runners: JobRunner[],
): Promise<Violation[]> {
  const tasks = runners.flatMap(({ job }) => job.final ?? []);
  const due = {
    tasks: tasks.length,
    totalTokens: tasks.reduce((sum, task) => sum + (usageOf(task).totalTokens ?? 0), 0),
  };
  const total = at(await deployment.nodes()[0]?.usage(), 'total');
  const isExact = Object.entries(due).every(([key, count]) => at(total, key) === count);
  return [
    ...(isExact ? [] : [new Violation('usage', 'The sums are not those of the tasks.', { due, total })]),
    ...(await auditNotifications(notifications, tasks)),
  ];
}

/** For when no task is open. */
export async function auditMachine(testbed: Testbed): Promise<Violation[]> {
  const errors = await testbed.deployment.checkIntegrity();
  const leftovers = await testbed.leftovers();
  return [
    ...(errors.length > 0 ? [new Violation('integrity', 'The database is damaged.', errors)] : []),
    ...(leftovers.length > 0 ? [new Violation('process-left', 'Processes are left.', leftovers)] : []),
  ];
}
