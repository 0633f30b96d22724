import { copyOf } from '../model/json.js';
import type { Artifact, Message, Part, StreamResponse, Task, TaskState } from '../model/wire.js';
import type { LogEntry, TaskRecord } from './records.js';

export interface SnapshotOptions {
  /** The most messages to show, newest kept. @default all */
  historyLength?: number;
  /** @default true */
  includeArtifacts?: boolean;
}

/** Clients such as Hermes show the first text artifact in place of a question or an error. */
export function showsProvisionalText(state: TaskState): boolean {
  return (
    state === 'TASK_STATE_SUBMITTED' || state === 'TASK_STATE_WORKING' || state === 'TASK_STATE_COMPLETED'
  );
}

function continuesText(last: Part, next: Part): boolean {
  const sameType = next.mediaType === undefined || next.mediaType === last.mediaType;
  return last.text !== undefined && next.text !== undefined && sameType && !next.metadata && !next.filename;
}

/** Adds a chunk's parts in place. Text that goes on from the last part joins it. */
export function appendParts(parts: Part[], chunk: Part[]): void {
  const [first, ...rest] = chunk;
  const last = parts.at(-1);
  if (first && last && continuesText(last, first)) {
    parts.splice(-1, 1, { ...last, text: `${last.text ?? ''}${first.text ?? ''}` }, ...rest);
  } else {
    parts.push(...chunk);
  }
}

/** Folds a task's entries, up to its record's `seq`, into the A2A Task. */
export class Snapshot {
  private readonly history: Message[] = [];
  private readonly artifacts = new Map<string, Artifact>();

  constructor(private readonly record: TaskRecord) {}

  add(entry: LogEntry): void {
    if (entry.kind === 'message') {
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
      task.artifacts = [...this.artifacts.values()].filter((artifact) => !withheld.includes(artifact));
    if (historyLength > 0) task.history = this.history.slice(-historyLength);
    return copyOf(task);
  }
}

/** What a stream shows of an entry, if anything. */
export function eventOf({ id: taskId, contextId }: TaskRecord, entry: LogEntry): StreamResponse | undefined {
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
  return undefined;
}
