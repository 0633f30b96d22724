import { hash, randomUUID } from 'node:crypto';
import stableStringify from 'safe-stable-stringify';
import { asFirstSent, checkInReplyTo } from './answers.js';
import { partsOf } from './backend.js';
import type { Agent } from './config.js';
import { viewOf } from './contexts.js';
import { errors } from './errors.js';
import type { AdmitRequest, TaskRequest } from './hooks.js';
import { newId } from './ids.js';
import { ROUTER_KEYS, without } from './log/metadata.js';
import type { Arrival, ContextRecord, TaskRecord } from './log/records.js';
import { advance, create, type Step } from './log/state-machine.js';
import { acceptsMediaType, mediaTypeOf } from './model/parts.js';
import { isAsking } from './model/states.js';
import type { Message, Metadata } from './model/wire.js';
import type { Services } from './services.js';
import type { AdmissionFacts, Change, RecordChange } from './store/store.js';

/** A message and its task. */
export interface Admitted {
  taskId: string;
  /** The place in the task's log after which the events of this message come. */
  seq: number;
  repeated: boolean;
}

/** Something that is stored in one commit with a message, so that a refused call has stored neither. */
export interface Rider {
  /** Called before anything is stored, if the message is for a task that exists. A throw refuses it. */
  check(taskId: string): Promise<void>;
  records(admitted: Admitted): RecordChange[];
  /** Awaited once both are on disk. For a repeated message, nothing has been stored. */
  stored(admitted: Admitted): Promise<void> | void;
}

export const admittedOf = ({ id, attempt }: TaskRecord, repeated: boolean): Admitted => ({
  taskId: id,
  seq: attempt.seq,
  repeated,
});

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
  rider?: Rider;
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
  return hash('sha256', stableStringify([parts, metadata, extensions, referenceTaskIds]), 'base64url');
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

/** `undefined` means a context that is yet to be named. */
async function resolveContext(
  { store, hooks }: Services,
  request: TaskRequest,
  rules: AdmissionRules,
): Promise<string | undefined> {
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
  return (await hooks.context.resolve.promise(request)) ?? newContextId;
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
  // The store keeps these in memory, and a plugin may go on to change its own. The spread keeps keys to remove.
  const given = { ...request.metadata, ...(JSON.parse(JSON.stringify(request.metadata)) as Metadata) };
  const metadata = without(given, ROUTER_KEYS);
  const { addressed } = facts;
  const now = new Date().toISOString();
  const arrival: Arrival = { message: asFirstSent(message) };
  if (rules.private)
    Object.assign(arrival, { message: { ...arrival.message, parts: NOT_STORED }, isPrivate: true });
  if (Object.keys(baggage).length > 0) arrival.baggage = { ...baggage };

  if (addressed) {
    const waits = isAsking(addressed.status.state) && !addressed.cancelRequested;
    if (message.taskId !== undefined || (waits && !rules.exclusive)) {
      if (waits) checkInReplyTo(addressed, message.metadata?.inReplyTo);
      return advance(addressed, [{ type: 'answer', arrival, metadata }], now);
    }
    if (rules.exclusive) throw waits ? errors.taskIdRequired(addressed.id) : errors.contextBusy(addressed.id);
  }

  if (facts.queued >= runsOn.maxQueued) throw errors.serverOverloaded(runsOn.maxQueued);
  if (facts.waiting >= runsOn.maxWaiting) throw errors.tooManyWaiting(runsOn.maxWaiting);
  const { caller, agent, contextId } = request;
  const task = { caller, agent, contextId, runsOn: facts.context?.runsOn ?? runsOn.name, id: newId() };
  const fixed = { agent, origin: originOf(message), resultDelivery: 'pull', createdAt: now };
  return create(task, arrival, Object.assign(metadata, fixed), now);
}

function decide(request: AdmitRequest, rules: AdmissionRules, runsOn: Agent, facts: AdmissionFacts): Change {
  if (facts.repeat) return { task: repeatedTask(facts.repeat, request.message), entries: [] };
  checkContext(request, rules, facts);

  const { task, entries } = stepFor(request, rules, runsOn, facts);
  const {
    caller,
    agent,
    contextId,
    id: lastTaskId,
    status: { timestamp: now },
  } = task;
  const context: ContextRecord = facts.context
    ? { ...facts.context, turns: facts.context.turns + 1, lastTaskId, updatedAt: now }
    : {
        caller,
        agent,
        contextId,
        runsOn: task.runsOn,
        label: rules.label,
        fallback: false,
        opened: false,
        turns: 1,
        lastTaskId,
        createdAt: now,
        updatedAt: now,
      };
  const records = rules.rider?.records(admittedOf(task, false));
  return { task, entries, context, records, privateParts: rules.private ? request.message.parts : undefined };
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

  const named = await resolveContext(services, arriving, rules);
  const contextId = named ?? newId();
  const key = { caller, agent, contextId };
  const context = named === undefined ? undefined : await store.context(key);
  const head = context && (await store.head(key));
  const request = Object.assign(arriving, {
    contextId,
    context: context && viewOf(context),
    isAnswer: isAsking(head?.status.state),
  });
  const runsOn = agentNamed(services, context?.runsOn ?? (await hooks.task.route.promise(request)) ?? agent);
  await hooks.task.admit.promise(request);

  const reply = await hooks.task.reply.promise(request);
  if (reply !== undefined) {
    return { message: { messageId: randomUUID(), role: 'ROLE_AGENT', parts: partsOf(reply), contextId } };
  }

  checkMediaTypes(runsOn, message);
  runsOn.backend.validate?.(message);
  if (head && request.isAnswer) await rules.rider?.check(head.id);
  const query = {
    caller,
    agent,
    contextId,
    messageId,
    taskId: message.taskId,
    label: rules.label,
    runsOn: runsOn.name,
  };
  const { task, entries } = await store.admit(query, (facts) => {
    const change = decide(request, rules, runsOn, facts);
    if (messageId !== undefined && !facts.repeat)
      change.receipt = { messageId, hash: hashOf(message), taskId: change.task.id };
    return change;
  });
  return { task, repeated: entries.length === 0 };
}
