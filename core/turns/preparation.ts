import { isDeepStrictEqual } from 'node:util';
import { type Backend, describe } from '../api/backend.js';
import { errors } from '../api/errors.js';
import { ROUTER_KEYS, without } from '../log/metadata.js';
import { hasHadTurn, withActivity } from '../log/state-machine.js';
import type { Activity } from '../model/activity.js';
import { copyOf } from '../model/json.js';
import type { Metadata } from '../model/wire.js';
import type { HeldMessage } from './attempt.js';
import type { TurnControl } from './control.js';
import { asStored, storedActivity } from './output.js';

/** Runs the `prepare` hook. Resolves with the turn's settings, and with what plugins have changed of the task's metadata. */
export async function prepareTurn(
  control: TurnControl,
  backend: Backend,
  message: HeldMessage,
): Promise<{ settings: Metadata; metadata: Metadata }> {
  const { dependencies, agent, writer } = control;
  const { prepare } = dependencies.hooks.task;
  if (prepare.taps.length === 0) return { settings: {}, metadata: {} };
  const { task } = writer;
  const preparation = {
    caller: task.caller,
    agent: task.agent,
    contextId: task.contextId,
    taskId: task.id,
    runsOn: agent.name,
    message: message.get(),
    backend: describe(backend),
    isContinuation: hasHadTurn(task),
    isFallback: backend === agent.fallback,
    baggage: copyOf(task.attempt.baggage ?? {}),
    settings: {},
    metadata: copyOf(task.metadata),
    get signal() {
      return control.signal;
    },
    progress: async (text: string, activity?: Activity) => {
      await writer.write(
        withActivity({ type: 'wait', parts: [{ text }], replaces: true }, storedActivity(activity)),
      );
    },
  };
  const changes = (): Metadata => {
    const isChanged = ([key, value]: [string, unknown]): boolean =>
      !isDeepStrictEqual(value, task.metadata[key]);
    return asStored(
      without(Object.fromEntries(Object.entries(preparation.metadata).filter(isChanged)), ROUTER_KEYS),
    ).copy;
  };
  try {
    await writer.retry(() => prepare.promise(preparation));
  } catch (error) {
    if (control.state.stop) throw errors.stoppedBeforeStart();
    // A plugin that refuses the turn may have noted why.
    await writer.write([{ type: 'progress', metadata: changes() }]);
    throw error;
  }
  return { settings: asStored(preparation.settings).copy, metadata: changes() };
}

/** The keys of the task's metadata that are not a backend's to change. Before the first turn, that is all of them. */
export function reservedKeys({ writer, state }: TurnControl, prepared: Metadata): string[] | undefined {
  const { claim, metadata } = writer.task;
  const isFirstTurn = state.found === 'notBegun' && claim?.backend === undefined;
  const keys = [...(isFirstTurn ? Object.keys(metadata) : (claim?.reserved ?? [])), ...Object.keys(prepared)];
  const own = keys.filter((key) => !ROUTER_KEYS.includes(key));
  return own.length > 0 ? [...new Set(own)] : undefined;
}
