import {
  isRecord,
  ListParams,
  type Router,
  SendParams,
  type SendScope,
  type StreamResponse,
  TaskParams,
} from '../../core/index.js';
import { inboundErrors } from './errors.js';
import { readProtoJson } from './proto-json.js';

export type Outcome = Promise<unknown> | AsyncGenerator<StreamResponse>;
type Operation = (router: Router, params: Record<string, unknown>, scope: SendScope) => Outcome;

function sendParams(params: Record<string, unknown>): SendParams {
  const { configuration, message, contextId } = params;
  const webhook =
    isRecord(configuration) &&
    (configuration.taskPushNotificationConfig ?? configuration.task_push_notification_config);
  if (webhook) throw inboundErrors.pushNotSupported();
  // Clients of codex-a2a-gateway may put the contextId beside the message.
  const placed = contextId && isRecord(message) && !message.contextId && !message.context_id;
  return readProtoJson(
    SendParams,
    placed ? { ...params, message: { ...message, contextId } } : params,
  ) as SendParams;
}

const taskParams = (params: unknown): TaskParams => readProtoJson(TaskParams, params) as TaskParams;

const refusePush: Operation = () => Promise.reject(inboundErrors.pushNotSupported());

/** The A2A operations, whichever binding carries them. The router checks the params. */
export const OPERATIONS = new Map<string, Operation>(
  Object.entries<Operation>({
    SendMessage: (router, params, scope) => router.send(sendParams(params), scope),
    SendStreamingMessage: (router, params, scope) => router.stream(sendParams(params), scope),
    GetTask: (router, params, scope) => router.getTask(taskParams(params), scope),
    ListTasks: (router, params, scope) =>
      router.listTasks(readProtoJson(ListParams, params) as ListParams, scope),
    CancelTask: (router, params, scope) => router.cancelTask(taskParams(params), scope),
    SubscribeToTask: (router, params, scope) => router.subscribe(taskParams(params), scope),
    CreateTaskPushNotificationConfig: refusePush,
    GetTaskPushNotificationConfig: refusePush,
    ListTaskPushNotificationConfigs: refusePush,
    DeleteTaskPushNotificationConfig: refusePush,
    GetExtendedAgentCard: () => Promise.reject(inboundErrors.noExtendedCard()),
  }),
);
