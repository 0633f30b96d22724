import type { Message, StreamResponse, TaskState } from '../../../core/index.js';
import { idsOf } from '../turn/identity.js';
import { isBlank } from '../turn/mirror.js';
import { present } from './fields.js';

/** A2A ends a stream after its one Message. One that then stays open and silent for this long is taken to have ended. */
const LINGER_MS = 10_000;

type Events = AsyncGenerator<StreamResponse>;
type Ids = ReturnType<typeof idsOf>;

async function unlessLate<T>(next: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), LINGER_MS)));
  return Promise.race([next, late]).finally(() => clearTimeout(timer));
}

const update = (ids: Ids, state: TaskState): StreamResponse => ({
  statusUpdate: present({ ...ids, status: { state, timestamp: new Date().toISOString() } }),
});

const chunk = (ids: Ids, { parts }: Message): StreamResponse => ({
  artifactUpdate: present({ ...ids, artifact: { artifactId: 'reply', parts }, append: true }),
});

/** When an agent throws, the JavaScript SDK for 0.3 tells the failure under a new task id, in the same context. */
function asOwnFailure(event: StreamResponse, own: Ids): StreamResponse {
  const status =
    'task' in event ? event.task.status : 'statusUpdate' in event ? event.statusUpdate.status : undefined;
  if (status?.state !== 'TASK_STATE_FAILED') return event;
  const { taskId, contextId } = idsOf(event);
  const isStray = taskId !== undefined && taskId !== own.taskId && contextId === own.contextId;
  return isStray ? { statusUpdate: present({ ...own, status }) } : event;
}

/** Each Message is a chunk of the answer, and only a clean end of the stream says that it is whole. */
async function* chunksOf(opening: Message[], rest: Events, ids: Ids): Events {
  yield update(ids, 'TASK_STATE_WORKING');
  for (const message of opening) yield chunk(ids, message);
  let isTask = false;
  for await (const event of rest) {
    isTask ||= !('message' in event);
    yield !isTask && 'message' in event ? chunk(ids, event.message) : event;
  }
  if (!isTask) yield update(ids, 'TASK_STATE_COMPLETED');
}

/**
 * A reply that opens with a Message should end there. But Microsoft's Agent Framework for .NET streams a Message for
 * each token, and others greet before they name their task. Such a reply is given as the events of a task.
 */
export async function* withWholeAnswer(open: (signal: AbortSignal) => Events, signal?: AbortSignal): Events {
  const over = new AbortController();
  const stop = (): void => over.abort();
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  const events = open(over.signal);
  try {
    const first = await events.next();
    if (first.done) return;
    if (!('message' in first.value)) {
      yield first.value;
      const ids = idsOf(first.value);
      for await (const event of events) yield asOwnFailure(event, ids);
      return;
    }
    const { message } = first.value;
    const second = await (isBlank(message.parts) ? events.next() : unlessLate(events.next()));
    if (!second || second.done) {
      yield { message };
    } else if ('message' in second.value) {
      yield* chunksOf([message, second.value.message], events, idsOf({ message }));
    } else {
      const ids = idsOf(second.value);
      yield update(ids, 'TASK_STATE_WORKING');
      yield { message: present({ ...message, ...ids }) };
      yield second.value;
      yield* events;
    }
  } finally {
    signal?.removeEventListener('abort', stop);
    // A generator does not return while a read of it is under way.
    stop();
    await events.return(undefined);
  }
}
