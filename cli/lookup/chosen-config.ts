import { isatty } from 'node:tty';
import { findConfigFile, isUserConfig } from '../../config-schema/places.js';
import { assertAgreed, assertNotPlanted } from '../../config-schema/trust.js';
import { typedLine } from '../output/terminal.js';

/** The config file that a command may run, given this `--config`. `undefined` if the environment gives the settings. */
export async function chosenConfig(given: string | undefined): Promise<string | undefined> {
  const file = findConfigFile(given);
  if (file === undefined || given !== undefined) return file;
  assertNotPlanted(file);
  if (isatty(0) && !isUserConfig(file)) {
    const question = `${file} can run any code as you. Do you trust it? [y/N] `;
    await assertAgreed(file, async () => isatty(2) && /^y(es)?$/i.test((await typedLine(question)) ?? ''));
  }
  return file;
}
