import {
  errors,
  hasCode,
  isTerminal,
  type ListParams,
  OPERATOR,
  readStoredTasks,
  RouterError,
  stateName,
  type StreamResponse,
  suggest,
  type Task,
  TASK_STATES,
  type TaskPage,
  type TaskState,
} from '../core/index.js';
import { EXIT } from './exit-status.js';
import { type KnownRouter, routersOf } from './routers.js';
import { describeParts, follow, TaskView } from './task-view.js';
import { note, print, printJson, table } from './terminal.js';

interface Options {
  config?: string;
  json?: boolean;
}

interface ListOptions extends Options {
  agent?: string;
  context?: string;
  state?: string;
  limit: number;
}

function stateNamed(name: string): TaskState {
  const wanted = name.toLowerCase().replaceAll('-', '_').replace('task_state_', '');
  const state = TASK_STATES.find((candidate) => stateName(candidate) === wanted);
  if (state) return state;
  throw new RouterError(
    'INVALID_STATE',
    `"${name}" is not a state. ${suggest(wanted, TASK_STATES.map(stateName))}`,
  );
}

function pageOf(
  { client, info }: KnownRouter,
  params: ListParams,
  agent?: string,
): Promise<TaskPage | undefined> {
  if (info) return client.listTasks(params, agent);
  return readStoredTasks(client.stateDir, (queries) =>
    queries.listTasks(params, { caller: OPERATOR, agent }),
  );
}

async function newestOf(
  router: KnownRouter,
  options: ListOptions,
): Promise<{ tasks: Task[]; totalSize: number }> {
  const { agent, context: contextId, limit } = options;
  const status = options.state === undefined ? undefined : stateNamed(options.state);
  const tasks: Task[] = [];
  let page: TaskPage | undefined;
  do {
    const paging = { pageSize: Math.min(100, limit - tasks.length), pageToken: page?.nextPageToken };
    page = await pageOf(router, { contextId, status, historyLength: 2, ...paging }, agent);
    tasks.push(...(page?.tasks ?? []));
  } while (page?.nextPageToken && tasks.length < limit);
  if (!page && options.config !== undefined) note(`${router.client.stateDir} holds no store yet.`);
  noteIfStale(router, tasks);
  return { tasks, totalSize: page?.totalSize ?? 0 };
}

function noteIfStale({ info }: KnownRouter, tasks: Task[]): void {
  if (info || tasks.every(({ status }) => isTerminal(status.state))) return;
  note('The router is not running. Open tasks are shown as it left them, and go on when it starts.');
}

export async function findTask(
  id: string,
  { config }: Options,
): Promise<{ router: KnownRouter; task: Task }> {
  for (const router of await routersOf(config)) {
    const { client, info } = router;
    try {
      const task = await (info
        ? client.getTask({ id })
        : readStoredTasks(client.stateDir, (queries) => queries.getTask({ id }, { caller: OPERATOR })));
      if (task) return { router, task };
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
    }
  }
  throw errors.taskNotFound();
}

function rowOf({ id, status, metadata, history }: Task): string[] {
  const message = describeParts(history?.findLast(({ role }) => role === 'ROLE_USER')?.parts);
  const excerpt = message.length > 40 ? `${message.slice(0, 39).toWellFormed()}…` : message;
  return [id, stateName(status.state), String(metadata.agent), `${status.timestamp.slice(0, 19)}Z`, excerpt];
}

export async function list(options: ListOptions): Promise<number> {
  const found = await Promise.all(
    (await routersOf(options.config)).map((router) => newestOf(router, options)),
  );
  const totalSize = found.reduce((sum, page) => sum + page.totalSize, 0);
  const tasks = found
    .flatMap((page) => page.tasks)
    .sort((a, b) => b.status.timestamp.localeCompare(a.status.timestamp))
    .slice(0, options.limit);

  if (options.json) printJson({ tasks, totalSize });
  else
    print(
      tasks.length > 0
        ? table([['TASK', 'STATE', 'AGENT', 'UPDATED', 'MESSAGE'], ...tasks.map(rowOf)])
        : `No tasks${options.agent === undefined ? '' : ` of an agent called "${options.agent}"`}.`,
    );
  if (!options.json && totalSize > tasks.length)
    note(`${totalSize - tasks.length} more; raise --limit to see them.`);
  return EXIT.ok;
}

function describeTask({ id, contextId, status, metadata, history = [], artifacts = [] }: Task): string {
  const thread = typeof metadata.codexThreadId === 'string' ? [['Codex thread', metadata.codexThreadId]] : [];
  const heading = table([
    ['Task', id],
    ['Context', contextId],
    ['Agent', String(metadata.agent)],
    ['State', `${stateName(status.state)} since ${status.timestamp}`],
    ...thread,
  ]);
  const isNew = status.message && status.message.messageId !== history.at(-1)?.messageId;
  const sections = [
    ...history.map(({ role, parts }) => ({ title: role === 'ROLE_USER' ? 'Message' : 'Question', parts })),
    ...artifacts.map(({ name, artifactId, parts }) => ({ title: name ?? artifactId, parts })),
    ...(isNew ? [{ title: 'Status', parts: status.message?.parts }] : []),
  ];
  return [heading, ...sections.map(({ title, parts }) => `── ${title}\n${describeParts(parts)}`)].join(
    '\n\n',
  );
}

export async function show(id: string, options: Options): Promise<number> {
  const { router, task } = await findTask(id, options);
  noteIfStale(router, [task]);
  if (options.json) printJson(task);
  else print(describeTask(task));
  return EXIT.ok;
}

export async function watch(id: string, options: Options): Promise<number> {
  const { router, task } = await findTask(id, options);
  async function* events(): AsyncGenerator<StreamResponse> {
    try {
      yield* isTerminal(task.status.state) ? [{ task }] : router.client.subscribe({ id, historyLength: 0 });
    } catch (error) {
      if (!hasCode(error, 'TASK_ENDED')) throw error;
      yield { task: await router.client.getTask({ id }) };
    }
  }
  async function* printed(): AsyncGenerator<StreamResponse> {
    for await (const event of events()) {
      printJson(event);
      yield event;
    }
  }
  const view = new TaskView();
  await follow(options.json ? printed() : events(), view, options.json);
  return view.exitStatus;
}

export async function cancel(id: string, options: Options): Promise<number> {
  const task = await (await findTask(id, options)).router.client.cancelTask({ id });
  if (options.json) printJson(task);
  else print(`[${stateName(task.status.state)}] ${describeParts(task.status.message?.parts)}`.trim());
  return task.status.state === 'TASK_STATE_CANCELED' ? EXIT.ok : EXIT.failed;
}

export async function close(id: string, options: Options): Promise<number> {
  const context = await (await findTask(id, options)).router.client.closeContextOf({ id });
  if (options.json) printJson(context);
  else print(`Closed the context ${context.contextId}.`);
  return EXIT.ok;
}
