import { isatty } from 'node:tty';
import { noteFor } from '../../adapters/kits/agent/registry.js';
import { findConfigFile, isUserConfig } from '../../config-schema/places.js';
import { hashOfFile } from '../../config-schema/relay-settings.js';
import { assertAgreed, assertNotPlanted, untrusted } from '../../config-schema/trust.js';
import { confirm } from '../output/terminal.js';

const trusts = (file: string): Promise<boolean> =>
  confirm(`${file} can run any code as you. Do you trust it?`);

/** The config file that a command may run, given this `--config`. `undefined` if the environment gives the settings. */
export async function chosenConfig(given: string | undefined): Promise<string | undefined> {
  const file = findConfigFile(given);
  if (file === undefined || given !== undefined) return file;
  assertNotPlanted(file);
  if (isatty(0) && !isUserConfig(file)) await assertAgreed(file, () => trusts(file));
  return file;
}

/**
 * The same, for `--help` and for a word that may be a typing mistake. Neither says that the user wants the folder's
 * config run, so even in a script its text must be one that they have agreed to, or started a router on.
 */
export async function approvedConfig(
  given: string | undefined,
  { mayAsk }: { mayAsk: boolean },
): Promise<string | undefined> {
  if (mayAsk && isatty(0)) return chosenConfig(given);
  const file = findConfigFile(given);
  if (file === undefined || given !== undefined) return file;
  assertNotPlanted(file);
  if (isUserConfig(file)) return file;

  const started = noteFor('configs', file);
  if (!started && !noteFor('trusted', file))
    throw untrusted(file, '`a2a-router start` has not been run on it');
  if (isatty(0) || started?.hash !== hashOfFile(file)) await assertAgreed(file, () => Promise.resolve(false));
  return file;
}
