import type { ServerResponse } from 'node:http';
import { isTerminal, type Message } from '../../core/index.js';
import {
  artifactsOf,
  flatten,
  type HermesTask,
  type HermesTasks,
  randomId,
  statusOf,
  wireOf,
} from './tasks.js';

export interface HermesParams {
  id?: string;
  taskId?: string;
  message?: Partial<Message>;
  contextId?: string;
  status?: string;
  pageSize?: number;
  pageToken?: string;
  includeArtifacts?: boolean;
  pushNotificationConfig?: { url?: string };
}

/** Hermes' errors have no `data`. */
export class HermesError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly status = 200,
  ) {
    super(message);
  }
}

export interface Exchange {
  tasks: HermesTasks;
  params: HermesParams;
  id: unknown;
  response: ServerResponse;
  keepaliveMs: number;
}

/** The result for a JSON reply, or nothing if the method has streamed. */
type Method = (exchange: Exchange) => unknown;

function taskOf({ tasks, params }: Exchange): HermesTask {
  const task = tasks.all.get(params.taskId ?? params.id ?? '');
  if (!task) throw new HermesError(-32001, 'task not found');
  return task;
}

/** `taskId`, `messageId`, `metadata` and `configuration` are all ignored. */
function startTask({ tasks, params }: Exchange): HermesTask {
  return tasks.start(flatten(params.message?.parts), params.message?.contextId ?? randomId('ctx'));
}

async function send(exchange: Exchange): Promise<object> {
  const task = startTask(exchange);
  await task.ended.promise;
  return wireOf(task);
}

/** Sends keepalives and then the ending. `onLoss` is called when a keepalive finds the client gone. */
async function stream(
  { response, id, keepaliveMs }: Exchange,
  task: HermesTask,
  opening: object[],
  onLoss?: () => void,
): Promise<void> {
  const ids = { taskId: task.id, contextId: task.contextId };
  const write = (result: object): void =>
    void response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  opening.forEach(write);
  const keepalive = setInterval(
    () => (response.destroyed ? onLoss?.() : response.write(': keepalive\n\n')),
    keepaliveMs,
  ).unref();
  await task.ended.promise;
  clearInterval(keepalive);

  for (const artifact of artifactsOf(task)) write({ artifactUpdate: { ...ids, artifact } });
  write({ statusUpdate: { ...ids, status: statusOf(task, task.state !== 'TASK_STATE_COMPLETED') } });
  response.end(': done\n\n');
}

function sendStreaming(exchange: Exchange): Promise<void> {
  const task = startTask(exchange);
  const opening = [
    { task: wireOf({ ...task, state: 'TASK_STATE_SUBMITTED' }) },
    { statusUpdate: { taskId: task.id, contextId: task.contextId, status: statusOf(task) } },
  ];
  const onLoss = (): void => exchange.tasks.end(task, 'TASK_STATE_FAILED', '[client disconnected]');
  return stream(exchange, task, task.waiting ? opening : [], onLoss);
}

/** Ordered by creation, paged by offset, and blind to `statusTimestampAfter`. */
function list({ tasks, params }: Exchange): object {
  const { contextId, status, pageToken = '0', includeArtifacts = false } = params;
  const pageSize = Math.min(100, Math.max(1, params.pageSize ?? 50));
  const found = [...tasks.all.values()].filter(
    (task) => task.contextId === (contextId ?? task.contextId) && task.state === (status ?? task.state),
  );
  const end = Number(pageToken) + pageSize;
  return {
    tasks: found
      .reverse()
      .slice(end - pageSize, end)
      .map((task) => wireOf(task, includeArtifacts)),
    nextPageToken: end < found.length ? String(end) : '',
    pageSize,
    totalSize: found.length,
  };
}

function cancel(exchange: Exchange): object {
  const task = taskOf(exchange);
  if (isTerminal(task.state)) throw new HermesError(-32002, 'task cannot be canceled');
  exchange.tasks.cancel(task);
  return wireOf(task);
}

const webhookOf = ({ id, webhook }: HermesTask): object => ({
  taskId: id,
  pushNotificationConfig: { url: webhook },
});

function createWebhook(exchange: Exchange): object {
  const webhook = exchange.params.pushNotificationConfig?.url;
  if (!webhook) throw new HermesError(-32602, 'pushNotificationConfig.url is required');
  return webhookOf(Object.assign(taskOf(exchange), { webhook }));
}

const NAMES: [current: string, alias: string, Method][] = [
  ['SendStreamingMessage', 'message/stream', sendStreaming],
  ['GetTask', 'tasks/get', (exchange) => wireOf(taskOf(exchange))],
  ['ListTasks', 'tasks/list', list],
  ['CancelTask', 'tasks/cancel', cancel],
  ['SubscribeToTask', 'tasks/subscribe', (exchange) => stream(exchange, taskOf(exchange), [])],
  ['CreateTaskPushNotificationConfig', 'tasks/pushNotificationConfig/set', createWebhook],
  [
    'GetTaskPushNotificationConfig',
    'tasks/pushNotificationConfig/get',
    (exchange) => webhookOf(taskOf(exchange)),
  ],
  [
    'ListTaskPushNotificationConfigs',
    'tasks/pushNotificationConfig/list',
    (exchange) => ({ configs: [taskOf(exchange)].filter(({ webhook }) => webhook).map(webhookOf) }),
  ],
  [
    'DeleteTaskPushNotificationConfig',
    'tasks/pushNotificationConfig/delete',
    (exchange) => ({ deleted: delete taskOf(exchange).webhook }),
  ],
];

export const METHODS = new Map<string, Method>([
  ['SendMessage', async (exchange) => ({ task: await send(exchange) })],
  ['message/send', send],
  ...NAMES.flatMap(([current, alias, method]) => [[current, method] as const, [alias, method] as const]),
]);
