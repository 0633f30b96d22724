import {
  errors,
  hasCode,
  isTerminal,
  outcomeOf,
  RouterError,
  stateName,
  usageOf,
} from '../../../core/control/index.js';
import type { ActivityUpdate, TaskEvent, Task, TaskParams } from '../../../core/index.js';
import { describeActivities } from '../../output/activity.js';
import { EXIT } from '../../output/exit-status.js';
import { type KnownRouter, readFrom, routersOf } from '../../lookup/routers.js';
import { noteIfStale } from './list.js';
import { describeParts, follow, TaskView } from '../../output/task-view.js';
import { inert, note, print, printJson, table } from '../../output/terminal.js';

interface Options {
  config?: string;
  json?: boolean;
}

/** A task's messages and output can be far larger than its status, so a command asks only for what it shows. */
const STATUS_ONLY = { historyLength: 0, includeArtifacts: false };

export async function findTask(
  id: string,
  { config }: Options,
  shown: Omit<TaskParams, 'id'> = STATUS_ONLY,
): Promise<{ router: KnownRouter; task: Task }> {
  for (const router of await routersOf(config)) {
    try {
      const task = await readFrom(router, (source) => source.getTask({ id, ...shown }));
      if (task) return { router, task };
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
    }
  }
  throw errors.taskNotFound();
}

async function activitiesOf(router: KnownRouter, id: string): Promise<ActivityUpdate[]> {
  return (await readFrom(router, (source) => source.activities({ id }))) ?? [];
}

function headingOf(task: Task): string {
  const { id, contextId, status, metadata } = task;
  const { errorCode = '', isUnknown, mayStillRun, unknownCause = 'no reason given' } = outcomeOf(task);
  const usage = Object.entries(usageOf(task)).map(([name, count]) => `${name} ${count}`);
  const rows = [
    ['Task', id],
    ['Context', contextId],
    ['Agent', String(metadata.agent)],
    ['State', `${stateName(status.state)} since ${status.timestamp}`],
    ['Error', errorCode],
    ['Outcome', isUnknown ? `unknown (${unknownCause})` : ''],
    ['Work', mayStillRun ? 'may still run: the agent did not confirm that it had stopped' : ''],
    ['Usage', usage.join(', ')],
    ['Codex thread', typeof metadata.codexThreadId === 'string' ? metadata.codexThreadId : ''],
  ];
  return table(rows.filter(([, value]) => value !== ''));
}

function describeTask(task: Task, updates: ActivityUpdate[]): string {
  const { status, history = [], artifacts = [] } = task;
  const steps = describeActivities(updates, isTerminal(status.state));
  const isNew = status.message && status.message.messageId !== history.at(-1)?.messageId;
  const sections = [
    ...history.map(({ role, parts }) => ({ title: role === 'ROLE_USER' ? 'Message' : 'Question', parts })),
    ...(steps.length > 0 ? [{ title: 'Activity', parts: steps.map((text) => ({ text })) }] : []),
    ...artifacts.map(({ name, artifactId, parts }) => ({ title: name ?? artifactId, parts })),
    ...(isNew ? [{ title: 'Status', parts: status.message?.parts }] : []),
  ];
  return [
    headingOf(task),
    ...sections.map(({ title, parts }) => `── ${title}\n${describeParts(parts)}`),
  ].join('\n\n');
}

export async function show(id: string, options: Options): Promise<number> {
  const { router, task } = await findTask(id, options, {});
  if (!isTerminal(task.status.state)) noteIfStale(router);
  if (options.json) printJson(task);
  else print(describeTask(task, await activitiesOf(router, id)));
  return EXIT.ok;
}

export async function diff(id: string, options: Options): Promise<number> {
  const { task } = await findTask(id, options, { historyLength: 0 });
  const [patch, leftOut] = ['diff', 'left-out'].map((name) =>
    task.artifacts?.find(({ artifactId }) => artifactId === name),
  );
  if (!isTerminal(task.status.state))
    throw new RouterError('TASK_OPEN', 'The task has not ended, and has no patch yet.');
  const bytes = Buffer.concat(
    patch?.parts.map(({ text = '', raw }) =>
      raw === undefined ? Buffer.from(text) : Buffer.from(raw, 'base64'),
    ) ?? [],
  );
  process.stdout.write(process.stdout.isTTY ? inert(bytes.toString()) : bytes);
  if (patch?.description) note(patch.description);
  if (leftOut) note(`Not in the patch: ${describeParts(leftOut.parts)}`);
  if (!patch && !leftOut) note('The task has no patch.');
  return patch && !leftOut && !patch.metadata?.partial ? EXIT.ok : EXIT.failed;
}

export async function watch(id: string, options: Options): Promise<number> {
  const { router, task } = await findTask(id, options);
  async function* ended(): AsyncGenerator<TaskEvent> {
    for (const activityUpdate of await activitiesOf(router, id)) yield { activityUpdate };
    yield { task: (await findTask(id, options, options.json ? {} : { historyLength: 0 })).task };
  }
  async function* events(): AsyncGenerator<TaskEvent> {
    try {
      yield* isTerminal(task.status.state)
        ? ended()
        : router.client.subscribe({ id, historyLength: 0 }, { activities: true });
    } catch (error) {
      if (!hasCode(error, 'TASK_ENDED')) throw error;
      yield* ended();
    }
  }
  async function* printed(): AsyncGenerator<TaskEvent> {
    for await (const event of events()) {
      if (!('activityUpdate' in event)) printJson(event);
      yield event;
    }
  }
  const view = new TaskView();
  await follow(options.json ? printed() : events(), view, options.json);
  return view.exitStatus;
}

export async function cancel(id: string, options: Options): Promise<number> {
  const { router } = await findTask(id, options);
  const task = await router.client.cancelTask({ id, ...(options.json ? {} : STATUS_ONLY) });
  if (options.json) printJson(task);
  else print(`[${stateName(task.status.state)}] ${describeParts(task.status.message?.parts)}`.trim());
  return task.status.state === 'TASK_STATE_CANCELED' ? EXIT.ok : EXIT.failed;
}

export async function close(id: string, options: Options): Promise<number> {
  const { client } = await findTask(id, options).then(
    ({ router }) => router,
    async (error: unknown) => {
      // It may be the id of a context.
      const running =
        hasCode(error, 'TASK_NOT_FOUND') && (await routersOf(options.config)).find(({ info }) => info);
      if (!running) throw error;
      return running;
    },
  );
  const context = await client.closeContextOf({ id });
  if (options.json) printJson(context);
  else print(`Closed the context ${context.contextId}.`);
  return EXIT.ok;
}
