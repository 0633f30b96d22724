import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  appendParts,
  type Artifact,
  type BackendEvent,
  isSettled,
  measureJson,
  type Message,
  type Metadata,
  type Part,
  type StreamResponse,
  type Task,
  type TaskStatus,
  type Usage,
} from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { MAX_VALUES } from '../limits.js';
import { fingerprintOf } from './identity.js';
import { outcomeKeysIn, resumeTimeIn, usageIn } from './peer-metadata.js';

const PARTS_PER_EVENT = 1000;
const GOES_ON: Message = { messageId: 'goes-on', role: 'ROLE_AGENT', parts: [{ text: 'The peer goes on.' }] };

/** A status message has room for this many, beside the router's own notes. */
export const PARTS_PER_MESSAGE = 990;

export const isBlank = (parts: Part[]): boolean => parts.every(({ text }) => text?.trim() === '');

/** The newest message of the task's history, if it is the agent's. Some peers keep their answer nowhere else. */
export function lastRecorded({ history }: Task): Part[] {
  const last = history?.at(-1);
  return last?.role === 'ROLE_AGENT' ? last.parts : [];
}

/** A peer stores each chunk of a streamed text as a part of its own. */
function joined(parts: Part[]): Part[] {
  const all: Part[] = [];
  for (const part of parts) appendParts(all, [part]);
  return all;
}

/** What has to be appended to `before` to give `now`, if that is all that has changed. */
function gainOver(before: Part[], now: Part[]): Part[] | undefined {
  const at = before.length - 1;
  const [last, grown] = [before[at], now[at]];
  if (!last || !grown || !isDeepStrictEqual(before.slice(0, at), now.slice(0, at))) return undefined;
  if (isDeepStrictEqual(last, grown)) return now.slice(at + 1);
  const grew = last.text !== undefined && grown.text?.startsWith(last.text);
  return grew ? [{ text: grown.text?.slice(last.text?.length) }, ...now.slice(at + 1)] : undefined;
}

function localId(id: string): string {
  return /^[ -~]{1,200}$/.test(id)
    ? id
    : `artifact-${createHash('sha256').update(id).digest('hex').slice(0, 16)}`;
}

/** A copy of the peer's task, and the events that keep the router's task the same as it. */
export class Mirror {
  status: Partial<TaskStatus> = {};
  /** What the peer's metadata says of the outcome. */
  readonly outcomeKeys: Metadata = {};
  /** The agent's newest message in the history. */
  recorded: Part[] = [];
  /** What the peer last said while it worked. */
  progress: Part[] = [];
  /** The newest event was the whole task, and so not a stream's choice of it. */
  isSnapshot = false;
  /** When the peer's task goes on, if it waits at a limit. */
  resumeAt: Date | undefined;
  /** What the peer's task has used, with `usedBefore`. */
  usage: Usage;
  private newestStatus: string | undefined;
  private readonly artifacts = new Map<string, Artifact>();
  /** Artifacts that the peer is still writing, as far as is known. */
  private readonly unfinished = new Set<string>();
  private values = 0;

  /** A Message that came within the task. */
  private said: Part[] = [];

  constructor(
    private readonly onlyArtifactId: string | undefined,
    /** What the earlier turns have used, if this is a further one. */
    private readonly usedBefore: Usage | undefined,
    /** Called whenever the peer's task is seen to have a new status. */
    private readonly onNews: () => void,
  ) {
    this.usage = usedBefore ?? {};
  }

  get artifactParts(): Part[] {
    return [...this.artifacts.values()].flatMap(({ parts }) => parts);
  }

  /** What the peer said at the end, or else in a Message of its own before it. */
  get lastWords(): Part[] {
    const parts = this.status.message?.parts ?? [];
    return isBlank(parts) ? this.said : parts;
  }

  /** The task's state is not known until the peer next tells it. */
  forgetStatus(): void {
    this.status = {};
  }

  /** What the peer has said so far is no answer to the next message. */
  forgetWords(): void {
    this.said = [];
    this.recorded = [];
    this.progress = [];
  }

  /** Takes all of a task but its status. */
  takeResults(task: Task): BackendEvent[] {
    this.recorded = isSettled(task.status.state) ? lastRecorded(task) : [];
    return (task.artifacts ?? []).flatMap((artifact) => this.replace(artifact));
  }

  /** Makes the answer an artifact, if it stands only in the history, is too long for a status message, or follows another turn's. */
  keepAnswer(): BackendEvent[] {
    if (this.status.state !== 'TASK_STATE_COMPLETED') return [];
    const { lastWords } = this;
    const isTooLong = lastWords.length > PARTS_PER_MESSAGE;
    const isMisplaced = isBlank(this.artifactParts) && (isBlank(lastWords) || this.usedBefore !== undefined);
    if (!isTooLong && !isMisplaced) return [];
    const parts = isBlank(lastWords) ? this.recorded : lastWords;
    if (isBlank(parts)) return [];
    this.status = { state: this.status.state };
    this.forgetWords();
    return this.write({ artifactId: 'reply', parts }, this.artifacts.has('reply'), true);
  }

