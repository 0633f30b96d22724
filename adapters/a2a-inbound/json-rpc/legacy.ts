import {
  type Artifact,
  isRecord,
  isSettled,
  type Message,
  type Part,
  stateName,
  type StreamResponse,
  type Task,
  type TaskStatus,
} from '../../../core/index.js';
import type { Operation, Params } from '../handler/handler.js';

/** A2A 0.3 as another spelling of 1.0. Params that are not as expected are passed on, for the router to refuse. */

/** Data must be an object in 0.3. The official SDKs send any other value as `{ value }`, with this mark in the part's metadata. */
const WRAPPED = 'data_part_compat';

const isWrapper = (data: unknown): data is { value: unknown } =>
  isRecord(data) && Object.keys(data).join() === 'value';

function partFrom(part: unknown): unknown {
  if (!isRecord(part)) return part;
  if (isWrapper(part.data) && isRecord(part.metadata) && part.metadata[WRAPPED] === true) {
    const others = Object.entries(part.metadata).filter(([key]) => key !== WRAPPED);
    return { data: part.data.value, metadata: others.length > 0 ? Object.fromEntries(others) : undefined };
  }
  if (!isRecord(part.file)) return part;
  const { bytes: raw, uri: url, mimeType: mediaType, name: filename } = part.file;
  return { raw, url, mediaType, filename, metadata: part.metadata };
}

function webhookFrom(config: unknown): unknown {
  if (!isRecord(config) || !isRecord(config.authentication)) return config;
  const { schemes, credentials } = config.authentication;
  return {
    ...config,
    authentication: { scheme: Array.isArray(schemes) ? (schemes[0] as unknown) : schemes, credentials },
  };
}

function sendFrom({ message, configuration, ...params }: Params): Params {
  const parts = isRecord(message) && Array.isArray(message.parts) ? message.parts.map(partFrom) : undefined;
  const current = { ...params, message: parts && isRecord(message) ? { ...message, parts } : message };
  if (!isRecord(configuration)) return { ...current, configuration };
  // 0.3 gave `blocking` no default, and most servers blocked.
  const { blocking, pushNotificationConfig, returnImmediately } = configuration;
  const taskPushNotificationConfig = webhookFrom(pushNotificationConfig);
  const immediately = typeof blocking === 'boolean' ? !blocking : (blocking ?? returnImmediately);
  return {
    ...current,
    configuration: { ...configuration, returnImmediately: immediately, taskPushNotificationConfig },
  };
}

function partOf({ text, raw, url, data, mediaType, filename, metadata }: Part): object {
  if (text !== undefined) return { kind: 'text', text, metadata };
  if (data === undefined)
    return { kind: 'file', file: { bytes: raw, uri: url, mimeType: mediaType, name: filename }, metadata };
  return isRecord(data)
    ? { kind: 'data', data, metadata }
    : { kind: 'data', data: { value: data }, metadata: { ...metadata, [WRAPPED]: true } };
}

const messageOf = (message: Message): object => ({
  ...message,
  kind: 'message',
  role: message.role === 'ROLE_USER' ? 'user' : 'agent',
  parts: message.parts.map(partOf),
});
const artifactOf = (artifact: Artifact): object => ({ ...artifact, parts: artifact.parts.map(partOf) });
const statusOf = ({ state, message, timestamp }: TaskStatus): object => ({
  state: stateName(state).replace('_', '-'),
  message: message && messageOf(message),
  timestamp,
});

export function legacyTaskOf(task: Task): object {
  return {
    ...task,
    kind: 'task',
    status: statusOf(task.status),
    artifacts: task.artifacts?.map(artifactOf),
    history: task.history?.map(messageOf),
  };
}

function eventOf(event: StreamResponse): object {
  if ('task' in event) return legacyTaskOf(event.task);
  if ('message' in event) return messageOf(event.message);
  if ('artifactUpdate' in event)
    return {
      ...event.artifactUpdate,
      kind: 'artifact-update',
      artifact: artifactOf(event.artifactUpdate.artifact),
    };
  const { status } = event.statusUpdate;
  return {
    ...event.statusUpdate,
    kind: 'status-update',
    status: statusOf(status),
    final: isSettled(status.state),
  };
}

function webhookOf({ taskId, authentication, ...config }: Params): object {
  const given = isRecord(authentication)
    ? { schemes: [authentication.scheme], credentials: authentication.credentials }
    : undefined;
  return { taskId, pushNotificationConfig: { ...config, authentication: given } };
}

/** A JSON-RPC method: its operation, and how its params and its result differ from that one's. */
export interface Method {
  operation: Operation;
  params?(params: Params): Params;
  /** For a stream, each event. */
  result?(result: never): unknown;
}

/** A config that was set without an id goes by its task's. */
const webhookId = ({ id, pushNotificationConfigId = id }: Params): Params => ({
  taskId: id,
  id: pushNotificationConfigId,
});

export const LEGACY_METHODS = new Map<string, Method>(
  Object.entries<Method>({
    'message/send': { operation: 'SendMessage', params: sendFrom, result: eventOf },
    'message/stream': { operation: 'SendStreamingMessage', params: sendFrom, result: eventOf },
    'tasks/get': { operation: 'GetTask', result: legacyTaskOf },
    'tasks/cancel': { operation: 'CancelTask', result: legacyTaskOf },
    'tasks/resubscribe': { operation: 'SubscribeToTask', result: eventOf },
    // 0.3 has no such method, but codex-a2a-gateway had.
    'tasks/list': {
      operation: 'ListTasks',
      result: (page: { tasks: Task[] }) => ({ ...page, tasks: page.tasks.map(legacyTaskOf) }),
    },
    'tasks/pushNotificationConfig/set': {
      operation: 'CreateTaskPushNotificationConfig',
      params: ({ taskId, pushNotificationConfig }) => {
        const config = webhookFrom(pushNotificationConfig);
        return { id: taskId, ...(isRecord(config) && config), taskId };
      },
      result: webhookOf,
    },
    'tasks/pushNotificationConfig/get': {
      operation: 'GetTaskPushNotificationConfig',
      params: webhookId,
      result: webhookOf,
    },
    'tasks/pushNotificationConfig/list': {
      operation: 'ListTaskPushNotificationConfigs',
      params: ({ id }) => ({ taskId: id }),
      result: ({ configs }: { configs: Params[] }) => configs.map(webhookOf),
    },
    'tasks/pushNotificationConfig/delete': {
      operation: 'DeleteTaskPushNotificationConfig',
      params: webhookId,
      result: () => null,
    },
    'agent/getAuthenticatedExtendedCard': { operation: 'GetExtendedAgentCard' },
  }),
);
