import pLimit from 'p-limit';
import { watch } from '../suite/waiting.js';
import { hasFinalWebhook, judge } from './checks.js';
import type { Errand } from './errand.js';
import type { Stage } from './stage.js';
import { PATIENCE_MS, Violation } from './violation.js';

const READS_AT_ONCE = 8;

/** Reads each task again and judges it. With `resends`, its message is also sent once more. */
export async function auditTasks(stage: Stage, errands: Errand[], resends: boolean): Promise<Violation[]> {
  await pLimit(READS_AT_ONCE).map(errands, async (errand) => {
    await errand.read();
    if (resends) await errand.resend();
  });
  const jobs = errands.map(({ job }) => job);
  await watch(() => jobs.every((job) => !job.isOwedWebhook || hasFinalWebhook(job)), Boolean, PATIENCE_MS);
  return jobs.flatMap((job) => judge(job, (id, deed) => stage.ledger.count(id, deed)));
}

/** For when no task is open. */
export async function auditMachine(stage: Stage): Promise<Violation[]> {
  const complaints = await stage.deployment.checkIntegrity();
  const strays = await stage.strays();
  return [
    ...(complaints.length > 0 ? [new Violation('integrity', 'The database is damaged.', complaints)] : []),
    ...(strays.length > 0 ? [new Violation('process-left', 'Processes are left.', strays)] : []),
  ];
}
