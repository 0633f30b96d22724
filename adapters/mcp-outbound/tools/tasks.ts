import { hasCode, isSettled, isTerminal, outcomeOf, type Task, textOf, Type } from '../../../core/index.js';
import { toolErrors } from '../errors.js';
import { Failure, Job } from '../job.js';
import { factsOf } from '../task-facts.js';
import { readPage } from './paging.js';
import { activitiesOf, eventsOf } from './progress.js';
import { assertOrigin, defineTool, Origin, TaskId, text, timeout } from './tool.js';

export const getTool = defineTool({
  suffix: 'task_get',
  describe: (agent) =>
    `Reads a job of ${agent}, or the next page of its result, and can acknowledge that result. It starts nothing.`,
  hints: { readOnlyHint: false, destructiveHint: false, idempotentHint: true, openWorldHint: false },
  input: {
    task_id: TaskId,
    offset: Type.Optional(Type.Integer({ minimum: 0, description: 'The next_offset of the page before.' })),
    artifact_id: text(
      'Pages an artifact, by its id or its position from 0, in place of the answer: "diff" is the patch, "stat" its files, "status" the status message.',
    ),
    refresh: Type.Optional(
      Type.Boolean({ description: 'Has no effect: the router follows every open job.' }),
    ),
    acknowledge_result_id: text('Records that you have used the result with this result_id.'),
    expected_origin: Origin,
  },
  output: {
    ...Job.properties,
    events: Type.Array(Type.Object({})),
    activities: Type.Array(Type.Object({}), { description: 'The last things that the agent has done.' }),
    acknowledged: Type.Boolean(),
    recovery_strategy: Type.String(),
  },

  async run({ task_id, offset = 0, artifact_id, acknowledge_result_id, expected_origin }, call) {
    const { router, records } = call.shared;
    const { task, job } = await readPage(call, task_id, artifact_id, offset);
    assertOrigin(task, expected_origin);

    const { resultId, recoveredBy } = factsOf(task);
    const receipt = JSON.stringify(['receipt', task.id]);
    if (acknowledge_result_id !== undefined && acknowledge_result_id !== resultId)
      throw toolErrors.resultMismatch();
    const statuses = offset === 0 ? await router.timeline({ id: task.id }, call.scope) : [];
    const activities = offset === 0 ? await router.activities({ id: task.id }, call.scope) : [];
    call.shown = task;
    // Last, so that a call which is refused has acknowledged nothing.
    const acknowledged =
      acknowledge_result_id === undefined
        ? await records.get(receipt)
        : await records.update(receipt, () => acknowledge_result_id, task.id);
    return {
      ...job,
      events: eventsOf(statuses),
      activities: activitiesOf(activities, isTerminal(task.status.state)),
      acknowledged: resultId !== undefined && acknowledged === resultId,
      recovery_strategy: recoveredBy,
    };
  },
});

function strategyOf(before: Task, after: Task): string {
  if (isSettled(before.status.state)) return 'already_terminal';
  if (!isSettled(after.status.state)) return 'wait_budget_expired';
  return factsOf(after).recoveredBy ?? 'active_stream';
}

export const waitTool = defineTool({
  suffix: 'task_wait',
  describe: (agent) =>
    `Waits until a job of ${agent} ends or asks. An expired wait is no failure: wait again, or do other work.`,
  hints: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
  input: { task_id: TaskId, timeout: timeout(30, 300) },
  output: { ...Job.properties, wait_strategy: Type.String(), timed_out: Type.Boolean() },

  async run({ task_id, timeout: seconds = 30 }, call) {
    const before = await call.task(task_id);
    const task = isSettled(before.status.state) ? before : await call.wait(seconds, before.id);
    return {
      ...(await call.show(task)),
      wait_strategy: strategyOf(before, task),
      timed_out: !isSettled(task.status.state),
    };
  },
});

export const cancelTool = defineTool({
  suffix: 'task_cancel',
  describe: (agent) => `Cancels a job of ${agent}. Work that it has done stays, and it may not stop at once.`,
  hints: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: true },
  input: { task_id: TaskId, timeout: timeout(10, 60) },
  output: {
    ...Job.properties,
    cancel_sent: Type.Boolean(),
    computation_stopped: Type.String(),
    cancel_error: Failure,
  },

  async run({ task_id, timeout: seconds = 10 }, call) {
    const before = await call.task(task_id);
    const { id } = before;
    const task = await call
      .within(seconds, id, (signal) =>
        call.shared.router.cancelTask({ id, historyLength: 0 }, { ...call.scope, signal }),
      )
      .catch((error: unknown) => {
        if (!hasCode(error, 'TASK_NOT_CANCELABLE')) throw error;
        return call.task(id);
      });

    const { status } = task;
    const canceled = status.state === 'TASK_STATE_CANCELED';
    const job = await call.show(task);
    const wasAtPeer = !isTerminal(before.status.state) && job.a2a_task_id !== null;
    const unconfirmed = canceled ? outcomeOf(task).unknownCause : undefined;
    const otherwise = isTerminal(status.state)
      ? 'The job ended before it could be canceled.'
      : 'The cancel is still under way.';
    return {
      ...job,
      cancel_sent: canceled && wasAtPeer,
      computation_stopped: 'unknown',
      note: canceled ? job.note : [otherwise, job.note].filter(Boolean).join(' '),
      cancel_error: unconfirmed ? { code: unconfirmed, message: textOf(status.message?.parts) } : undefined,
    };
  },
});
