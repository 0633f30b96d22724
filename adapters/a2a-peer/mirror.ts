import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  appendParts,
  type Artifact,
  type BackendEvent,
  isSettled,
  type Metadata,
  type Part,
  type StreamResponse,
  type TaskStatus,
} from '../../core/index.js';

const PARTS_PER_EVENT = 1000;

/** What the peer sends has not been checked, and ProtoJSON leaves out whatever is empty. */
type Loose<T> = { [Key in keyof T]?: T[Key] };

/** The SDK turns content that it cannot read into a part with none. */
export function usableParts(parts: Part[] = []): Part[] {
  return parts.filter(({ text, raw, url, data }) => (text ?? raw ?? url ?? data) !== undefined);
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

function localId(id = ''): string {
  return /^[ -~]{1,200}$/.test(id)
    ? id
    : `artifact-${createHash('sha256').update(id).digest('hex').slice(0, 16)}`;
}

/** A copy of the peer's task, and the events that keep the router's task the same as it. */
export class Mirror {
  status: Loose<TaskStatus> = {};
  metadata: Metadata = {};
  private readonly artifacts = new Map<string, Artifact>();
  /** Artifacts that the peer is still writing, as far as is known. */
  private readonly unfinished = new Set<string>();
  private progress = '';

  /** A Message that came within the task. */
  private said: Part[] = [];

  constructor(private readonly onlyArtifactId: string | undefined) {}

  get artifactParts(): Part[] {
    return [...this.artifacts.values()].flatMap(({ parts }) => parts);
  }

  /** What the peer said at the end, or else in a Message of its own before it. */
  get lastWords(): Part[] {
    const parts = usableParts(this.status.message?.parts);
    return parts.length > 0 ? parts : this.said;
  }

  /** The task's state is not known until the peer next tells it. */
  forgetStatus(): void {
    this.status = {};
    this.said = [];
  }

  takeArtifacts(artifacts: Artifact[] = []): BackendEvent[] {
    return artifacts.flatMap((artifact) => this.replace(artifact));
  }

  take(event: StreamResponse): BackendEvent[] {
    if ('artifactUpdate' in event) {
      const { artifact, append = false, lastChunk = false } = event.artifactUpdate;
      return this.write(artifact, append, lastChunk);
    }
    if ('statusUpdate' in event) return this.move(event.statusUpdate.status, event.statusUpdate.metadata);
    if ('task' in event) {
      const { artifacts, status, metadata } = event.task;
      return [...this.takeArtifacts(artifacts), ...this.move(status, metadata)];
    }
    if (!('message' in event)) return [];
    // A bare message is the whole answer, unless it comes within a task.
    if (this.status.state) {
      this.said = usableParts(event.message.parts);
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

  private move(status: Loose<TaskStatus> | undefined, metadata?: Metadata): BackendEvent[] {
    this.status = { state: 'TASK_STATE_WORKING', ...status };
    this.metadata = { ...this.metadata, ...metadata };
    const parts = usableParts(status?.message?.parts).slice(0, PARTS_PER_EVENT);
    const progress = JSON.stringify(parts);
    if (isSettled(this.status.state) || parts.length === 0 || progress === this.progress) return [];
    this.progress = progress;
    return [{ status: { message: { parts } } }];
  }

  /** Polling gives an artifact again and again, so only what it has gained is passed on. */
  private replace(artifact: Loose<Artifact>): BackendEvent[] {
    const parts = joined(usableParts(artifact.parts));
    const known = this.artifacts.get(this.onlyArtifactId ?? localId(artifact.artifactId));
    const gained = known && gainOver(joined(known.parts), parts);
    return this.write({ ...artifact, parts: gained ?? parts }, gained !== undefined, true);
  }

  private write(given: Loose<Artifact> | undefined, append: boolean, finished: boolean): BackendEvent[] {
    const artifact = {
      ...given,
      artifactId: this.onlyArtifactId ?? localId(given?.artifactId),
      parts: usableParts(given?.parts),
    };
    if (finished) this.unfinished.delete(artifact.artifactId);
    else this.unfinished.add(artifact.artifactId);
    if (artifact.parts.length === 0) return [];

    const known = append ? this.artifacts.get(artifact.artifactId) : undefined;
    if (known) appendParts(known.parts, artifact.parts);
    else this.artifacts.set(artifact.artifactId, { ...artifact, parts: [...artifact.parts] });
    return chunksOf(artifact, known !== undefined, false);
  }
}

function chunksOf(artifact: Artifact, append: boolean, lastChunk: boolean): BackendEvent[] {
  const count = Math.ceil(artifact.parts.length / PARTS_PER_EVENT);
  return Array.from({ length: count }, (_, n) => ({
    artifact: { ...artifact, parts: artifact.parts.slice(n * PARTS_PER_EVENT, (n + 1) * PARTS_PER_EVENT) },
    append: append || n > 0,
    lastChunk: lastChunk && n === count - 1,
  }));
}
