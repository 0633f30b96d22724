import {
  type Artifact,
  type ArtifactUpdate,
  isRecord,
  type Message,
  type Metadata,
  type Part,
  type StatusUpdate,
  type StreamResponse,
  type Task,
  TASK_STATES,
  type TaskState,
  type TaskStatus,
  textOf,
} from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { field, type Fields, fieldsOf, present, quoted, textAt } from './fields.js';

/**
 * Reads what a peer sends as A2A 1.0. Peers mix the spellings of 1.0, of 0.3's JSON-RPC and of 0.3's REST, whatever
 * their card says, so a value is known by its fields. What cannot be read is an error, and is never left out.
 */

/** Empty metadata is left out, since a chunk of text that has metadata does not join the one before. */
const metadataOf = ({ metadata }: Fields): Metadata | undefined =>
  isRecord(metadata) && Object.keys(metadata).length > 0 ? metadata : undefined;

/** Pydantic keeps a union's value in `root`, and a relay may pass on a whole JSON-RPC reply as its result. */
function unboxed(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).filter((key) => value[key] !== null);
  const isOnly = (key: string): boolean => keys.length === 1 && isRecord(value[key]);
  if (isOnly('root')) return unboxed(value.root);
  return isOnly('result') || ('jsonrpc' in value && value.result) ? unboxed(value.result) : value;
}

function recordOf(value: unknown, name: string): Fields {
  const given = unboxed(value);
  if (!isRecord(given)) throw peerErrors.garbled(`"${name}" is ${quoted(given)}, and not an object`);
  return given;
}

function listAt(fields: Fields, key: string): unknown[] | undefined {
  const value = field(fields, key);
  if (value !== undefined && !Array.isArray(value)) throw peerErrors.garbled(`"${key}" is not a list`);
  return value;
}

function textsAt(fields: Fields, key: string): string[] | undefined {
  const value = field(fields, key);
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : undefined;
}

const ABOUT_CONTENT = /^(kind|type|metadata|filename|(media|mime)_?type)$/i;

/** Node's decoder skips whatever is not base64, which would garble a data URL or a file's plain text. */
function bytesOf(raw: string): Buffer {
  const encoded = raw.replace(/^data:[^,]*;base64,/, '');
  return Buffer.from(encoded, /[^\w+/=\s-]|=\s*[^=\s]/.test(encoded) ? 'utf8' : 'base64');
}

function contentOf(part: Fields, file: Fields): Part | undefined {
  const raw = part.raw ?? file.bytes ?? field(file, 'fileWithBytes');
  const url = part.url ?? file.uri ?? field(file, 'fileWithUri');
  // Some serializers write every field, and so an empty one beside the one that is set.
  const isEmpty = [part.text, raw, url, part.data].every((value) => (value ?? '') === '');
  const holds = (value: unknown): value is string => typeof value === 'string' && (value !== '' || isEmpty);
  if (holds(part.text)) return { text: part.text };
  if (holds(raw)) return { raw: bytesOf(raw).toString('base64') };
  if (holds(url)) return { url };
  if (
    Object.entries(part).some(([key, value]) => key !== 'data' && value !== null && !ABOUT_CONTENT.test(key))
  )
    // Content of a kind that A2A does not have may still be the answer.
    return { data: part.data ?? part };
  return part.data === undefined ? undefined : { data: part.data };
}

/** 0.3's REST wraps data in a further `data`, and the official SDKs wrap in `value` what 0.3 could not hold. */
function unwrapped({ data, metadata, ...part }: Part, isRest03: boolean): Part {
  const { data_part_compat: isWrapped, ...others } = metadata ?? {};
  const inner = isRest03 && isRecord(data) && 'data' in data ? data.data : data;
  if (isWrapped !== true || !isRecord(inner) || !('value' in inner))
    return present<Part>({ data: inner, metadata, ...part });
  const rest = Object.keys(others).length > 0 ? others : undefined;
  return present<Part>({ data: inner.value, metadata: rest, ...part });
}

