import { hash, randomUUID } from 'node:crypto';
import { errors, type RouterError } from '../api/errors.js';
import type { Activity } from '../model/activity.js';
import type { ContextKey, Question, Sender } from '../model/context.js';
import { outcomeMetadata } from '../model/outcome.js';
import { NOT_STORED, titleOf } from '../model/parts.js';
import { type AskingState, isAsking, isSettled, isTerminal, type TerminalState } from '../model/states.js';
import type { Artifact, Message, Metadata, Part, TaskState } from '../model/wire.js';
import { changeOf, metadataAfter, ROUTER_KEYS } from './metadata.js';
import type { Arrival, Claim, Delivery, Entry, LogEntry, Park, TaskRecord } from './records.js';
import { steeringAfter, undeliveredReport, waitingSteering } from './steering.js';

const MAX_STEERING = 100;

/** What a status says. In `metadata`, `undefined` removes a key. */
export interface Report {
  parts?: Part[];
  metadata?: Metadata;
  /** The parts only word the activity that comes with them, for callers, who are not shown that. */
  repeatsActivity?: boolean;
}

/** Something that a caller or a runner wants to happen to a task. */
export type Command =
  | { type: 'answer'; arrival: Arrival; metadata?: Metadata; inReplyTo?: unknown }
  | { type: 'steer'; arrival: Arrival }
  | { type: 'instruct'; message: Message }
  | { type: 'delivery'; messages: number[]; state: Delivery }
  /** Has the task take no more steering, unless some waits. */
  | { type: 'seal' }
  | { type: 'cancel' }
  | ({ type: 'claim'; owner: string } & Partial<Omit<Claim, 'epoch'>>)
  /** Says why a task has not begun, unless it says something already that this does not `replace`. */
  | ({ type: 'wait'; replaces?: boolean } & Report)
  /** `privateParts` are those of a private message that the agent has not had after all. */
  | ({ type: 'park'; park: Park; privateParts?: Part[] } & Report)
  | ({ type: 'begin' } & Report)
  | { type: 'requeue' }
  | { type: 'save'; saved: unknown }
  | ({ type: 'progress' } & Report)
  | { type: 'artifact'; artifact: Artifact; append: boolean; lastChunk: boolean }
  | { type: 'activity'; activity: Activity }
  | { type: 'ask'; state: AskingState; question: Question }
  | { type: 'withdraw'; questionId: string }
  | End;

/** A task for which steering waits is not completed: its claim keeps this end, and it has a further turn. */
export type End = { type: 'end'; state: TerminalState; mayStillRun?: boolean } & Report;

/** The end of a task that fails with this error. One whose outcome is unknown says so, and why. */
export function failure(error: RouterError): End {
  const shown = error.outcome === 'unknown' ? errors.outcomeUnknown(error) : error;
  const { code: errorCode, retryable, unknownCause } = shown;
  const metadata = outcomeMetadata({ errorCode, retryable, unknownCause });
  const resetsAt = shown.limit?.resetsAt?.toISOString();
  if (resetsAt) metadata.resetsAt = resetsAt;
  const text = String(shown) + (resetsAt ? ` The limit resets at ${resetsAt}.` : '');
  return { type: 'end', state: 'TASK_STATE_FAILED', parts: [{ text }], metadata };
}

/** A status, after the activity that it words if there is one. */
export function withActivity(
  command: Extract<Command, { type: 'progress' | 'wait' }>,
  activity: Activity | undefined,
): Command[] {
  return activity
    ? [
        { type: 'activity', activity },
        { ...command, repeatsActivity: true },
      ]
    : [command];
}

/** An answer in the caller's place. `inReplyTo` is the id of the status message that asks. */
export function answerOnBehalf(
  sender: Extract<Sender, 'operator' | 'expiry'>,
  taskId: string,
  parts: Part[],
  inReplyTo: string | undefined,
): Extract<Command, { type: 'answer' }> {
  const message: Message = {
    messageId: randomUUID(),
    role: 'ROLE_USER',
    parts,
    taskId,
    metadata: { sender },
  };
  return { type: 'answer', arrival: { message, sender }, inReplyTo };
}

/** Whether a message of this sender may be the reply to a private question of the task. */
export function isSecret(task: TaskRecord | undefined, sender: Sender | undefined): boolean {
  if (sender === 'operator') return task?.question?.isPrivate === true;
  return sender === undefined && task?.isSecretOwed === true;
}

