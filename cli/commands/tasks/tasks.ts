import { Timeline } from '../../../adapters/kits/agent/timeline/timeline.js';
import { hasCode, isTerminal, outcomeOf, stateName, usageOf } from '../../../core/control/index.js';
import type { ContextView, OperatorTask, TaskEvent } from '../../../core/index.js';
import { describeSteps } from '../../output/activity.js';
import { EXIT } from '../../output/exit-status.js';
import { findTask, type Place, reachTask, STATUS_ONLY } from '../../lookup/connection.js';
import { readFrom, routersOf } from '../../lookup/routers.js';
import { hasLapsed } from './approvals.js';
import { noteIfStale } from './list.js';
import { checkOf, describeCheck } from '../../output/summary.js';
import { describeParts, follow, TaskView } from '../../output/task-view.js';
import { print, printJson, table, visible } from '../../output/terminal.js';

interface Options extends Place {
  json?: boolean;
}

const LAPSED =
  'The agent that asked has ended since, so approving runs nothing. The agent is told of your decision, and asks again if it still needs this.';

function headingOf(task: OperatorTask): string {
  const { id, caller, contextId, status, metadata } = task;
  const { errorCode = '', isUnknown, mayStillRun, unknownCause = 'no reason given' } = outcomeOf(task);
  const usage = Object.entries(usageOf(task)).map(([name, count]) => `${name} ${count}`);
  const rows = [
    ['Task', id],
    ['Context', contextId],
    ['Agent', String(metadata.agent)],
    ['Caller', visible(caller)],
    ['State', `${stateName(status.state)} since ${status.timestamp}`],
    ['Error', errorCode],
    ['Outcome', isUnknown ? `unknown (${unknownCause})` : ''],
    ['Work', mayStillRun ? 'may still run: the agent did not confirm that it had stopped' : ''],
    ['Usage', usage.join(', ')],
    ['Codex thread', typeof metadata.codexThreadId === 'string' ? metadata.codexThreadId : ''],
  ];
  return table(rows.filter(([, value]) => value !== ''));
}

function describeTask(task: OperatorTask, timeline: Timeline, isLive: boolean): string {
  const { status, history = [], artifacts = [] } = task;
  const steps = describeSteps(timeline.steps, isLive);
  const isNew = status.message && status.message.messageId !== history.at(-1)?.messageId;
  const sections = [
    ...history.map(({ role, parts }) => ({ title: role === 'ROLE_USER' ? 'Message' : 'Question', parts })),
    ...(steps.length > 0 ? [{ title: 'Activity', parts: steps.map((text) => ({ text })) }] : []),
    ...artifacts.map(({ name, artifactId, parts }) => ({
      title: name ?? artifactId,
      parts: artifactId === 'check' && checkOf(task) ? [{ text: describeCheck(task) }] : parts,
    })),
    ...(isNew ? [{ title: 'Status', parts: status.message?.parts }] : []),
    ...(hasLapsed(task, timeline) ? [{ title: 'Before you approve', parts: [{ text: LAPSED }] }] : []),
  ];
  return [
    headingOf(task),
    ...sections.map(({ title, parts }) => `── ${title}\n${describeParts(parts)}`),
  ].join('\n\n');
}

export async function show(given: string, options: Options): Promise<number> {
  const { router, task } = await findTask(given, options, {});
  if (!isTerminal(task.status.state)) noteIfStale(router);
  if (options.json) {
    printJson(task);
  } else {
    const log = await readFrom(router, (source) => source.logOf({ id: task.id }));
    print(describeTask(task, new Timeline(log), router.info !== undefined));
  }
  return EXIT.ok;
}

export async function watch(given: string, options: Options): Promise<number> {
  const { connection, id } = await reachTask(given, options);
  async function* events(): AsyncGenerator<TaskEvent> {
    for await (const event of connection.watch(id, { withHistory: options.json })) {
      if (options.json && !('activityUpdate' in event)) printJson(event);
      yield event;
    }
  }
  const view = new TaskView();
  await follow(events(), view, options.json, connection);
  return view.exitStatus;
}

export async function cancel(given: string, options: Options): Promise<number> {
  const { connection, id } = await reachTask(given, options);
  const task = await connection.cancel(id, options.json ? {} : STATUS_ONLY);
  if (options.json) printJson(task);
  else print(`[${stateName(task.status.state)}] ${describeParts(task.status.message?.parts)}`.trim());
  return task.status.state === 'TASK_STATE_CANCELED' ? EXIT.ok : EXIT.failed;
}

/** A context's id may look like the start of a task's, so what is given is first taken as it is. */
async function closeContext(given: string, options: Options): Promise<ContextView> {
  for (const { client, info } of await routersOf(options.config)) {
    try {
      if (info) return await client.closeContextOf({ id: given });
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_FOUND') && !hasCode(error, 'CONTEXT_NOT_FOUND')) throw error;
    }
  }
  const { router, task } = await findTask(given, options);
  return router.client.closeContextOf({ id: task.id });
}

export async function close(given: string, options: Options): Promise<number> {
  const context = await closeContext(given, options);
  if (options.json) printJson(context);
  else print(`Closed the context ${context.contextId}.`);
  return EXIT.ok;
}
