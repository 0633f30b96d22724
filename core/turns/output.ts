import { setTimeout as sleep } from 'node:timers/promises';
import { errors } from '../api/errors.js';
import { ArtifactEvent, type BackendEvent, StatusEvent } from '../api/events.js';
import type { Turn } from '../api/turn.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import { type Command, type End, withActivity } from '../log/state-machine.js';
import { type Activity, ACTIVITY_SCHEMAS } from '../model/activity.js';
import { isRecord } from '../model/json.js';
import { outcomeMetadata, usageOf } from '../model/outcome.js';
import { partsOf } from '../model/parts.js';
import { isTerminal } from '../model/states.js';
import { joinPath, parser } from '../model/validation.js';
import type { TurnControl } from './control.js';
import type { Watchdog } from './watchdog.js';

const MAX_ARTIFACTS = 1000;
const OUTPUT_TAIL_CHARACTERS = 4000;
/** How far a backend may run ahead of the disk. */
const UNCOMMITTED_EVENTS = 256;
const UNCOMMITTED_BYTES = 1024 * 1024;
/** Keeps a backend that floods, and ignores its signal, from taking the whole processor. */
const DROPPING_PAUSE_MS = 20;

const FOUND_AGAIN: Command = { type: 'progress', parts: [{ text: 'The turn was found again.' }] };

const parseArtifactEvent = parser(ArtifactEvent, errors.invalidAgentResponse);
const parseStatusEvent = parser(StatusEvent, errors.invalidAgentResponse);
const activityParsers = new Map(
  Object.entries(ACTIVITY_SCHEMAS).map(([kind, schema]) => [
    kind,
    parser(schema, ({ path, message }) =>
      errors.invalidAgentResponse({ path: joinPath('activity', path), message }),
    ),
  ]),
);

/** A copy as the store would give it back. Writes are deferred, so a backend could change the original meanwhile. */
export function asStored<T>(value: T): { copy: T; bytes: number } {
  try {
    const json = JSON.stringify({ value });
    return { copy: (JSON.parse(json) as { value: T }).value, bytes: Buffer.byteLength(json) };
  } catch {
    throw errors.invalidAgentResponse({ path: 'a value', message: 'cannot be stored as JSON.' });
  }
}

/** The activity that a plugin gives with its progress, checked and cut as a backend's is. */
export function storedActivity(given: Activity | undefined): Activity | undefined {
  const event = given && checked(asStored(ownPartOf({ activity: given }, undefined)).copy);
  return event && 'activity' in event ? event.activity : undefined;
}

/** A backend may not change what entries and plugins have said of a task. Of a command's output, the tail is kept. */
function ownPartOf(given: unknown, reserved: string[] | undefined): unknown {
  if (!isRecord(given)) return given;
  const { metadata, activity } = given;
  let event = given;
  if (reserved && isRecord(metadata)) event = { ...event, metadata: without(metadata, reserved) };
  if (isRecord(activity) && typeof activity.output === 'string')
    event = {
      ...event,
      activity: { ...activity, output: activity.output.slice(-OUTPUT_TAIL_CHARACTERS).toWellFormed() },
    };
  return event;
}

function checked(event: unknown): ArtifactEvent | StatusEvent {
  if (!isRecord(event) || !('status' in event || 'activity' in event || 'usage' in event))
    return parseArtifactEvent(event);
  const report = parseStatusEvent({ status: {}, ...event });
  if (report.activity) activityParsers.get(report.activity.kind)?.(report.activity);
  return report;
}

function statusCommands({ status, metadata: given = {}, activity, usage }: StatusEvent): Command[] {
  const { state, message, mayStillRun } = status;
  const metadata = { ...without(given, ROUTER_KEYS), ...outcomeMetadata(status), ...(usage && { usage }) };
  const report = {
    parts: message === undefined ? undefined : partsOf(message),
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  };
  if (!isTerminal(state)) return withActivity({ type: 'progress', ...report }, activity);
  const end: End = { type: 'end', state, mayStillRun, ...report };
  return activity ? [{ type: 'activity', activity }, end] : [end];
}

/** What a stopped turn has used still counts. */
function usageCommands(event: unknown): Command[] {
  const usage = isRecord(event) ? usageOf({ metadata: { usage: event.usage } }) : {};
  return Object.keys(usage).length > 0 ? [{ type: 'progress', metadata: { usage } }] : [];
}

/** What the artifacts of a round carry after their ids, so that they stand beside those of the rounds before. */
export const suffixOf = (rounds = 0): string => (rounds > 0 ? `-${rounds + 1}` : '');

