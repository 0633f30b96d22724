import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../api/config.js';
import type { TaskRecord } from '../log/records.js';
import { advance } from '../log/state-machine.js';
import { copyOf } from '../model/json.js';
import type { Dependencies } from './dependencies.js';
import { asStored } from './output.js';

/** For a task that asks and has no live turn: stores what its backend has to say of that, so that whoever answers knows. */
export async function inspectLeftQuestion(
  { store, log }: Dependencies,
  agent: Agent,
  { id: taskId, caller, seq, question, claim, saved }: TaskRecord,
): Promise<void> {
  const backend = [agent.backend, agent.fallback].find((one) => one && one.name === claim?.backend);
  if (!question || !backend?.inspectQuestion) return;
  try {
    const said = backend.inspectQuestion(copyOf(question), copyOf(saved));
    if (!said) return;
    const activity = asStored(said).copy;
    // A waiting task is looked at again and again, and by each later router.
    const [last] = await store.entries(taskId, seq - 1, 1);
    if (last?.kind === 'activity' && isDeepStrictEqual(last.activity, activity)) return;
    await store.append(taskId, (task) =>
      advance(task, task.seq === seq ? [{ type: 'activity', activity }] : []),
    );
  } catch (err) {
    log.warn({ taskId, caller, err }, 'could not note what has become of an open question');
  }
}