/** New entries, and the task after them. */
export interface Step {
  task: TaskRecord;
  entries: LogEntry[];
  /**
   * The parts of a private message: that of the task's attempt, or that of a `steer` entry. They are erased when the task
   * next leaves SUBMITTED, and the latter's when `finishedSteering` names it.
   */
  privateParts?: Part[];
}

export interface NewTask extends ContextKey {
  id: string;
  runsOn: string;
}

/** How long the task has been WORKING in all, at the time `now`. */
export function workedMs(task: TaskRecord, now: number): number {
  const working = task.status.state === 'TASK_STATE_WORKING';
  return task.workedMs + (working ? now - Date.parse(task.status.timestamp) : 0);
}

/** For a task that is queued: its backend has had it before. */
export function hasHadTurn({ attempt, instruction, park }: TaskRecord): boolean {
  return attempt.number > 1 || instruction !== undefined || park !== undefined;
}

/** The limit that the task waits out, if it does. */
export function parkOf({ status, park }: TaskRecord): Required<Park> | undefined {
  return park?.until !== undefined && status.state === 'TASK_STATE_SUBMITTED'
    ? { ...park, until: park.until }
    : undefined;
}

/** Brings `task` up to one more entry. It changes the record itself, and none of the values that the record holds. */
export function apply(task: TaskRecord, entry: LogEntry): void {
  task.seq = entry.seq;
  switch (entry.kind) {
    case 'message': {
      const { message, seq, isPrivate, baggage, sender } = entry;
      if (seq === 1) task.title = titleOf(message.parts);
      task.attempt = {
        number: task.attempt.number + 1,
        messageId: message.messageId,
        seq,
        isPrivate,
        baggage,
        sender,
      };
      task.history = [...task.history, seq];
      task.park = task.instruction = undefined;
      if (!sender) task.isSecretOwed = undefined;
      break;
    }
    case 'instruction':
      task.instruction = entry.seq;
      break;
    case 'steer': {
      const { seq, message } = entry;
      task.steering = [...(task.steering ?? []), { seq, messageId: message.messageId }];
      task.history = [...task.history, seq];
      task.park &&= { ...task.park, until: undefined };
      if (!entry.sender) task.isSecretOwed = undefined;
      break;
    }
    case 'delivery':
      task.steering = steeringAfter(task.steering ?? [], entry);
      break;
    case 'seal':
      task.isSealed = true;
      break;
    case 'status':
      task.workedMs = workedMs(task, Date.parse(entry.status.timestamp));
      ({ status: task.status, question: task.question } = entry);
      task.metadata = metadataAfter(task.metadata, entry);
      task.changedKeys = undefined;
      if (entry.park) task.park = entry.park;
      if (entry.question) task.history = [...task.history, entry.seq];
      if (entry.question?.isPrivate) task.isSecretOwed = true;
      break;
    case 'metadata':
      task.metadata = metadataAfter(task.metadata, entry);
      task.changedKeys = [
        ...new Set([...(task.changedKeys ?? []), ...Object.keys(entry.metadata), ...(entry.removed ?? [])]),
      ];
      break;
    case 'artifact': {
      const { artifact, append, lastChunk, seq } = entry;
      const at = task.artifacts.findIndex(({ id }) => id === artifact.artifactId);
      const first = append ? task.artifacts[at]?.first : seq;
      const written = { id: artifact.artifactId, finished: lastChunk, first, last: seq };
      task.artifacts = at < 0 ? [...task.artifacts, written] : task.artifacts.with(at, written);
      break;
    }
    case 'claim':
      task.claim = entry.claim;
      task.isSealed = undefined;
      break;
    case 'save':
      task.saved = entry.saved;
      break;
    case 'cancel':
      task.cancelRequested = true;
      task.metadata = { ...task.metadata, cancelRequested: true };
  }
}

/** The log up to an entry never changes, so its position names the result as well as a hash of the text would. */
function resultIdOf(task: TaskRecord, state: TaskState): string {
  const identity = JSON.stringify([task.id, task.attempt.messageId, state, task.seq]);
  return `result-${hash('sha256', identity)}`;
}

