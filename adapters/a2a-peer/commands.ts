import { setTimeout as sleep } from 'node:timers/promises';
import { loadPeerClient } from './backend.js';
import type { PeerClient } from './client/peer-client.js';
import { provesRefusal } from './errors.js';
import { isBlank, lastRecorded } from './turn/mirror.js';
import {
  type Artifact,
  errors,
  hasCode,
  isAsking,
  isSettled,
  type Message,
  RouterError,
  type SendParams,
  type StreamResponse,
  type Task,
} from '../../core/index.js';

const SILENCE_SECONDS = 24 * 60 * 60;
const FIRST_POLL_MS = 250;
const SLOWEST_POLL_MS = 5000;

type Events = AsyncGenerator<StreamResponse>;

/** The events of a send, opened by a task, which some agents leave out. */
async function* send(client: PeerClient, params: SendParams): Events {
  let opened = false;
  for await (const event of client.send(await client.discover(), params)) {
    if (!opened && !('task' in event) && !('message' in event)) {
      const { taskId: id, contextId } = 'statusUpdate' in event ? event.statusUpdate : event.artifactUpdate;
      yield { task: { id, contextId, status: { state: 'TASK_STATE_WORKING', timestamp: '' }, metadata: {} } };
    }
    yield event;
    opened = true;
  }
}

/** A task that was read, as a stream would have brought it. An answer that stands only in the history becomes an artifact. */
function* eventsOf(task: Task): Generator<StreamResponse> {
  const { id: taskId, contextId, status, artifacts = [] } = task;
  const shown = [...artifacts.flatMap(({ parts }) => parts), ...(status.message?.parts ?? [])];
  const recorded = lastRecorded(task);
  const isRecorded = status.state === 'TASK_STATE_COMPLETED' && isBlank(shown) && !isBlank(recorded);
  const all = isRecorded ? [{ artifactId: 'reply', parts: recorded }] : artifacts;
  for (const artifact of all) yield { artifactUpdate: { taskId, contextId, artifact } };
  yield { task: { ...task, artifacts: all, history: undefined } };
}

async function pollUntilSettled(client: PeerClient, id: string): Promise<Task> {
  for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
    const task = await client.getTask(id);
    if (isSettled(task.status.state)) return task;
    await sleep(pause);
  }
}

/** Sends once, and reads the task for whatever the reply has left open. */
async function* exchange(client: PeerClient, params: SendParams): Events {
  /** The task as far as the events have told, without its artifacts. */
  let task: Task | undefined;
  /** The ids of the artifacts that hold anything. */
  const filled = new Set<string>();
  const take = ({ artifactId, parts }: Artifact, append = false): void => {
    if (!isBlank(parts)) filled.add(artifactId);
    else if (!append) filled.delete(artifactId);
  };
  /** A Message that came within the task. It stands for the last words of a task that ends with none. */
  let said: Message | undefined;
  try {
    // The newest message is asked for only because it may be the answer.
    for await (const event of send(client, { ...params, configuration: { historyLength: 1 } })) {
      if ('message' in event) {
        if (!task) {
          yield event;
          return;
        }
        said = event.message;
        continue;
      }
      const status =
        'task' in event ? event.task.status : 'statusUpdate' in event ? event.statusUpdate.status : undefined;
      if (status && isSettled(status.state)) status.message ??= said;
      if ('task' in event) {
        task = { ...event.task, artifacts: undefined };
        filled.clear();
        for (const artifact of event.task.artifacts ?? []) take(artifact);
      } else if ('artifactUpdate' in event) {
        take(event.artifactUpdate.artifact, event.artifactUpdate.append);
      } else if (task) {
        const { metadata } = event.statusUpdate;
        task = { ...task, status: event.statusUpdate.status, metadata: { ...task.metadata, ...metadata } };
      }
      yield 'task' in event ? { task: { ...event.task, history: undefined } } : event;
      const state = task?.status.state;
      // An answer's stream may open with the question that it answers.
      const mayBeStale = 'task' in event && isAsking(state) && params.message.taskId !== undefined;
      if (isSettled(state) && !mayBeStale) break;
    }
  } catch (error) {
    if (!task?.id || isAsking(task.status.state) || hasCode(error, 'OUTPUT_TOO_LARGE')) throw error;
  }
  if (!task) throw new RouterError('A2A_TRANSPORT_AMBIGUOUS', 'The reply was empty.', { outcome: 'unknown' });

  if (!isSettled(task.status.state)) {
    const settled = await pollUntilSettled(client, task.id).catch(asUnknown);
    settled.status.message ??= said;
    yield* eventsOf(settled);
  } else if (task.status.state === 'TASK_STATE_COMPLETED' && filled.size === 0) {
    yield* lookAgain(client, task);
  }
}

/** Some agents keep their artifacts and their history out of the reply. */
async function* lookAgain(client: PeerClient, task: Task): Events {
  const hasWords = !isBlank([...(task.status.message?.parts ?? []), ...lastRecorded(task)]);
  const read = await client.getTask(task.id).catch((error: unknown) => {
    if (hasCode(error, 'OUTPUT_TOO_LARGE')) throw error;
    if (hasWords || hasCode(error, 'A2A_RPC_ERROR')) return task;
    throw new RouterError(
      'NO_ANSWER',
      'The task completed, but its answer could not be read. Do not send it again.',
    );
  });
  const history = read.history?.length ? read.history : task.history;
  yield* eventsOf({ ...task, artifacts: read.artifacts, history });
}

/** That a read is refused says nothing of the message before it. */
function asUnknown(error: unknown): never {
  if (!(error instanceof RouterError) || !provesRefusal(error)) throw error;
  throw new RouterError(error.code, `The task can no longer be read (${error.code}).`, {
    outcome: 'unknown',
  });
}

/**
 * Sends one message to the A2A agent at `url`, which is its base URL or that of its card, with no router between.
 * It yields events until the task has ended or asks, and never sends twice. `a2a-router send URL` stands on it.
 */
export async function* sendToPeer(url: string, params: SendParams, token?: string): Events {
  if (!URL.canParse(url)) throw new RouterError('NO_AGENT', `"${url}" is not a URL.`);
  const client = await loadPeerClient({ url, token, silenceSeconds: SILENCE_SECONDS });
  try {
    yield* exchange(client, params);
  } catch (error) {
    if (error instanceof RouterError && error.outcome === 'unknown') throw errors.outcomeUnknown(error);
    if (!hasCode(error, 'A2A_AUTH')) throw error;
    throw new RouterError(
      'A2A_AUTH',
      token === undefined
        ? `${url} wants a valid token. Name its variable with --token-env.`
        : `${url} refuses this token: it is wrong, or not good for this agent.`,
    );
  }
}
