import { isTerminal, type Records, type Router, type Scope, type Task } from '../../../core/index.js';
import { type Job, pageOf, wholeJobOf } from '../job.js';
import type { CachedResult } from '../result-cache.js';
import type { Call } from './tool.js';

/** The key of a record that is pruned with its task, and so shows that the task is still there. */
const markOf = (taskId: string): string => `${taskId}/paged`;

async function readResult(call: Call, handle: string, artifactId: string | undefined): Promise<CachedResult> {
  const { router, records } = call.shared;
  const { id } = await call.task(handle, { includeArtifacts: false });
  // Taken first, so that a change during the read makes the result stale.
  const { seq, ended } = await router.positionOf({ id }, call.scope);
  const task = await call.task(handle);
  const { state, timestamp } = task.status;
  return {
    task: { id, contextId: task.contextId, status: { state, timestamp }, metadata: task.metadata },
    job: wholeJobOf(task, { ...(await call.viewOf(task)), artifactId }),
    isCurrent: ended ? isStored(records, id) : isAt(router, id, seq, call.scope),
  };
}

/** An ended task can only be pruned. Its own record would tell, but holds its status message, which may be the result. */
function isStored(records: Records<string>, id: string): CachedResult['isCurrent'] {
  return async () => (await records.get(markOf(id))) !== undefined;
}

function isAt(router: Router, id: string, seq: number, scope: Scope): CachedResult['isCurrent'] {
  return async () => (await router.positionOf({ id }, scope)).seq === seq;
}

/** One page of a job's result, or of an artifact. Only the first of a run of pages reads the task from the store. */
export async function readPage(
  call: Call,
  handle: string,
  artifactId: string | undefined,
  offset: number,
): Promise<{ task: Task; job: Job }> {
  const { router, records, results } = call.shared;
  const key = JSON.stringify([call.scope.caller, call.scope.agent, handle, artifactId]);
  const cached = await results.get(key);
  const result = cached ?? (await readResult(call, handle, artifactId));
  const { task } = result;
  const job = pageOf(result.job, offset);
  if (job.next_offset === undefined) {
    results.delete(key);
    return { task, job };
  }
  if (!cached && isTerminal(task.status.state)) {
    // A store that takes no writes can still be read.
    await records
      .update(markOf(task.id), () => task.id, task.id)
      .catch((err: unknown) => router.log.warn({ err }, 'could not keep a result for paging'));
  }
  results.set(key, result);
  return { task, job };
}