function statusEntry(task: TaskRecord, state: TaskState, now: string, report: Report = {}) {
  const message: Message | undefined = report.parts && {
    messageId: `${task.id}-${task.seq + 1}`,
    role: 'ROLE_AGENT',
    parts: report.parts,
    taskId: task.id,
    contextId: task.contextId,
  };
  const values: Metadata = {};
  for (const key of ROUTER_KEYS) if (key in task.metadata) values[key] = task.metadata[key];
  for (const key of task.changedKeys ?? []) values[key] = task.metadata[key];
  // These describe one status, so they do not carry over to the next.
  if ('unknownCause' in task.metadata) values.unknownCause = undefined;
  if ('resumeAt' in task.metadata) values.resumeAt = undefined;
  const resultId = isSettled(state) ? resultIdOf(task, state) : null;
  const change = changeOf(Object.assign(values, report.metadata, { resultId }));
  const status = message ? { state, timestamp: now, message } : { state, timestamp: now };
  // The last status has all of the metadata, for a reader that has missed the others.
  const carried = isTerminal(state)
    ? { metadata: metadataAfter(task.metadata, change), removed: change.removed }
    : change;
  const mark = report.repeatsActivity ? { repeatsActivity: true as const } : undefined;
  return { kind: 'status', status, ...carried, ...mark } satisfies Entry;
}

function messageEntries(
  task: TaskRecord,
  arrival: Arrival,
  metadata: Metadata | undefined,
  now: string,
): Entry[] {
  // A caller finds its task by the id of its own newest message.
  const isAnswerOnBehalf = arrival.sender !== undefined && task.seq > 0;
  const report = isAnswerOnBehalf
    ? {}
    : { metadata: Object.assign({}, metadata, { requestMessageId: arrival.message.messageId }) };
  return [
    { kind: 'message', answers: task.question, ...arrival },
    statusEntry(task, 'TASK_STATE_SUBMITTED', now, report),
  ];
}

function steerEntries(task: TaskRecord, arrival: Arrival, now: string): Entry[] {
  const { state } = task.status;
  if (isSettled(state)) throw errors.taskNotAsking(state);
  if (task.cancelRequested || task.isSealed) throw errors.taskEnding();
  if ((task.steering?.length ?? 0) >= MAX_STEERING) throw errors.tooMuchSteering(MAX_STEERING);
  const metadata = { [arrival.sender ? 'operatorMessageId' : 'requestMessageId']: arrival.message.messageId };
  return [
    { kind: 'steer', ...arrival, timestamp: now },
    parkOf(task) ? statusEntry(task, state, now, { metadata }) : { kind: 'metadata', ...changeOf(metadata) },
  ];
}

function claimEntry({ claim: before }: TaskRecord, change: Partial<Claim> & Pick<Claim, 'owner'>): Entry {
  const { owner, settings = before?.settings ?? {}, backend = before?.backend, completed } = change;
  const { reserved = before?.reserved, followUps = before?.followUps, rounds = before?.rounds } = change;
  const epoch = (before?.epoch ?? 0) + 1;
  return {
    kind: 'claim',
    claim: { owner, epoch, settings, backend, reserved, followUps, rounds, completed },
  };
}

function endEntries(task: TaskRecord, end: End, now: string): Entry[] {
  const { steering, claim } = task;
  if (!steering?.length) return [statusEntry(task, end.state, now, end)];
  const { state, parts, metadata } = end;
  if (state === 'TASK_STATE_COMPLETED' && claim && waitingSteering(task).length > 0)
    return [claimEntry(task, { owner: claim.owner, completed: { parts, metadata } })];
  const left = undeliveredReport(steering);
  const report = { parts: [...(parts ?? []), ...left.parts], metadata: { ...metadata, ...left.metadata } };
  return [
    { kind: 'delivery', messages: steering.map(({ seq }) => seq), state: 'dropped' },
    statusEntry(task, state, now, report),
  ];
}

function cancelEntries(task: TaskRecord, now: string): Entry[] {
  if (task.cancelRequested) return [];
  if (task.status.state !== 'TASK_STATE_SUBMITTED' || hasHadTurn(task)) return [{ kind: 'cancel' }];
  const parts = [{ text: 'The task was canceled before it started.' }];
  return [{ kind: 'cancel' }, ...endEntries(task, { type: 'end', state: 'TASK_STATE_CANCELED', parts }, now)];
}

function progressEntries(task: TaskRecord, report: Report, now: string): Entry[] {
  // Progress must not cover an open question, or make a queued answer look as if it had begun.
  if (report.parts && task.status.state === 'TASK_STATE_WORKING') {
    return [statusEntry(task, 'TASK_STATE_WORKING', now, report)];
  }
  return report.metadata ? [{ kind: 'metadata', ...changeOf(report.metadata) }] : [];
}

