import { advise, demand, type Evidence } from '../check.js';
import { at, isObject, keysAmong, listAt, textAt } from './json.js';
import { stateOf, STATES } from './states.js';

const UTC_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z$/;
const EVENT_KINDS = ['task', 'message', 'statusUpdate', 'artifactUpdate'];

/** Their keys are the sender's own. */
const FREE_FORM = ['metadata', 'data', 'params'];

function demandParts(owner: unknown, seen: Evidence): void {
  const parts = listAt(owner, 'parts');
  demand(parts.length > 0, 'at least one part in every message and artifact', seen);
  for (const part of parts) {
    const contents = keysAmong(part, ['text', 'raw', 'url', 'data']);
    demand(contents.length === 1, 'exactly one of text, raw, url and data in every part', seen);
  }
}

export function demandMessage(message: unknown, seen: Evidence): void {
  demand(textAt(message, 'messageId'), 'a messageId on every message', seen);
  demand(
    /^ROLE_(USER|AGENT)$/.test(textAt(message, 'role')),
    'ROLE_USER or ROLE_AGENT on every message',
    seen,
  );
  demandParts(message, seen);
}

export function demandArtifact(artifact: unknown, seen: Evidence): void {
  demand(textAt(artifact, 'artifactId'), 'an artifactId on every artifact', seen);
  demandParts(artifact, seen);
}

function demandStatus(owner: unknown, seen: Evidence): void {
  demand(STATES.includes(stateOf(owner)), 'status.state to be a TASK_STATE_ name', seen);
  const message = at(owner, 'status.message');
  if (message !== undefined) demandMessage(message, seen);
}

export function demandTask(task: unknown, seen: Evidence): void {
  demand(textAt(task, 'id'), 'a Task with an id', seen);
  demandStatus(task, seen);
  for (const message of listAt(task, 'history')) demandMessage(message, seen);
  for (const artifact of listAt(task, 'artifacts')) demandArtifact(artifact, seen);
}

export function demandEvent(event: unknown, seen: Evidence): void {
  const [kind, ...others] = keysAmong(event, EVENT_KINDS);
  demand(kind && others.length === 0, `exactly one of ${EVENT_KINDS.join(', ')} in every event`, seen);
  const content = at(event, kind);
  if (kind === 'task') demandTask(content, seen);
  else if (kind === 'message') demandMessage(content, seen);
  else if (kind === 'statusUpdate') demandStatus(content, seen);
  else demandArtifact(at(content, 'artifact'), seen);
}

/** The protocol's own fields, at any depth. */
function* fieldsIn(value: unknown): Generator<[key: string, value: unknown]> {
  if (Array.isArray(value)) for (const item of value) yield* fieldsIn(item);
  if (!isObject(value)) return;
  for (const [key, member] of Object.entries(value)) {
    yield [key, member];
    if (!FREE_FORM.includes(key)) yield* fieldsIn(member);
  }
}

/** The way to write JSON of §5.5 and §5.6. */
export function demandProtoJson(value: unknown, seen: Evidence): void {
  for (const [key, member] of fieldsIn(value)) {
    const text = typeof member === 'string' ? member : undefined;
    demand(!key.includes('_'), `camelCase in place of "${key}"`, seen);
    if (key === 'timestamp') demand(UTC_TIME.test(text ?? ''), 'ISO 8601 times that end in Z', seen);
    if (key === 'state' || key === 'role') demand(text, `"${key}" as an enum's name`, seen);
    if (key === 'raw') {
      demand(Buffer.from(text ?? '', 'base64').toString('base64') === text, 'standard, padded base64', seen);
    }
  }
}

export function adviseNothingOf03(value: unknown, seen: Evidence): void {
  for (const [key] of fieldsIn(value))
    advise(key !== 'kind' && key !== 'final', `no "${key}", which belongs to 0.3`, seen);
}
