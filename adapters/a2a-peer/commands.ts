import { setTimeout as sleep } from 'node:timers/promises';
import { loadPeerClient } from './backend.js';
import { type CardReport, reportOn } from './client/card-report.js';
import type { PeerClient } from './client/peer-client.js';
import { isRefusal, isRefusedForGood, peerErrors, provesRefusal } from './errors.js';
import { statusIn } from './turn/identity.js';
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
  textOf,
} from '../../core/index.js';

export type { CardReport };
export type { SecurityRequirement, SecurityScheme } from './client/card-security.js';

const SILENCE_SECONDS = 24 * 60 * 60;
const FIRST_POLL_MS = 250;
const SLOWEST_POLL_MS = 5000;
const ROUTER_ID = /^\w{8}-\w{4}-7\w{3}-\w{4}-\w{12}$/;
const MAX_SEARCHED_PAGES = 100;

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

/** Reads a task until it has ended or asks. It is shown at first, and whenever its status has changed. */
async function* poll(client: PeerClient, id: string, said?: Message): Events {
  let shown: string | undefined;
  for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
    const task = await client.getTask(id);
    if (isSettled(task.status.state)) {
      task.status.message ??= said;
      yield* eventsOf(task);
      return;
    }
    const status = JSON.stringify([task.status.state, task.status.message?.parts]);
    if (status !== shown) yield { task: { ...task, history: undefined } };
    shown = status;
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
    const configuration = { ...params.configuration, historyLength: 1 };
    for await (const event of send(client, { ...params, configuration })) {
      if ('message' in event) {
        if (!task) {
          yield event;
          return;
        }
        said = event.message;
        continue;
      }
      const status = statusIn(event);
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
    try {
      yield* poll(client, task.id, said);
    } catch (error) {
      asUnknown(error);
    }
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

function connect(url: string, token: string | undefined): Promise<PeerClient> {
  if (!URL.canParse(url)) throw new RouterError('NO_AGENT', `"${url}" is not a URL.`);
  return loadPeerClient({ url, token, silenceSeconds: SILENCE_SECONDS });
}

/** An error in the words of someone who has typed the URL. */
function explained(error: unknown, url: string, token: string | undefined): unknown {
  if (!hasCode(error, 'A2A_AUTH')) return error;
  return new RouterError(
    'A2A_AUTH',
    token === undefined
      ? `${url} wants a valid token. Name its variable with --token-env.`
      : `${url} refuses this token: it is wrong, or not good for this agent.`,
  );
}

/**
 * Sends one message to the A2A agent at `url`, which is its base URL or that of its card, with no router between.
 * It yields events until the task has ended or asks, and never sends twice. `a2a-router send URL` stands on it.
 */
export async function* sendToPeer(url: string, params: SendParams, token?: string): Events {
  const client = await connect(url, token);
  try {
    yield* exchange(client, params);
  } catch (error) {
    if (error instanceof RouterError && error.outcome === 'unknown') throw errors.outcomeUnknown(error);
    throw explained(error, url, token);
  }
}

/** The card of the agent at `url`, and what is wrong with it. `a2a-router card` stands on it. */
export async function peerCard(url: string, token: string | undefined): Promise<CardReport> {
  const client = await connect(url, token);
  try {
    return reportOn(await client.fetchRawCard());
  } catch (error) {
    throw error instanceof RouterError ? explained(peerErrors.noCard(error), url, token) : error;
  }
}

/** A2A cannot search by id. But a router's id starts with its time, so only the tasks since then are listed. */
async function searchIds(client: PeerClient, prefix: string): Promise<string[]> {
  const time = parseInt(prefix.replaceAll('-', '').slice(0, 12).padEnd(12, '0'), 16);
  const query = { statusTimestampAfter: new Date(Math.min(time, Date.now())).toISOString(), pageSize: 100 };
  const found = new Set<string>();
  for (let pages = 0, pageToken = ''; pages < MAX_SEARCHED_PAGES; pages++) {
    const page = await client.listTasks({ ...query, historyLength: 0, pageToken });
    for (const { id } of page.tasks) if (ROUTER_ID.test(id) && id.startsWith(prefix)) found.add(id);
    pageToken = page.nextPageToken;
    if (pageToken === '' || found.size > 1) return [...found];
  }
  throw new RouterError('AMBIGUOUS_ID', 'There are too many tasks to search at a URL. Give the whole id.');
}

/** The tasks at a URL, for the commands that take one. */
export async function peerTasks(url: string, token: string | undefined) {
  const client = await connect(url, token);
  const fail = (error: unknown): never => {
    throw isRefusal(error, 'TASK_NOT_FOUND') ? errors.taskNotFound() : explained(error, url, token);
  };
  const getTask = (id: string): Promise<Task> => client.getTask(id).catch(fail);
  return {
    getTask,
    titleOf: async (id: string) =>
      textOf((await getTask(id)).history?.find(({ role }) => role === 'ROLE_USER')?.parts),
    cancel: (id: string) => client.cancelTask(id).catch(fail),
    // An agent that lists no tasks has ids of its own kind.
    searchIds: (prefix: string) =>
      searchIds(client, prefix).catch((error: unknown) => (isRefusedForGood(error) ? [] : fail(error))),
    async *watch(id: string): Events {
      try {
        yield* poll(client, id);
      } catch (error) {
        fail(error);
      }
    },
  };
}