function entriesFor(task: TaskRecord, command: Command, now: string): Entry[] {
  const { state } = task.status;
  if (command.type === 'answer') {
    if (!isAsking(state) || task.cancelRequested) throw errors.taskNotAsking(state);
    // An answer that names the question it is for, by the id of its status message, is for no other.
    const { inReplyTo } = command;
    if (typeof inReplyTo === 'string' && inReplyTo !== task.status.message?.messageId)
      throw errors.questionMoved();
    return messageEntries(task, command.arrival, command.metadata, now);
  }
  if (command.type === 'steer') return steerEntries(task, command.arrival, now);
  if (isTerminal(state)) return [];

  switch (command.type) {
    case 'cancel':
      return cancelEntries(task, now);
    case 'claim':
      return [claimEntry(task, command)];
    case 'instruct':
      // An answer that is queued has yet to reach the agent, and goes first.
      return state === 'TASK_STATE_SUBMITTED' ? [] : [{ kind: 'instruction', message: command.message }];
    case 'delivery':
      return [{ kind: 'delivery', messages: command.messages, state: command.state }];
    case 'seal':
      return waitingSteering(task).length > 0 ? [] : [{ kind: 'seal' }];
    case 'wait':
      return state === 'TASK_STATE_SUBMITTED' && (command.replaces ?? !task.status.message)
        ? [statusEntry(task, state, now, command)]
        : [];
    case 'park':
      return [{ ...statusEntry(task, 'TASK_STATE_SUBMITTED', now, command), park: command.park }];
    case 'begin':
      return isAsking(state) ? [] : [statusEntry(task, 'TASK_STATE_WORKING', now, command)];
    case 'requeue':
      return state === 'TASK_STATE_WORKING' ? [statusEntry(task, 'TASK_STATE_SUBMITTED', now)] : [];
    case 'save':
      return [{ kind: 'save', saved: command.saved }];
    case 'progress':
      return progressEntries(task, command, now);
    case 'artifact': {
      const { artifact, append, lastChunk } = command;
      const known = task.artifacts.find(({ id }) => id === artifact.artifactId);
      return known?.finished ? [] : [{ kind: 'artifact', artifact, append: append && !!known, lastChunk }];
    }
    case 'activity':
      return [{ kind: 'activity', activity: command.activity, timestamp: now }];
    case 'ask': {
      const { question } = command;
      if (state !== 'TASK_STATE_WORKING') return [];
      return [{ ...statusEntry(task, command.state, now, { parts: question.parts }), question }];
    }
    case 'withdraw':
      return task.question?.id === command.questionId ? [statusEntry(task, 'TASK_STATE_WORKING', now)] : [];
    case 'end':
      return endEntries(task, command, now);
  }
}

/** Moves the parts of a private message from its entry to the step. */
function keepOutOfLog(step: Step, entry: Arrival): void {
  if (!entry.isPrivate && !isSecret(step.task, entry.sender)) return;
  step.privateParts = entry.message.parts;
  entry.message = { ...entry.message, parts: [{ text: NOT_STORED }] };
  entry.isPrivate = true;
}

function record(step: Step, entries: Entry[]): void {
  for (const entry of entries) {
    if (entry.kind === 'message' || entry.kind === 'steer') keepOutOfLog(step, entry);
    const logged = Object.assign(entry, { seq: step.task.seq + 1 });
    step.entries.push(logged);
    apply(step.task, logged);
  }
}

/** The task before its first entry. */
export function emptyTask({ id, caller, agent, contextId, runsOn }: NewTask, createdAt: string): TaskRecord {
  return {
    id,
    caller,
    agent,
    contextId,
    runsOn,
    createdAt,
    seq: 0,
    status: { state: 'TASK_STATE_SUBMITTED', timestamp: createdAt },
    metadata: {},
    changedKeys: undefined,
    title: undefined,
    attempt: { number: 0, messageId: '', seq: 0 },
    history: [],
    claim: undefined,
    question: undefined,
    isSecretOwed: undefined,
    instruction: undefined,
    steering: undefined,
    isSealed: undefined,
    park: undefined,
    saved: undefined,
    cancelRequested: false,
    workedMs: 0,
    artifacts: [],
  };
}

export function create(task: NewTask, arrival: Arrival, metadata: Metadata, now: string): Step {
  const step: Step = { task: emptyTask(task, now), entries: [] };
  record(step, messageEntries(step.task, arrival, metadata, now));
  return step;
}

/** Turns commands into entries. A command that the task's state leaves no room for gives none. */
export function advance(task: TaskRecord, commands: Command[], now = new Date().toISOString()): Step {
  const step: Step = { task: { ...task }, entries: [] };
  for (const command of commands) {
    record(step, entriesFor(step.task, command, now));
    if (command.type === 'park') step.privateParts = command.privateParts;
  }
  return step;
}