  take(event: StreamResponse): BackendEvent[] {
    this.isSnapshot = 'task' in event || 'message' in event;
    if ('artifactUpdate' in event) {
      const { artifact, append = false, lastChunk = false } = event.artifactUpdate;
      return this.write(artifact, append, lastChunk);
    }
    if ('statusUpdate' in event) return this.move(event.statusUpdate.status, event.statusUpdate.metadata);
    if ('task' in event) {
      const { task } = event;
      return [...this.takeResults(task), ...this.move(task.status, task.metadata)];
    }
    // A bare message is the whole answer, unless it comes within a task.
    if (this.status.state) {
      this.said = event.message.parts;
      return this.move({ state: 'TASK_STATE_WORKING', message: event.message });
    }
    this.status = { state: 'TASK_STATE_COMPLETED' };
    return this.write({ artifactId: 'reply', parts: event.message.parts }, false, true);
  }

  /** A peer may rewrite what it called finished, so artifacts are finished here only when the task ends. */
  finish(): BackendEvent[] {
    const completed = this.status.state === 'TASK_STATE_COMPLETED';
    return [...this.artifacts.values()]
      .filter(({ artifactId }) => completed || !this.unfinished.has(artifactId))
      .flatMap((artifact): BackendEvent[] => {
        if (artifact.parts.at(-1)?.text === undefined) return chunksOf(artifact, false, true);
        return [
          {
            artifact: { artifactId: artifact.artifactId, parts: [{ text: '' }] },
            append: true,
            lastChunk: true,
          },
        ];
      });
  }

  private move(status: Partial<TaskStatus>, metadata: Metadata = {}): BackendEvent[] {
    const fingerprint = fingerprintOf(status);
    const wasParked = this.resumeAt !== undefined;
    const isNew = fingerprint !== this.newestStatus;
    if (isNew) this.onNews();
    if (isNew || 'resumeAt' in metadata) this.resumeAt = resumeTimeIn(metadata);
    this.newestStatus = fingerprint;
    this.status = status;
    Object.assign(this.outcomeKeys, outcomeKeysIn(metadata));
    // Else the task here would go on saying that it waits.
    const shown = wasParked && !this.resumeAt && !status.message ? { ...status, message: GOES_ON } : status;
    return [...this.takeUsage(metadata), ...this.takeProgress(shown)];
  }

  private takeUsage(metadata: Metadata): BackendEvent[] {
    const own = usageIn(metadata);
    if (!own) return [];
    const sums = new Map(Object.entries(this.usedBefore ?? {}));
    for (const [name, count] of Object.entries(own)) sums.set(name, (sums.get(name) ?? 0) + count);
    const usage = Object.fromEntries(sums);
    if (isDeepStrictEqual(usage, this.usage)) return [];
    this.usage = usage;
    return [{ usage }];
  }

  private takeProgress(status: Partial<TaskStatus>): BackendEvent[] {
    const parts = status.message?.parts.slice(0, PARTS_PER_MESSAGE) ?? [];
    if (isSettled(status.state) || parts.length === 0 || isDeepStrictEqual(parts, this.progress)) return [];
    this.progress = parts;
    this.charge(parts);
    const resumeAt = this.resumeAt?.toISOString();
    return [{ status: { message: { parts } }, ...(resumeAt && { metadata: { resumeAt } }) }];
  }

  /** Polling gives an artifact again and again, so only what it has gained is passed on. */
  private replace(artifact: Artifact): BackendEvent[] {
    const parts = joined(artifact.parts);
    const known = this.artifacts.get(this.onlyArtifactId ?? localId(artifact.artifactId));
    const gained = known && gainOver(joined(known.parts), parts);
    return this.write({ ...artifact, parts: gained ?? parts }, gained !== undefined, true);
  }

  /** The task is read whole later on, so what many events bring together is bounded as one reply is. Plain text is cheap. */
  private charge(parts: Part[], ...others: unknown[]): void {
    this.values += parts.length - 1;
    for (const value of [...parts.flatMap(({ data, metadata }) => [data, metadata]), ...others])
      if (value !== undefined) this.values += 1 + measureJson(JSON.stringify(value), MAX_VALUES).values;
    if (this.values > MAX_VALUES) throw peerErrors.tooManyValues();
  }

  private write(given: Artifact, append: boolean, finished: boolean): BackendEvent[] {
    const artifact = { ...given, artifactId: this.onlyArtifactId ?? localId(given.artifactId) };
    if (finished) this.unfinished.delete(artifact.artifactId);
    if (artifact.parts.length === 0) return [];
    if (!finished) this.unfinished.add(artifact.artifactId);
    this.charge(artifact.parts, artifact.metadata, artifact.extensions);

    const known = append ? this.artifacts.get(artifact.artifactId) : undefined;
    const chunks = chunksOf(artifact, known !== undefined, false);
    if (known) for (const chunk of chunks) appendParts(known.parts, chunk.artifact.parts);
    else this.artifacts.set(artifact.artifactId, { ...artifact, parts: [...artifact.parts] });
    return chunks;
  }
}

function chunksOf(artifact: Artifact, append: boolean, lastChunk: boolean) {
  const count = Math.ceil(artifact.parts.length / PARTS_PER_EVENT);
  return Array.from({ length: count }, (_, n) => ({
    artifact: { ...artifact, parts: artifact.parts.slice(n * PARTS_PER_EVENT, (n + 1) * PARTS_PER_EVENT) },
    append: append || n > 0,
    lastChunk: lastChunk && n === count - 1,
  }));
}