/** Checks what one turn puts out against the rules and limits, and stores it. */
export class Output {
  bytesLeft: number;
  /** The backend has told of an activity or of tokens. */
  hasProgressed = false;
  /** Called at the next event which shows that the agent has its message: any but a mere status. */
  onWork: (() => void) | undefined;
  /** That of the call under way, if it has one. */
  watchdog: Watchdog | undefined;
  /** Whether each artifact is finished. */
  private readonly artifacts = new Map<string, boolean>();

  constructor(private readonly control: TurnControl) {
    this.bytesLeft = control.agent.maxOutputBytes;
    for (const { id, finished } of control.writer.task.artifacts) this.artifacts.set(id, finished);
  }

  /** Stores a call's events. Resolves with its terminal status, if it yields one. */
  async store(
    events: AsyncIterable<BackendEvent> | Iterable<BackendEvent>,
    turn: Turn,
    isRecovery: boolean,
  ): Promise<End | undefined> {
    const { writer } = this.control;
    let count = 0;
    let committed = this.bytesLeft;
    for await (const given of events) {
      const commands = await this.accept(given, turn, isRecovery);
      const last = commands.at(-1);
      if (isRecovery && count === 0 && last?.type !== 'end') writer.stream(FOUND_AGAIN);
      for (const command of commands) if (command.type !== 'end') writer.stream(command);
      if (last?.type === 'end') return last;
      // Awaiting the disk now and then also keeps a backend that never pauses from starving the event loop.
      if (++count % UNCOMMITTED_EVENTS === 0 || committed - this.bytesLeft > UNCOMMITTED_BYTES) {
        await writer.write([]);
        if (this.control.state.fault) await sleep(DROPPING_PAUSE_MS);
        committed = this.bytesLeft;
      }
    }
    return undefined;
  }

  async report(activity: Activity, turn: Turn): Promise<void> {
    const commands = await this.accept({ activity }, turn, false);
    await this.control.writer.write(commands.filter(({ type }) => type !== 'end'));
  }

  /** In a recovery, a backend may repeat an artifact that is finished; the task's state machine drops the repeat. */
  commandsFor(given: unknown, isRecovery = false, rounds = 0): Command[] {
    const { copy, bytes } = asStored(given);
    const event = checked(copy);
    if ('artifact' in event) event.artifact.artifactId += suffixOf(rounds);
    this.note(event);
    this.bytesLeft -= bytes;
    if (this.bytesLeft < 0)
      throw errors.outputTooLarge(`${this.control.agent.maxOutputBytes} bytes (maxOutputBytes)`);
    return 'status' in event ? statusCommands(event) : [this.artifactCommand(event, isRecovery)];
  }

  private note(event: ArtifactEvent | StatusEvent): void {
    const { activity, usage }: Partial<StatusEvent> = 'artifact' in event ? {} : event;
    this.watchdog?.alive(activity);
    if (activity ?? usage) this.hasProgressed = true;
    else if (!('artifact' in event)) return;
    this.onWork?.();
    this.onWork = undefined;
  }

  /** A bad event or a failing hook stops the turn, whose later events are dropped but for their usage. */
  private async accept(given: unknown, turn: Turn, isRecovery: boolean): Promise<Command[]> {
    const { state, writer, dependencies } = this.control;
    if (state.fault) return usageCommands(given);
    try {
      const { event: hook } = dependencies.hooks.task;
      let event = ownPartOf(given, writer.task.claim?.reserved);
      if (hook.taps.length > 0) event = await writer.retry(() => hook.promise(checked(event), turn));
      return this.commandsFor(event, isRecovery, writer.task.claim?.rounds);
    } catch (error) {
      this.control.fail(error);
      return usageCommands(given);
    }
  }

  private artifactCommand(
    { artifact, append = false, lastChunk = false }: ArtifactEvent,
    isRecovery: boolean,
  ): Command {
    const finished = this.artifacts.get(artifact.artifactId) ?? false;
    if (finished && !isRecovery)
      throw errors.invalidAgentResponse({
        path: 'artifact.artifactId',
        message: 'names an artifact that is finished.',
      });
    this.artifacts.set(artifact.artifactId, finished || lastChunk);
    if (this.artifacts.size > MAX_ARTIFACTS) throw errors.outputTooLarge(`${MAX_ARTIFACTS} artifacts`);
    return { type: 'artifact', artifact, append, lastChunk };
  }
}
