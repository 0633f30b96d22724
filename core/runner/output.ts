import { ArtifactEvent, type BackendEvent, partsOf, StatusEvent } from '../backend.js';
import { errors } from '../errors.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import type { TaskRecord } from '../log/records.js';
import type { Command } from '../log/state-machine.js';
import { isTerminal } from '../model/states.js';
import { parser } from '../model/validation.js';

const MAX_ARTIFACTS = 1000;

const parseArtifactEvent = parser(ArtifactEvent, errors.invalidAgentResponse);
const parseStatusEvent = parser(StatusEvent, errors.invalidAgentResponse);

/** A copy as the store would give it back. Writes are deferred, so a backend could change the original meanwhile. */
export function asStored(value: unknown): { copy: unknown; bytes: number } {
  try {
    const json = JSON.stringify({ value });
    return { copy: (JSON.parse(json) as { value?: unknown }).value, bytes: Buffer.byteLength(json) };
  } catch {
    throw errors.invalidAgentResponse({ path: 'a value', message: 'cannot be stored as JSON.' });
  }
}

export function checkEvent(event: unknown): BackendEvent {
  const isStatus = typeof event === 'object' && event !== null && 'status' in event;
  return isStatus ? parseStatusEvent(event) : parseArtifactEvent(event);
}

/** Checks what one turn puts out against the rules and limits, and turns it into commands. */
export class Output {
  /** The size of all events so far. */
  bytes = 0;
  /** Whether each artifact is finished. */
  private readonly artifacts: Map<string, boolean>;

  constructor(
    task: TaskRecord,
    private readonly maxBytes: number,
  ) {
    this.artifacts = new Map(task.artifacts.map(({ id, finished }) => [id, finished]));
  }

  /** While `recovering`, a backend may repeat an artifact that is finished; the state machine drops the repeat. */
  commandFor(given: unknown, recovering = false): Command {
    const { copy, bytes } = asStored(given);
    this.bytes += bytes;
    if (this.bytes > this.maxBytes) throw errors.outputTooLarge(`${this.maxBytes} bytes (maxOutputBytes)`);

    const event = checkEvent(copy);
    if ('status' in event) {
      const { state, message } = event.status;
      const report = {
        parts: message === undefined ? undefined : partsOf(message),
        metadata: event.metadata && without(event.metadata, ROUTER_KEYS),
      };
      return isTerminal(state) ? { type: 'end', state, ...report } : { type: 'progress', ...report };
    }
    const { artifact, append = false, lastChunk = false } = event;
    const finished = this.artifacts.get(artifact.artifactId) ?? false;
    if (finished && !recovering) {
      throw errors.invalidAgentResponse({
        path: 'artifact.artifactId',
        message: 'names an artifact that is finished.',
      });
    }
    this.artifacts.set(artifact.artifactId, finished || lastChunk);
    if (this.artifacts.size > MAX_ARTIFACTS) throw errors.outputTooLarge(`${MAX_ARTIFACTS} artifacts`);
    return { type: 'artifact', artifact, append, lastChunk };
  }
}
