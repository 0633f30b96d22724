import {
  isSettled,
  type Message,
  type StreamResponse,
  type TaskState,
  type TaskStatus,
} from '../../../core/index.js';
import { idsOf, statusIn } from '../turn/identity.js';
import { isBlank, lastRecorded } from '../turn/mirror.js';
import { present } from './fields.js';

/** A2A ends a stream after its one Message. One that then stays open and silent for this long is taken to have ended. */
const LINGER_MS = 10_000;

type Events = AsyncGenerator<StreamResponse, void, undefined>;
type Ids = ReturnType<typeof idsOf>;

async function unlessLate<T>(next: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), LINGER_MS)));
  return Promise.race([next, late]).finally(() => clearTimeout(timer));
}

const update = (ids: Ids, state: TaskState, message?: Message): StreamResponse => ({
  statusUpdate: present({
    ...ids,
    status: present<TaskStatus>({ state, message, timestamp: new Date().toISOString() }),
  }),
});

const chunk = (ids: Ids, { parts }: Message): StreamResponse => ({
  artifactUpdate: present({ ...ids, artifact: { artifactId: 'reply', parts }, append: true }),
});

/** When an agent throws, the JavaScript SDK for 0.3 tells the failure under a new task id, in the same context. */
function asOwnFailure(event: StreamResponse, own: Ids): StreamResponse {
  const status = statusIn(event);
  if (status?.state !== 'TASK_STATE_FAILED') return event;
  const { taskId, contextId } = idsOf(event);
  const isStray = taskId !== undefined && taskId !== own.taskId && contextId === own.contextId;
  return isStray ? { statusUpdate: present({ ...own, status }) } : event;
}

const isEcho = (event: StreamResponse): boolean => 'message' in event && event.message.role === 'ROLE_USER';

/** Whether the event ends the task or asks, and leaves it to a Message before it to say what. */
function settlesWithoutWords(event: StreamResponse): boolean {
  const status = statusIn(event);
  const task = 'task' in event ? event.task : undefined;
  const others = task ? [...lastRecorded(task), ...(task.artifacts ?? []).flatMap(({ parts }) => parts)] : [];
  return isSettled(status?.state) && isBlank([...(status?.message?.parts ?? []), ...others]);
}

async function* taskFrom(first: StreamResponse, rest: Events): Events {
  yield first;
  const ids = idsOf(first);
  for await (const event of rest) if (!isEcho(event)) yield asOwnFailure(event, ids);
}

/** Each Message is a chunk of the answer, and only a clean end of the stream says that it is whole. */
async function* chunksOf(opening: Message[], rest: Events, ids: Ids): Events {
  yield update(ids, 'TASK_STATE_WORKING');
  for (const message of opening) yield chunk(ids, message);
  for await (const event of rest) {
    if (!('message' in event)) return yield* taskFrom(event, rest);
    yield chunk(ids, event.message);
  }
  yield update(ids, 'TASK_STATE_COMPLETED');
}

/** What follows a Message tells whether that was the answer, its first chunk, a greeting, or an echo of the request. */
async function* replyFrom(first: StreamResponse, rest: Events): Events {
  if (!('message' in first)) return yield* taskFrom(first, rest);
  const { message } = first;
  const next = await (isBlank(message.parts) || isEcho(first) ? rest.next() : unlessLate(rest.next()));
  if (!next || next.done) return yield first;

  const second = next.value;
  if (isEcho(first) && !isEcho(second)) return yield* replyFrom(second, rest);
  if ('message' in second) return yield* chunksOf([message, second.message], rest, idsOf(first));
  const ids = idsOf(second);
  const said = present<Message>({ ...message, ...ids });
  if (settlesWithoutWords(second)) yield* [update(ids, 'TASK_STATE_WORKING'), { message: said }];
  else yield update(ids, 'TASK_STATE_WORKING', said);
  yield* taskFrom(second, rest);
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
    if (!first.done) yield* replyFrom(first.value, events);
  } finally {
    signal?.removeEventListener('abort', stop);
    // A generator does not return while a read of it is under way.
    stop();
    await events.return(undefined);
  }
}
