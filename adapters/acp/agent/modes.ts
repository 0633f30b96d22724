import type { NewSessionResponse } from '@agentclientprotocol/sdk';
import { acpErrors } from '../errors.js';
import type { Connection } from './connection.js';

/** A session's modes. An agent offers them as such, or as the config option of the category `mode`. */
export interface Modes {
  offered: string[];
  initial: string | undefined;
  configId?: string;
}

export function modesOf({ modes, configOptions }: Omit<NewSessionResponse, 'sessionId'>): Modes {
  const option = configOptions?.find(({ category }) => category === 'mode');
  if (modes || option?.type !== 'select')
    return { offered: modes?.availableModes.map(({ id }) => id) ?? [], initial: modes?.currentModeId };
  const choices = option.options.flatMap((entry) => ('group' in entry ? entry.options : [entry]));
  return { offered: choices.map(({ value }) => value), initial: option.currentValue, configId: option.id };
}

export function assertOffered({ offered }: Modes, mode: string): void {
  if (!offered.includes(mode)) throw acpErrors.unknownMode(mode, offered);
}

export async function setMode(
  connection: Connection,
  sessionId: string,
  modes: Modes,
  mode: string,
): Promise<void> {
  assertOffered(modes, mode);
  const { configId } = modes;
  if (configId === undefined) await connection.request('session/set_mode', { sessionId, modeId: mode });
  else await connection.request('session/set_config_option', { sessionId, configId, value: mode });
}
