import { createHash, randomUUID } from 'node:crypto';
import stableStringify from 'safe-stable-stringify';
import { partsOf } from './backend.js';
import type { Agent } from './config.js';
import { errors } from './errors.js';
import type { AdmitRequest, TaskRequest } from './hooks.js';
import { contextKeyOf, type TaskRecord } from './log/records.js';
import { advance, create } from './log/state-machine.js';
import { acceptsMediaType, mediaTypeOf } from './model/parts.js';
import { isAsking } from './model/states.js';
import type { Message, Metadata } from './model/wire.js';
import type { Services } from './services.js';
import type { AdmissionFacts, Change } from './store/store.js';

/** A stored task, or a plugin's direct reply. */
export type Admission = { task: TaskRecord } | { message: Message };

const ORIGIN_KEYS = ['conversation_id', 'question_id', 'parent_job_id'];

export function agentNamed({ agents }: Pick<Services, 'agents'>, name: string): Agent {
  const agent = agents.get(name);
  if (!agent) throw errors.agentNotFound(name, [...agents.keys()]);
  return agent;
}

/** The caller's own labels for the task, echoed so that it can match results to requests. */
function originOf(message: Message): Metadata {
  const given = Object.entries(message.metadata?.origin ?? {});
  return Object.fromEntries(
    given.filter(
      ([key, value]) => ORIGIN_KEYS.includes(key) && typeof value === 'string' && value.length <= 256,
    ),
  );
}

/** Leaves out the ids: a repeat may name the context that the first send was given, or leave it out. */
function hashOf({ parts, metadata = {}, extensions = [], referenceTaskIds = [] }: Message): string {
  return createHash('sha256')
    .update(stableStringify([parts, metadata, extensions, referenceTaskIds]))
    .digest('hex');
}

function repeatedTask(
  { receipt, task }: NonNullable<AdmissionFacts['repeat']>,
  message: Message,
): TaskRecord {
  const { contextId = task.contextId, taskId = task.id } = message;
  if (receipt.hash !== hashOf(message) || contextId !== task.contextId || taskId !== task.id) {
    throw errors.idempotencyConflict();
  }
  return task;
}

function checkMediaTypes({ backend }: Agent, message: Message): void {
  const modes = backend.describe?.().inputModes ?? ['*/*'];
  for (const [at, mediaType] of message.parts.map(mediaTypeOf).entries()) {
    if (!acceptsMediaType(modes, mediaType)) {
      throw errors.contentTypeNotSupported(`message.parts[${at}]`, mediaType, modes);
    }
  }
}

async function resolveContext({ store, hooks }: Services, request: TaskRequest): Promise<string> {
  const { caller, agent, message } = request;
  if (message.taskId === undefined) {
    return message.contextId ?? (await hooks.context.resolve.promise(request)) ?? randomUUID();
  }
  const task = await store.task(message.taskId);
  if (task?.caller !== caller || task.agent !== agent) throw errors.taskNotFound();
  if ((message.contextId ?? task.contextId) !== task.contextId) throw errors.taskContextMismatch();
  return task.contextId;
}

/** What a message adds to the store: nothing if it is a repeat, an answer if its task asks, and else a new task. */
function decide(request: AdmitRequest, runsOn: Agent, facts: AdmissionFacts): Change {
  const { message } = request;
  const { repeat, context, addressed } = facts;
  if (repeat) return { task: repeatedTask(repeat, message), entries: [] };
  if (context?.closedAt) throw errors.contextClosed();

  const now = new Date().toISOString();
  const waits = addressed && isAsking(addressed.status.state) && !addressed.cancelRequested;
  if (addressed && (waits || message.taskId !== undefined)) {
    return advance(addressed, [{ type: 'answer', message, metadata: request.metadata }], now);
  }

  if (facts.queued >= runsOn.maxQueued) throw errors.serverOverloaded(runsOn.maxQueued);
  const place = { ...contextKeyOf(request), runsOn: context?.runsOn ?? runsOn.name };
  const metadata = {
    ...request.metadata,
    agent: request.agent,
    origin: originOf(message),
    resultDelivery: 'pull',
  };
  return {
    ...create({ ...place, id: randomUUID() }, message, metadata, now),
    context: context ? undefined : { ...place, fallback: false, opened: false, createdAt: now },
  };
}

/** Takes a message through the `resolve`, `route`, `admit` and `reply` hooks and into the store. */
export async function admit(services: Services, arriving: TaskRequest): Promise<Admission> {
  const { store, hooks } = services;
  const { caller, agent, message } = arriving;
  const messageId = agentNamed(services, agent).deduplicate ? message.messageId : undefined;

  // A repeat is looked for first so that no hook refuses or counts it, and again in the commit in case of a race.
  const repeat = messageId === undefined ? undefined : await store.repeat(caller, agent, messageId);
  if (repeat) return { task: repeatedTask(repeat, message) };

  const request = { ...arriving, contextId: await resolveContext(services, arriving) };
  const context = await store.context(request);
  const runsOn = agentNamed(services, context?.runsOn ?? (await hooks.task.route.promise(request)) ?? agent);
  await hooks.task.admit.promise(request);

  const reply = await hooks.task.reply.promise(request);
  if (reply !== undefined) {
    const { contextId } = request;
    return { message: { messageId: randomUUID(), role: 'ROLE_AGENT', parts: partsOf(reply), contextId } };
  }

  checkMediaTypes(runsOn, message);
  const query = { ...contextKeyOf(request), messageId, taskId: message.taskId, runsOn: runsOn.name };
  const { task } = await store.admit(query, (facts) => ({
    ...decide(request, runsOn, facts),
    receipt: messageId === undefined ? undefined : { messageId, hash: hashOf(message) },
  }));
  return { task };
}
