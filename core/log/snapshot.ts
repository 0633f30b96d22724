import type { TaskEvent } from '../api/router.js';
import { copyOf } from '../model/json.js';
import { appendParts } from '../model/parts.js';
import type { Artifact, Message, Task, TaskState } from '../model/wire.js';
import type { LogEntry, TaskRecord } from './records.js';

export interface SnapshotOptions {
  /** The most messages to show, newest kept. @default all */
  historyLength?: number;
  /** @default true */
  includeArtifacts?: boolean;
}

/** Some clients show the first text artifact in place of a question or an error. */
export function showsProvisionalText(state: TaskState): boolean {
  return (
    state === 'TASK_STATE_SUBMITTED' || state === 'TASK_STATE_WORKING' || state === 'TASK_STATE_COMPLETED'
  );
}

/** The entries from `first` to `last`. */
export type Span = [first: number, last: number];

/** The parts of a log that a snapshot is made of, in order. */
export function spansOf(
  record: TaskRecord,
  { historyLength = Infinity, includeArtifacts = true }: SnapshotOptions,
): Span[] {
  const spans = (historyLength > 0 ? record.history.slice(-historyLength) : []).map((seq): Span => [
    seq,
    seq,
  ]);
  if (includeArtifacts)
    for (const { first = 1, last = record.seq } of record.artifacts) spans.push([first, last]);
  return spans.sort(([a], [b]) => a - b);
}

/** Folds the entries of those spans into the A2A Task. */
export class Snapshot {
  private readonly history: Message[] = [];
  private readonly artifacts = new Map<string, Artifact>();

  constructor(private readonly record: TaskRecord) {}

  add(entry: LogEntry): void {
    if (entry.kind === 'message' || entry.kind === 'steer') {
      this.history.push(
        Object.assign({}, entry.message, { taskId: this.record.id, contextId: this.record.contextId }),
      );
    } else if (entry.kind === 'status' && entry.question && entry.status.message) {
      this.history.push(entry.status.message);
    } else if (entry.kind === 'artifact') {
      const { artifactId, parts } = entry.artifact;
      const before = entry.append ? this.artifacts.get(artifactId) : undefined;
      const artifact = Object.assign(before ?? {}, entry.artifact, { parts: before?.parts ?? [] });
      appendParts(artifact.parts, parts);
      this.artifacts.set(artifactId, artifact);
    }
  }

  /** Unfinished artifacts with text, which the task's state keeps out of `task()`. */
  withheld(): Artifact[] {
    if (showsProvisionalText(this.record.status.state)) return [];
    return this.record.artifacts
      .flatMap(({ id, finished }) => (finished ? [] : (this.artifacts.get(id) ?? [])))
      .filter(({ parts }) => parts.some((part) => part.text !== undefined));
  }

  task({ historyLength = Infinity, includeArtifacts = true }: SnapshotOptions = {}): Task {
    const { id, contextId, status, metadata } = this.record;
    const withheld = this.withheld();
    const task: Task = { id, contextId, status, metadata };
    if (includeArtifacts)
      task.artifacts = this.record.artifacts
        .flatMap(({ id }) => this.artifacts.get(id) ?? [])
        .filter((artifact) => !withheld.includes(artifact));
    if (historyLength > 0) task.history = this.history.slice(-historyLength);
    return copyOf(task);
  }
}

/** What a stream shows of an entry, if anything. */
export function eventOf({ id: taskId, contextId }: TaskRecord, entry: LogEntry): TaskEvent | undefined {
  if (entry.kind === 'status') {
    // Clients merge an event's metadata into the task's, so a key can only be emptied.
    const emptied = entry.removed && Object.fromEntries(entry.removed.map((key) => [key, null]));
    const metadata = { ...copyOf(entry.metadata), ...emptied };
    return { statusUpdate: { taskId, contextId, status: copyOf(entry.status), metadata } };
  }
  if (entry.kind === 'artifact') {
    const { artifact, append, lastChunk } = entry;
    return { artifactUpdate: { taskId, contextId, artifact: copyOf(artifact), append, lastChunk } };
  }
  if (entry.kind !== 'activity') return undefined;
  return {
    activityUpdate: { taskId, contextId, timestamp: entry.timestamp, activity: copyOf(entry.activity) },
  };
}
