import { resolvePath } from '../../adapters/kits/agent/index.js';
import { type Command, RouterError } from '../../core/index.js';
import { handOver } from '../../core/store/index.js';
import type { Postgres } from './index.js';

export const copyToPostgres: Command = {
  name: 'copy-to-postgres',
  description: "copy a stopped router's SQLite state into the config's PostgreSQL, and verify the copy",
  options: { '--from <folder>': "the state folder (default: the config's)" },
  async run({ options, print, ...call }) {
    const config = await call.config();
    const plugin = config?.plugins.find((one): one is Postgres => one.name === 'postgres');
    if (!config || !plugin)
      throw new RouterError('USAGE', 'Give the --config of a router that has the plugin postgres.');
    const from =
      typeof options.from === 'string' ? resolvePath(process.cwd(), options.from) : config.stateDir;
    const counts = await handOver(from, (source) => plugin.copyFrom(source));
    const numbers = Object.entries(counts).map(([kind, count]) => `${kind} ${count}`);
    print(`Copied ${from}, and read each item back as it was: ${numbers.join(', ')}.`);
    return { json: { from, ...counts } };
  },
};