function stateOf(given: unknown): TaskState {
  const number = typeof given === 'number' ? given : undefined;
  const spelt = typeof given === 'string' ? given.toUpperCase().replace(/[- ]/g, '_') : '';
  const name = spelt.replace(/^TASK_?STATE[_.]/, '').replace('CANCELLED', 'CANCELED');
  // A task of which the peer says nothing has not ended.
  if (given === undefined || number === 0 || name === 'UNKNOWN' || name === 'UNSPECIFIED')
    return 'TASK_STATE_WORKING';
  const state = TASK_STATES.find((known, at) => known === `TASK_STATE_${name}` || at + 1 === number);
  if (!state) throw peerErrors.garbled(`"status.state" is ${quoted(given)}, which is no state of A2A`);
  return state;
}

/** Reads one reply. */
export class ReplyReader {
  /** The newest artifact of the stream, for chunks that do not say whose they are. */
  private newest = { position: -1, text: '' };

  /** @param isRest03 Only this cannot be told from the fields: its data parts look like 1.0's, and mean another value. */
  constructor(private readonly isRest03: boolean) {}

  /** The result of a send, or an event of a stream. */
  event(value: unknown): StreamResponse {
    const given = recordOf(value, 'result');
    const { task, kind, status, artifact } = given;
    const statusUpdate = field(given, 'statusUpdate');
    const artifactUpdate = field(given, 'artifactUpdate');
    if (task) return { task: this.task(task) };
    if (statusUpdate) return { statusUpdate: this.statusUpdate(statusUpdate) };
    if (artifactUpdate) return { artifactUpdate: this.artifactUpdate(artifactUpdate) };
    if (artifact) return { artifactUpdate: this.artifactUpdate(given) };
    if (status) {
      const isUpdate = kind === 'status-update' || !(given.id ?? given.artifacts ?? given.history);
      return isUpdate ? { statusUpdate: this.statusUpdate(given) } : { task: this.task(given) };
    }
    if (given.parts ?? given.content) return { message: this.message(given) };
    const message = given.message ?? given.msg;
    if (isRecord(message)) return { message: this.message(message) };
    throw peerErrors.garbled(
      `"result" has no "task", "message", "status" or "artifact", but ${quoted(Object.keys(given))}`,
    );
  }

  task(value: unknown): Task {
    const outer = recordOf(value, 'task');
    const given = isRecord(outer.task) ? outer.task : outer;
    if (!(given.id ?? given.status)) throw peerErrors.garbled('the task has neither "id" nor "status"');
    // Artifacts without an id would take each other's place.
    const artifacts = listAt(given, 'artifacts')?.map((artifact, at) => this.artifact(artifact, at));
    const last = artifacts?.at(-1);
    if (artifacts && last) this.newest = { position: artifacts.length - 1, text: textOf(last.parts) };
    return present<Task>({
      id: textAt(given, 'id') ?? textAt(given, 'taskId'),
      contextId: textAt(given, 'contextId'),
      status: this.status(given.status),
      artifacts,
      history: listAt(given, 'history')
        ?.filter(isRecord)
        .map((message) => this.message(message)),
      metadata: metadataOf(given) ?? {},
    });
  }

  page(value: unknown): { tasks: Task[]; nextPageToken: string } {
    const given = recordOf(value, 'result');
    return {
      tasks: (listAt(given, 'tasks') ?? []).map((task) => this.task(task)),
      nextPageToken: textAt(given, 'nextPageToken') ?? '',
    };
  }

  private statusUpdate(value: unknown): StatusUpdate {
    const given = recordOf(value, 'statusUpdate');
    return present<StatusUpdate>({
      taskId: textAt(given, 'taskId') ?? textAt(given, 'id'),
      contextId: textAt(given, 'contextId'),
      status: this.status(given.status),
      metadata: metadataOf(given),
    });
  }

