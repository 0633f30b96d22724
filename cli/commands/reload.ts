import { existsSync, realpathSync } from 'node:fs';
import { errors, resolvePath, RouterError } from '../../core/control/index.js';
import type { Reloaded } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { routersOf } from '../lookup/routers.js';
import { EXIT } from '../output/exit-status.js';
import { print, printJson, table } from '../output/terminal.js';

const realPathOf = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

/** Two files may name one state folder, and a router reads only its own. */
function assertRunsOn(given: string, running: string | undefined): void {
  if (running !== undefined && realPathOf(resolvePath(process.cwd(), given)) === realPathOf(running)) return;
  throw new RouterError(
    'OTHER_CONFIG',
    `The router on that state folder was started on ${running ?? 'no config file'}, and cannot change to another. Stop it with \`a2a-router stop --drain\`, and start it again.`,
  );
}

function summaryOf({ changes, finishing: { length } }: Reloaded, stateDir: string): string {
  if (changes.length === 0) return `Reloaded the router on ${stateDir}. Nothing has changed.`;
  const finishing = length === 1 ? '1 running turn finishes' : `${length} running turns finish`;
  return [
    `Reloaded the router on ${stateDir}.`,
    table(changes.map(({ change, kind, name }) => ['', change, kind, name])),
    ...(length > 0 ? [`${finishing} on the old settings.`] : []),
  ].join('\n');
}

export async function reload(options: { config?: string; force?: boolean; json?: boolean }): Promise<number> {
  const { config, force, json } = options;
  const routers = await routersOf(config);
  const reloaded = [];
  for (const { client, info } of routers) {
    if (!info) continue;
    if (config !== undefined) assertRunsOn(config, info.configFile);
    // As `start` would, this asks in a terminal whether a folder's changed config is trusted.
    else if (info.configFile !== undefined) await chosenConfig(undefined);
    // Only the router, which reads the config, knows which variables are its secrets. It keeps no other.
    const result = await client.reload({ force, isNamed: config !== undefined, environment: process.env });
    reloaded.push({ pid: info.pid, stateDir: client.stateDir, ...result });
    if (!json) print(summaryOf(result, client.stateDir));
  }
  if (reloaded.length === 0)
    throw errors.routerNotRunning(routers.map(({ client }) => client.stateDir).join(' or '));
  if (json) printJson({ reloaded });
  return EXIT.ok;
}
