import pLimit from 'p-limit';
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

/** For when no task is open. */
export async function auditMachine(testbed: Testbed): Promise<Violation[]> {
  const errors = await testbed.deployment.checkIntegrity();
  const leftovers = await testbed.leftovers();
  return [
    ...(errors.length > 0 ? [new Violation('integrity', 'The database is damaged.', errors)] : []),
    ...(leftovers.length > 0 ? [new Violation('process-left', 'Processes are left.', leftovers)] : []),
  ];
}
