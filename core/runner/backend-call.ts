import type { Backend, Turn } from '../backend.js';
import { errors, publicError, RouterError } from '../errors.js';
import type { Hooks } from '../hooks.js';
import { without } from '../log/metadata.js';
import type { Command } from '../log/state-machine.js';
import { isRecord } from '../model/json.js';
import type { Brake } from './brake.js';
import type { Result } from './conclusion.js';
import { checkEvent, type Output } from './output.js';
import type { TurnWriter } from './turn-writer.js';

/** How far a backend may run ahead of the disk. */
const UNCOMMITTED_EVENTS = 256;
const UNCOMMITTED_BYTES = 1024 * 1024;

const FOUND_AGAIN: Command = { type: 'progress', parts: [{ text: 'The turn was found again.' }] };

export interface Call {
  backend: Backend;
  method: 'run' | 'recover';
  turn: Turn;
  hooks: Hooks;
  brake: Brake;
  output: Output;
  writer: TurnWriter;
}

/** What entries and plugins have said of a task is not a backend's to change. */
function withoutKeys(event: unknown, reserved: string[] | undefined): unknown {
  return reserved && isRecord(event) && isRecord(event.metadata)
    ? { ...event, metadata: without(event.metadata, reserved) }
    : event;
}

/** The command for an event. A bad event or a failing hook stops the turn, whose later events are dropped. */
async function commandFor(event: unknown, call: Call): Promise<Command | undefined> {
  const { hooks, brake, output, turn } = call;
  if (brake.fault) return undefined;
  try {
    const own = withoutKeys(event, call.writer.task.claim?.reserved);
    const hooked =
      hooks.task.event.taps.length > 0
        ? await call.writer.patiently(() => hooks.task.event.promise(checkEvent(own), turn))
        : own;
    return output.commandFor(hooked, call.method === 'recover');
  } catch (error) {
    brake.fail(publicError(error, turn.log));
    return undefined;
  }
}

async function storeEvents(call: Call): Promise<Result> {
  const { backend, method, turn, output, writer } = call;
  let events = 0;
  let committedBytes = output.bytes;
  for await (const event of backend[method]?.(turn) ?? []) {
    const command = await commandFor(event, call);
    if (command?.type === 'end') return { kind: 'ended', end: command };

    if (method === 'recover' && events === 0) writer.stream(FOUND_AGAIN);
    if (command) writer.stream(command);
    // Awaiting the disk now and then also keeps a backend that never pauses from starving the event loop.
    if (++events % UNCOMMITTED_EVENTS === 0 || output.bytes - committedBytes > UNCOMMITTED_BYTES) {
      await writer.write([]);
      committedBytes = output.bytes;
    }
  }
  return { kind: call.brake.reason ? 'stopped' : 'finished' };
}

/** Calls `run` or `recover`, and stores what it yields. */
export async function callBackend(call: Call): Promise<Result> {
  const { backend, method, brake } = call;
  try {
    return await storeEvents(call);
  } catch (error) {
    if (error instanceof RouterError) return { kind: 'failed', error };
    // Throwing is how most code reacts to an aborted signal.
    if (brake.reason) return { kind: 'stopped' };
    // A `recover` that breaks has learned nothing about the work.
    const outcome = method === 'recover' ? 'unknown' : undefined;
    return { kind: 'failed', error: errors.backendFailed(backend.name, error, outcome) };
  }
}
