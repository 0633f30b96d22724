import { hash, randomUUID } from 'node:crypto';
import stableStringify from 'safe-stable-stringify';
import type { Agent } from '../api/config.js';
import { errors } from '../api/errors.js';
import type { AdmitRequest, TaskRequest } from '../api/hooks.js';
import type { Admitted, SendScope } from '../api/requests.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import type { Arrival, ContextRecord, TaskRecord } from '../log/records.js';
import { advance, create, isSecret, type Step } from '../log/state-machine.js';
import type { Sender } from '../model/context.js';
import { newId } from '../model/ids.js';
import { acceptsMediaType, mediaTypeOf, partsOf } from '../model/parts.js';
import { isAsking, isSettled } from '../model/states.js';
import type { Message, Metadata } from '../model/wire.js';
import type { AdmissionFacts, Change } from '../store/contract.js';
import type { Dependencies } from '../turns/dependencies.js';
import { viewOf } from './contexts.js';

/** A stored task, or a plugin's direct reply. */
export type Admission = { task: TaskRecord; repeated: boolean } | { message: Message };

export const admittedOf = ({ id, attempt, steering }: TaskRecord, repeated: boolean): Admitted => ({
  taskId: id,
  seq: Math.max(attempt.seq, steering?.at(-1)?.seq ?? 0),
  repeated,
});

const OTHER_SENDERS: Sender[] = ['operator', 'expiry', 'plugin'];

const ORIGIN_KEYS = ['conversation_id', 'question_id', 'parent_job_id'];

