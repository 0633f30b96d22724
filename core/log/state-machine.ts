import { createHash } from 'node:crypto';
import { errors } from '../errors.js';
import { type AskingState, isAsking, isSettled, isTerminal, type TerminalState } from '../model/states.js';
import type { Artifact, Message, Metadata, Part, TaskState } from '../model/wire.js';
import type { Arrival, ContextKey, Entry, LogEntry, Question, TaskRecord } from './records.js';

/** What a status says. In `metadata`, `undefined` removes a key. */
export interface Report {
  parts?: Part[];
  metadata?: Metadata;
}

/** Something that a caller or a runner wants to happen to a task. */
export type Command =
  | { type: 'answer'; arrival: Arrival; metadata?: Metadata }
  | { type: 'cancel' }
  | { type: 'claim'; owner: string; settings?: Metadata }
  | { type: 'begin'; metadata?: Metadata }
  | { type: 'requeue' }
  | { type: 'save'; saved: unknown }
  | ({ type: 'progress' } & Report)
  | { type: 'artifact'; artifact: Artifact; append: boolean; lastChunk: boolean }
  | { type: 'ask'; state: AskingState; question: Question }
  | { type: 'withdraw'; questionId: string }
  | ({ type: 'end'; state: TerminalState } & Report);

/** New entries, and the task after them. */
export interface Step {
  task: TaskRecord;
  entries: LogEntry[];
}

export interface NewTask extends ContextKey {
  id: string;
  runsOn: string;
}

/** How long the task has been WORKING in all, at the time `now`. */
export function workedMs(task: TaskRecord, now: string): number {
  const working = task.status.state === 'TASK_STATE_WORKING';
  return task.workedMs + (working ? Date.parse(now) - Date.parse(task.status.timestamp) : 0);
}

/** The task after one more entry. */
export function apply(before: TaskRecord, entry: LogEntry): TaskRecord {
  const isHistory = entry.kind === 'message' || (entry.kind === 'status' && entry.question !== undefined);
  const task = {
    ...before,
    seq: entry.seq,
    history: isHistory ? [...before.history, entry.seq] : before.history,
  };
  switch (entry.kind) {
    case 'message': {
      const { message, seq, isPrivate, baggage, sender } = entry;
      const number = task.attempt.number + 1;
      return { ...task, attempt: { number, messageId: message.messageId, seq, isPrivate, baggage, sender } };
    }
    case 'status': {
      const { status, metadata, question } = entry;
      return { ...task, status, metadata, question, workedMs: workedMs(task, status.timestamp) };
    }
    case 'metadata':
      return { ...task, metadata: entry.metadata };
    case 'artifact': {
      const written = { id: entry.artifact.artifactId, finished: entry.lastChunk };
      const at = task.artifacts.findIndex(({ id }) => id === written.id);
      return { ...task, artifacts: at < 0 ? [...task.artifacts, written] : task.artifacts.with(at, written) };
    }
    case 'claim':
      return { ...task, claim: entry.claim };
    case 'save':
      return { ...task, saved: entry.saved };
    case 'cancel':
      return { ...task, cancelRequested: true, metadata: { ...task.metadata, cancelRequested: true } };
  }
}

/** The log up to an entry never changes, so its position names the result as well as a hash of the text would. */
function resultIdOf(task: TaskRecord, state: TaskState): string {
  const identity = JSON.stringify([task.id, task.attempt.messageId, state, task.seq]);
  return `result-${createHash('sha256').update(identity).digest('hex')}`;
}

function statusEntry(task: TaskRecord, state: TaskState, now: string, report: Report = {}) {
  const message: Message | undefined = report.parts && {
    messageId: `${task.id}-${task.seq + 1}`,
    role: 'ROLE_AGENT',
    parts: report.parts,
    taskId: task.id,
    contextId: task.contextId,
  };
  const resultId = isSettled(state) ? resultIdOf(task, state) : null;
  return {
    kind: 'status',
    status: { state, timestamp: now, ...(message && { message }) },
    // These three keys describe one status, so none carries over to the next.
    metadata: {
      ...task.metadata,
      bridgeState: undefined,
      unknownCause: undefined,
      ...report.metadata,
      resultId,
    },
  } satisfies Entry;
}

function messageEntries(
  task: TaskRecord,
  arrival: Arrival,
  metadata: Metadata | undefined,
  now: string,
): Entry[] {
  // A caller finds its task by the id of its own newest message.
  const report = arrival.sender
    ? {}
    : { metadata: { ...metadata, requestMessageId: arrival.message.messageId } };
  return [
    { kind: 'message', ...arrival, answers: task.question },
    statusEntry(task, 'TASK_STATE_SUBMITTED', now, report),
  ];
}

function cancelEntries(task: TaskRecord, now: string): Entry[] {
  if (task.cancelRequested) return [];
  if (task.claim) return [{ kind: 'cancel' }];
  const parts = [{ text: 'The task was canceled before it started.' }];
  return [{ kind: 'cancel' }, statusEntry(task, 'TASK_STATE_CANCELED', now, { parts })];
}

function progressEntries(task: TaskRecord, report: Report, now: string): Entry[] {
  // Progress must not cover an open question, or make a queued answer look as if it had begun.
  if (report.parts && task.status.state === 'TASK_STATE_WORKING') {
    return [statusEntry(task, 'TASK_STATE_WORKING', now, report)];
  }
  return report.metadata ? [{ kind: 'metadata', metadata: { ...task.metadata, ...report.metadata } }] : [];
}

function entriesFor(task: TaskRecord, command: Command, now: string): Entry[] {
  const { state } = task.status;
  if (command.type === 'answer') {
    if (!isAsking(state) || task.cancelRequested) throw errors.taskNotAsking(state);
    return messageEntries(task, command.arrival, command.metadata, now);
  }
  if (isTerminal(state)) return [];

  switch (command.type) {
    case 'cancel':
      return cancelEntries(task, now);
    case 'claim': {
      const settings = command.settings ?? task.claim?.settings ?? {};
      return [
        { kind: 'claim', claim: { owner: command.owner, epoch: (task.claim?.epoch ?? 0) + 1, settings } },
      ];
    }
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
    case 'ask': {
      const { question } = command;
      if (state !== 'TASK_STATE_WORKING') return [];
      return [{ ...statusEntry(task, command.state, now, { parts: question.parts }), question }];
    }
    case 'withdraw':
      return task.question?.id === command.questionId ? [statusEntry(task, 'TASK_STATE_WORKING', now)] : [];
    case 'end':
      return [statusEntry(task, command.state, now, command)];
  }
}

function record(step: Step, entries: Entry[]): void {
  for (const entry of entries) {
    const logged = { ...entry, seq: step.task.seq + 1 };
    step.entries.push(logged);
    step.task = apply(step.task, logged);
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
    attempt: { number: 0, messageId: '', seq: 0 },
    history: [],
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
export function advance(task: TaskRecord, commands: Command[], now: string): Step {
  const step: Step = { task, entries: [] };
  for (const command of commands) record(step, entriesFor(step.task, command, now));
  return step;
}