  private artifactUpdate(value: unknown): ArtifactUpdate {
    const given = recordOf(value, 'artifactUpdate');
    // A2A 0.1 had these in the artifact, and an `index` in place of its id.
    const artifact = recordOf(given.artifact, 'artifact');
    const isSet = (key: string): true | undefined =>
      [true, 'true'].some((yes) => yes === (field(given, key) ?? field(artifact, key))) || undefined;
    const append = isSet('append');
    const isNamed = textAt(artifact, 'artifactId') !== undefined;
    const position =
      typeof artifact.index === 'number' ? artifact.index : isNamed ? 0 : this.positionOf(artifact, append);
    return present<ArtifactUpdate>({
      taskId: textAt(given, 'taskId'),
      contextId: textAt(given, 'contextId'),
      artifact: this.artifact(artifact, position),
      append,
      lastChunk: isSet('lastChunk'),
    });
  }

  /** A chunk without an id is a further artifact, so that none is lost, unless it adds to the one before or repeats it. */
  private positionOf(artifact: Fields, append = false): number {
    const { position, text: before } = this.newest;
    const text = textOf(this.parts(artifact));
    const isSame = position >= 0 && (append || (before !== '' && text.startsWith(before)));
    this.newest = { position: isSame ? position : position + 1, text: append ? before + text : text };
    return this.newest.position;
  }

  private status(value: unknown): TaskStatus {
    const given = typeof value === 'string' ? { state: value } : recordOf(value ?? {}, 'status');
    const message = given.message ?? given.update ?? undefined;
    return present<TaskStatus>({
      state: stateOf(given.state ?? undefined),
      message: message === undefined ? undefined : this.message(message),
      timestamp: textAt(given, 'timestamp'),
    });
  }

  private message(value: unknown): Message {
    const given = typeof value === 'string' ? { parts: [value] } : recordOf(value, 'message');
    const isUser = given.role === 1 || /^(role_)?user$/i.test(textAt(given, 'role') ?? '');
    return present<Message>({
      messageId: textAt(given, 'messageId'),
      contextId: textAt(given, 'contextId'),
      taskId: textAt(given, 'taskId'),
      role: isUser ? 'ROLE_USER' : 'ROLE_AGENT',
      parts: this.parts(given),
      metadata: metadataOf(given),
      extensions: textsAt(given, 'extensions'),
      referenceTaskIds: textsAt(given, 'referenceTaskIds'),
    });
  }

  private artifact(value: unknown, position: number): Artifact {
    const given = recordOf(value, 'artifact');
    return present<Artifact>({
      artifactId: textAt(given, 'artifactId') ?? `artifact-${position}`,
      name: textAt(given, 'name'),
      description: textAt(given, 'description'),
      parts: this.parts(given),
      metadata: metadataOf(given),
      extensions: textsAt(given, 'extensions'),
    });
  }

  private parts(owner: Fields): Part[] {
    const listed = owner.parts ?? owner.content ?? [];
    return [listed].flat().flatMap((given) => {
      const part = isRecord(given) && isRecord(given.root) ? given.root : given;
      // LangGraph passes on a model's list of content blocks as the text.
      if (isRecord(part) && Array.isArray(part.text)) return this.parts({ parts: part.text });
      return this.part(part) ?? [];
    });
  }

  /** Nothing, for a part without content. */
  private part(value: unknown): Part | undefined {
    if (value === null) return undefined;
    if (!isRecord(value)) return typeof value === 'string' ? { text: value } : { data: value };
    const file = fieldsOf(value.file);
    const content = contentOf(value, file);
    if (!content) return undefined;
    const part = present<Part>({
      ...content,
      metadata: metadataOf(value),
      filename: textAt(value, 'filename') ?? textAt(file, 'name'),
      mediaType:
        textAt(value, 'mediaType') ??
        textAt(value, 'mimeType') ??
        textAt(file, 'mimeType') ??
        textAt(file, 'mediaType'),
    });
    return 'data' in part ? unwrapped(part, this.isRest03) : part;
  }
}
