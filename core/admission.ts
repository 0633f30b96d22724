import { createHash, randomUUID } from 'node:crypto';
import stableStringify from 'safe-stable-stringify';
import { asFirstSent, checkInReplyTo } from './answers.js';
import { partsOf } from './backend.js';
import type { Agent } from './config.js';
import { viewOf } from './contexts.js';
import { errors } from './errors.js';
import type { AdmitRequest, TaskRequest } from './hooks.js';
import { newId } from './ids.js';
import { contextKeyOf, type TaskRecord } from './log/records.js';
import { advance, create, type Step } from './log/state-machine.js';
import { acceptsMediaType, mediaTypeOf } from './model/parts.js';
import { isAsking } from './model/states.js';
import type { Message, Metadata } from './model/wire.js';
import type { Services } from './services.js';
import type { AdmissionFacts, Change } from './store/store.js';

/** How an entry wants a message taken. */
export interface AdmissionRules {
  /** The caller's own name for the conversation. It finds the open context that has it, or names a new one. */
  label?: string;
  /** The id to give a new context, if the message names none. */
  newContextId?: string;
  /** Refuses a message to a context that has an open task, unless it names that task. */
  exclusive?: boolean;
  /** Keeps the message's parts out of the log, and erases them once its attempt begins. */
  private?: boolean;
}

/** A stored task, or a plugin's direct reply. */
export type Admission = { task: TaskRecord; repeated: boolean } | { message: Message };

const NOT_STORED = [{ text: '(not stored)' }];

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
  if (!task) throw errors.taskPruned();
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

async function resolveContext(
  { store, hooks }: Services,
  request: TaskRequest,
  rules: AdmissionRules,
): Promise<string> {
  const { caller, agent, message } = request;
  if (message.taskId !== undefined) {
    const task = await store.task(message.taskId);
    if (task?.caller !== caller || task.agent !== agent) throw errors.taskNotFound();
    if ((message.contextId ?? task.contextId) !== task.contextId) throw errors.taskContextMismatch();
    return task.contextId;
  }
  if (message.contextId !== undefined) return message.contextId;

  const { label, newContextId } = rules;
  const [labelled] = label === undefined ? [] : await store.contexts({ caller, agent, label }, 1);
  if (labelled && !labelled.closedAt) return labelled.contextId;
  return (await hooks.context.resolve.promise(request)) ?? newContextId ?? newId();
}

function checkContext(
  request: AdmitRequest,
  { label }: AdmissionRules,
  { context, labelled }: AdmissionFacts,
): void {
  if (context?.closedAt) throw errors.contextClosed();
  if (label === undefined || labelled?.contextId === context?.contextId) return;
  // Of two first messages of a conversation that race, the second finds that the first has made its context.
  const { contextId, taskId } = request.message;
  throw labelled && !contextId && !taskId
    ? errors.contextBusy(labelled.lastTaskId)
    : errors.contextConflict();
}

/** What a message does: it answers the task that asks, or else makes a new one. */
function stepFor(request: AdmitRequest, rules: AdmissionRules, runsOn: Agent, facts: AdmissionFacts): Step {
  const { message, baggage } = request;
  const stored = asFirstSent(message);
  const { addressed } = facts;
  const now = new Date().toISOString();
  const arrival = {
    message: rules.private ? { ...stored, parts: NOT_STORED } : stored,
    ...(rules.private && { isPrivate: true }),
    ...(Object.keys(baggage).length > 0 && { baggage }),
  };

  if (addressed) {
    const waits = isAsking(addressed.status.state) && !addressed.cancelRequested;
    if (message.taskId !== undefined || (waits && !rules.exclusive)) {
      if (waits) checkInReplyTo(addressed, message.metadata?.inReplyTo);
      return advance(addressed, [{ type: 'answer', arrival, metadata: request.metadata }], now);
    }
    if (rules.exclusive) throw waits ? errors.taskIdRequired(addressed.id) : errors.contextBusy(addressed.id);
  }

  if (facts.queued >= runsOn.maxQueued) throw errors.serverOverloaded(runsOn.maxQueued);
  const task = { ...contextKeyOf(request), runsOn: facts.context?.runsOn ?? runsOn.name, id: newId() };
  const fixed = { agent: request.agent, origin: originOf(message), resultDelivery: 'pull', createdAt: now };
  return create(task, arrival, { ...request.metadata, ...fixed }, now);
}

function decide(request: AdmitRequest, rules: AdmissionRules, runsOn: Agent, facts: AdmissionFacts): Change {
  if (facts.repeat) return { task: repeatedTask(facts.repeat, request.message), entries: [] };
  checkContext(request, rules, facts);

  const step = stepFor(request, rules, runsOn, facts);
  const { task } = step;
  const now = task.status.timestamp;
  const context = facts.context ?? {
    ...contextKeyOf(task),
    runsOn: task.runsOn,
    label: rules.label,
    fallback: false,
    opened: false,
    turns: 0,
    createdAt: now,
  };
  return {
    ...step,
    context: { ...context, turns: context.turns + 1, lastTaskId: task.id, updatedAt: now },
    privateParts: rules.private ? request.message.parts : undefined,
  };
}

/** Takes a message through the `resolve`, `route`, `admit` and `reply` hooks and into the store. */
export async function admit(
  services: Services,
  arriving: TaskRequest,
  rules: AdmissionRules,
): Promise<Admission> {
  const { store, hooks } = services;
  const { caller, agent, message } = arriving;
  const messageId = agentNamed(services, agent).deduplicate ? message.messageId : undefined;

  // A repeat is looked for first so that no hook refuses or counts it, and again in the commit in case of a race.
  const repeat = messageId === undefined ? undefined : await store.repeat(caller, agent, messageId);
  if (repeat) return { task: repeatedTask(repeat, message), repeated: true };

  const key = { caller, agent, contextId: await resolveContext(services, arriving, rules) };
  const context = await store.context(key);
  const head = context && (await store.head(key));
  const request = {
    ...arriving,
    ...key,
    context: context && viewOf(context),
    isAnswer: isAsking(head?.status.state),
  };
  const runsOn = agentNamed(services, context?.runsOn ?? (await hooks.task.route.promise(request)) ?? agent);
  await hooks.task.admit.promise(request);

  const reply = await hooks.task.reply.promise(request);
  if (reply !== undefined) {
    const { contextId } = key;
    return { message: { messageId: randomUUID(), role: 'ROLE_AGENT', parts: partsOf(reply), contextId } };
  }

  checkMediaTypes(runsOn, message);
  runsOn.backend.validate?.(message);
  const query = { ...key, messageId, taskId: message.taskId, label: rules.label, runsOn: runsOn.name };
  const { task, entries } = await store.admit(query, (facts) => {
    const change = decide(request, rules, runsOn, facts);
    if (messageId !== undefined && !facts.repeat)
      change.receipt = { messageId, hash: hashOf(message), taskId: change.task.id };
    return change;
  });
  return { task, repeated: entries.length === 0 };
}
