import { loadFile } from '../config-schema/index.js';
import { handOver } from '../core/store/index.js';
import { resolvePath } from '../core/control/index.js';
import { RouterError } from '../core/index.js';
import type { Postgres } from '../plugins/postgres/index.js';
import { chosenConfig } from './lookup/chosen-config.js';
import { EXIT } from './output/exit-status.js';
import { print, printJson } from './output/terminal.js';

export async function copyToPostgres(flags: {
  config?: string;
  from?: string;
  json?: boolean;
}): Promise<number> {
  const file = await chosenConfig(flags.config);
  const loaded = file === undefined ? undefined : await loadFile(file);
  const plugin = loaded?.config.plugins?.find((one): one is Postgres => one.name === 'postgres');
  if (!loaded || !plugin)
    throw new RouterError('USAGE', 'Give the --config of a router that has the plugin postgres.');
  const from = flags.from === undefined ? loaded.stateDir : resolvePath(process.cwd(), flags.from);
  const counts = await handOver(from, (source) => plugin.copyFrom(source));
  const numbers = Object.entries(counts).map(([kind, count]) => `${kind} ${count}`);
  if (flags.json) printJson({ from, ...counts });
  else print(`Copied ${from}, and read each item back as it was: ${numbers.join(', ')}.`);
  return EXIT.ok;
}
