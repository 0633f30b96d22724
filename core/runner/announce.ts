import type { TaskRecord } from '../log/records.js';
import { copyOf } from '../model/json.js';
import { stateName } from '../model/states.js';
import type { Services } from '../services.js';

/** Tells the log and the `settled` hook that a task has ended or asks. No task waits for a plugin here. */
export function announce({ hooks, log }: Services, record: TaskRecord): void {
  const { id, agent, contextId, status, metadata } = record;
  log.info(
    { taskId: id, agent, state: stateName(status.state), errorCode: metadata.errorCode },
    'task settled',
  );
  hooks.task.settled
    .promise({ caller: record.caller, agent, contextId, task: copyOf({ id, contextId, status, metadata }) })
    .catch((err: unknown) => {
      log.error({ taskId: id, err }, 'settled hook failed');
    });
}
