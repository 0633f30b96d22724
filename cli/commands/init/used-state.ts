import type { LoadedConfig } from '../../../config-schema/index.js';
import { ControlClient, errors, hasCode, isTerminal, TASK_STATES } from '../../../core/control/index.js';
import type { Task } from '../../../core/index.js';
import { readFrom, type TaskSource } from '../../lookup/routers.js';

async function openTasksIn(source: TaskSource): Promise<Task[]> {
  const open: Task[] = [];
  for (const status of TASK_STATES.filter((state) => !isTerminal(state))) {
    for (let pageToken: string | undefined; pageToken !== '';) {
      const page = await source.listTasks({ status, pageToken });
      open.push(...page.tasks);
      pageToken = page.nextPageToken;
    }
  }
  return open;
}

/** A start on a new config would fail the tasks that its state folder has for an agent which it lacks. */
export async function assertNoTaskIsDropped({ config, stateDir }: LoadedConfig): Promise<void> {
  const client = new ControlClient(stateDir);
  const open = await readFrom({ client, info: await client.info() }, openTasksIn).catch((error: unknown) => {
    // Its tasks are in a plugin's store, which the new config does not touch.
    if (!hasCode(error, 'STORE_ELSEWHERE')) throw error;
    return undefined;
  });
  const dropped = (open ?? [])
    .map((task) => ({ ...task, agent: String(task.metadata.agent) }))
    .filter(({ agent }) => !Object.hasOwn(config.agents, agent));
  if (dropped.length > 0) throw errors.agentsInUse(dropped);
}
