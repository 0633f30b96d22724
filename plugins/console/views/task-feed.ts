import { isDeepStrictEqual } from 'node:util';
import {
  hasCode,
  isSettled,
  isTerminal,
  type Metadata,
  OPERATOR,
  type Router,
  type Scope,
  type StatusUpdate,
  type Task,
  type TaskEvent,
} from '../../../core/index.js';
import {
  type Command,
  type FeedLine,
  ITEMS_PER_PAGE,
  type Page,
  type Step,
  type TaskView,
} from '../api/index.js';
import { otherArtifactsOf } from './changes.js';
import { CommandOrder } from './commands.js';
import { artifactOf, headOf, saidOf, stepOf, titleOf } from './task.js';

const EVERY_CALLER: Scope = { caller: OPERATOR };

function lastPageOf<Item>(items: Item[]): Page<Item> {
  return { from: Math.max(0, items.length - ITEMS_PER_PAGE), items: items.slice(-ITEMS_PER_PAGE) };
}

export async function stepsBefore(router: Router, id: string, before: number): Promise<Page<Step>> {
  return lastPageOf((await router.timeline({ id }, EVERY_CALLER)).slice(0, before).map(stepOf));
}

export async function commandsBefore(router: Router, id: string, before: number): Promise<Page<Command>> {
  return lastPageOf(new CommandOrder().list(await router.activities({ id }, EVERY_CALLER)).slice(0, before));
}

async function isDefaultCallers(router: Router, id: string): Promise<boolean> {
  try {
    await router.positionOf({ id });
    return true;
  } catch (error) {
    if (hasCode(error, 'TASK_NOT_FOUND')) return false;
    throw error;
  }
}

async function viewOf(router: Router, task: Task, order: CommandOrder): Promise<TaskView> {
  const statuses = await router.timeline({ id: task.id }, EVERY_CALLER);
  // The task may have gone on since its snapshot, and those statuses are still to come as events.
  const newest = statuses.findLastIndex((status) => isDeepStrictEqual(status, task.status));
  const steps = statuses.slice(0, newest + 1).map(stepOf);
  return {
    head: headOf(task),
    title: titleOf(await router.titleOf({ id: task.id }, EVERY_CALLER)),
    own: await isDefaultCallers(router, task.id),
    history: (task.history ?? []).map(saidOf),
    artifacts: otherArtifactsOf(task).map(artifactOf),
    timeline: lastPageOf(steps),
    // Those that come again as events take the same places.
    commands: lastPageOf(order.list(await router.activities({ id: task.id }, EVERY_CALLER))),
  };
}

async function statusLine(router: Router, update: StatusUpdate): Promise<FeedLine> {
  const { taskId: id, contextId, status, metadata = {} } = update;
  const line = { head: headOf({ id, contextId, status, metadata }), step: stepOf(status) };
  if (!isSettled(status.state) && status.state !== 'TASK_STATE_SUBMITTED') return line;

  // No event carries a message to the task, or takes back an artifact: the unfinished text of a task that has failed,
  // or a patch that its changes now show.
  const includeArtifacts = isTerminal(status.state);
  const task = await router.getTask({ id, includeArtifacts }, EVERY_CALLER);
  const artifacts = includeArtifacts ? otherArtifactsOf(task).map(artifactOf) : undefined;
  return { ...line, history: task.history?.map(saidOf), ...(artifacts && { artifacts }) };
}

async function* eventsOf(router: Router, id: string, signal: AbortSignal): AsyncGenerator<TaskEvent> {
  try {
    yield* router.subscribe({ id }, { ...EVERY_CALLER, signal, activities: true });
  } catch (error) {
    if (!hasCode(error, 'TASK_ENDED')) throw error;
    yield { task: await router.getTask({ id }, EVERY_CALLER) };
  }
}

/** The task with its chunks merged, and then what changes, until it has ended. */
export async function* feedOf(router: Router, id: string, signal: AbortSignal): AsyncGenerator<FeedLine> {
  const order = new CommandOrder();
  let metadata: Metadata = {};
  for await (const event of eventsOf(router, id, signal)) {
    if ('task' in event) {
      metadata = event.task.metadata;
      yield { task: await viewOf(router, event.task, order) };
    } else if ('statusUpdate' in event) {
      // An update has only the keys that have changed.
      metadata = { ...metadata, ...event.statusUpdate.metadata };
      yield await statusLine(router, { ...event.statusUpdate, metadata });
    } else if ('artifactUpdate' in event) {
      const { artifact, append = false } = event.artifactUpdate;
      yield { artifact: artifactOf(artifact), append };
    } else if ('activityUpdate' in event) {
      const placed = order.place(event.activityUpdate);
      if (placed) yield placed;
    }
  }
}