export function agentNamed({ agents }: Pick<Dependencies, 'agents'>, name: string): Agent {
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

/** A password could be guessed from its hash, so the receipt of a secret says nothing of its parts. */
const blindHashOf = (message: Message): string => hashOf({ ...message, parts: [] });

function repeatedTask(
  { receipt, task }: NonNullable<AdmissionFacts['repeat']>,
  message: Message,
): TaskRecord {
  if (!task) throw errors.taskPruned();
  const { contextId = task.contextId, taskId = task.id } = message;
  const isSame = receipt.hash === hashOf(message) || receipt.hash === blindHashOf(message);
  if (!isSame || contextId !== task.contextId || taskId !== task.id) {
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
  { store, hooks }: Dependencies,
  request: TaskRequest,
  scope: SendScope,
): Promise<string | undefined> {
  const { caller, agent, message } = request;
  if (message.taskId !== undefined) {
    const task = await store.task(message.taskId);
    if (task?.caller !== caller || task.agent !== agent) throw errors.taskNotFound();
    if ((message.contextId ?? task.contextId) !== task.contextId) throw errors.taskContextMismatch();
    return task.contextId;
  }
  if (message.contextId !== undefined) return message.contextId;

  const { label, newContextId } = scope;
  const [labelled] = label === undefined ? [] : await store.contexts({ caller, agent, label }, 1);
  if (labelled && !labelled.closedAt) return labelled.contextId;
  return (await hooks.context.resolve.promise(request)) ?? newContextId;
}

function checkContext(
  request: AdmitRequest,
  { label }: SendScope,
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

/** A copy, since a plugin may go on to change its own. A key whose value is `undefined` stays, and removes the task's. */
function storedMetadataOf({ metadata }: TaskRequest): Metadata {
  const entries = Object.entries(metadata).filter(([key]) => !ROUTER_KEYS.includes(key));
  return Object.fromEntries(
    entries.map(([key, value]) => [key, value === undefined ? value : JSON.parse(JSON.stringify(value))]),
  );
}

/**
 * A router in front passes an answer on with the task's id, and says here if its own caller had named only the
 * context. Such an answer may be a blind retry, so the backend must see it as it was.
 */
function asFirstSent(message: Message): Message {
  return message.metadata?.answeredByContext === true ? { ...message, taskId: undefined } : message;
}

/** In a task's history, only the router says that a message is not the caller's own. */
function withTrueSender(message: Message, { byOperator }: SendScope): Message {
  const { metadata = {} } = message;
  if (byOperator) return { ...message, metadata: { ...metadata, sender: 'operator' } };
  const isClaimed = OTHER_SENDERS.some((sender) => sender === metadata.sender);
  return isClaimed ? { ...message, metadata: without(metadata, ['sender']) } : message;
}

/** Whether a message joins the task. What looks like a reply does not: it was meant for a question that has closed. */
function steers({ taskId, metadata }: Message, task: TaskRecord | undefined): boolean {
  if (task === undefined || taskId !== task.id || isSettled(task.status.state)) return false;
  const isJustAnswered =
    task.status.state === 'TASK_STATE_SUBMITTED' && task.attempt.number > 1 && !task.park;
  return !isJustAnswered && metadata?.inReplyTo === undefined && metadata?.answeredByContext !== true;
}

/** A late reply that names only the context makes a new task, and is a secret all the same. */
const mayBeSecret = ({ byOperator }: SendScope, { addressed }: AdmissionFacts): boolean =>
  isSecret(addressed, byOperator ? 'operator' : undefined);

/** What a message does: it answers the task that asks, joins the open task that it names, or else makes a new one. */
function stepFor(request: AdmitRequest, scope: SendScope, runsOn: Agent, facts: AdmissionFacts): Step {
  const { message, baggage } = request;
  const metadata = storedMetadataOf(request);
  const { addressed } = facts;
  const now = new Date().toISOString();
  const arrival: Arrival = { message: withTrueSender(asFirstSent(message), scope) };
  if (scope.private || mayBeSecret(scope, facts)) arrival.isPrivate = true;
  if (scope.byOperator) arrival.sender = 'operator';
  if (Object.keys(baggage).length > 0) arrival.baggage = { ...baggage };

  if (addressed) {
    if (request.isSteering && steers(message, addressed))
      return advance(addressed, [{ type: 'steer', arrival }], now);
    const waits = isAsking(addressed.status.state) && !addressed.cancelRequested;
    if (waits && scope.neverAnswers) throw errors.taskIdRequired(addressed.id);
    if (message.taskId !== undefined || (waits && !scope.exclusive))
      return advance(
        addressed,
        [{ type: 'answer', arrival, metadata, inReplyTo: message.metadata?.inReplyTo }],
        now,
      );
    if (scope.exclusive) throw waits ? errors.taskIdRequired(addressed.id) : errors.contextBusy(addressed.id);
  }

  if (facts.queued >= runsOn.maxQueued) throw errors.serverOverloaded(runsOn.maxQueued);
  if (facts.waiting >= runsOn.maxWaiting) throw errors.tooManyWaiting(runsOn.maxWaiting);
  const { caller, agent, contextId } = request;
  const task = { caller, agent, contextId, runsOn: facts.context?.runsOn ?? runsOn.name, id: newId() };
  const fixed = { agent, origin: originOf(message), createdAt: now };
  return create(task, arrival, Object.assign(metadata, fixed), now);
}

function decide(request: AdmitRequest, scope: SendScope, runsOn: Agent, facts: AdmissionFacts): Change {
  if (facts.repeat) return { task: repeatedTask(facts.repeat, request.message), entries: [] };
  checkContext(request, scope, facts);

  const { task, entries, privateParts } = stepFor(request, scope, runsOn, facts);
  const { caller, agent, contextId, id: lastTaskId } = task;
  const now = task.status.timestamp;
  const newContext: ContextRecord = facts.context
    ? { ...facts.context, turns: facts.context.turns + 1, lastTaskId, updatedAt: now }
    : {
        caller,
        agent,
        contextId,
        runsOn: task.runsOn,
        label: scope.label,
        fallback: false,
        opened: false,
        turns: 1,
        lastTaskId,
        createdAt: now,
        updatedAt: now,
      };
  const records = scope.participant?.records(admittedOf(task, false));
  return { task, entries, newContext, records, privateParts };
}

/** Takes a message through the `resolve`, `route`, `admit` and `reply` hooks and into the store. */
export async function admit(
  dependencies: Dependencies,
  arriving: TaskRequest,
  scope: SendScope,
): Promise<Admission> {
  const { store, hooks } = dependencies;
  const { caller, agent, message } = arriving;
  const messageId = agentNamed(dependencies, agent).deduplicate ? message.messageId : undefined;

  // A repeat is looked for first so that no hook refuses or counts it, and again in the commit in case of a race.
  const repeat = messageId === undefined ? undefined : await store.repeat(caller, agent, messageId);
  if (repeat) return { task: repeatedTask(repeat, message), repeated: true };

  const named = await resolveContext(dependencies, arriving, scope);
  const contextId = named ?? newId();
  const key = { caller, agent, contextId };
  const context = named === undefined ? undefined : await store.context(key);
  const head = context && (await store.head(key));
  const addressed = message.taskId === undefined ? head : await store.task(message.taskId);
  const request = Object.assign(arriving, {
    contextId,
    context: context && viewOf(context),
    isAnswer: isAsking(addressed?.status.state),
    isSteering: steers(message, addressed),
  });
  const runsOn = agentNamed(
    dependencies,
    context?.runsOn ?? (await hooks.task.route.promise(request)) ?? agent,
  );
  await hooks.task.admit.promise(request);

  const reply = await hooks.task.reply.promise(request);
  if (reply !== undefined) {
    return { message: { messageId: randomUUID(), role: 'ROLE_AGENT', parts: partsOf(reply), contextId } };
  }

  checkMediaTypes(runsOn, message);
  runsOn.backend.validate?.(message);
  if (addressed && (request.isAnswer || request.isSteering)) await scope.participant?.check(addressed.id);
  const query = {
    caller,
    agent,
    contextId,
    messageId,
    taskId: message.taskId,
    label: scope.label,
    runsOn: runsOn.name,
  };
  const { task, entries } = await store.admit(query, (facts) => {
    const change = decide(request, scope, runsOn, facts);
    if (messageId !== undefined && !facts.repeat) {
      const hashFor = mayBeSecret(scope, facts) ? blindHashOf : hashOf;
      change.receipt = { messageId, hash: hashFor(message), taskId: change.task.id };
    }
    return change;
  });
  return { task, repeated: entries.length === 0 };
}
