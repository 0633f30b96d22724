import { backUp } from './backup-file.js';
import { errors, RouterError } from '../../../core/index.js';
import { hasOwnDatabase } from '../../../core/control/state-folder.js';
import { prune as pruneStore } from '../../../core/router/pruning.js';
import { resolvePath } from '../../../core/control/index.js';
import { withOwnStore } from '../../../core/control/stored-tasks.js';
import { EXIT } from '../../output/exit-status.js';
import { routersOf } from '../../lookup/routers.js';
import { note, print, printJson } from '../../output/terminal.js';

interface Flags {
  config?: string;
  json?: boolean;
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function millisecondsOf(age: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?(s|m|h|d)(?:ays?|ours?)?$/.exec(age.trim()) ?? [];
  const ms = Number(count) * (UNIT_MS[unit] ?? NaN);
  if (Number.isNaN(ms))
    throw new RouterError(
      'USAGE',
      `"${age}" is no age. Give a number and a unit, as in 30d, 12h, 90m or 0s.`,
    );
  return ms;
}

export async function prune({ olderThan, config, json }: Flags & { olderThan: string }): Promise<number> {
  const before = Math.round(Date.now() - millisecondsOf(olderThan));
  let pruned = 0;
  for (const { client, info } of await routersOf(config)) {
    const { stateDir } = client;
    pruned +=
      (await (info
        ? client.prune(before)
        : withOwnStore(stateDir, (store) => pruneStore(store, stateDir, before)))) ?? 0;
  }
  if (json) printJson({ pruned });
  else
    print(
      `Removed ${pruned} ${pruned === 1 ? 'task' : 'tasks'} that had ended before ${new Date(before).toISOString()}.`,
    );
  if (!json && pruned > 0)
    note("Backups, worktrees and the agents' own records, as in CODEX_HOME, are not touched.");
  return EXIT.ok;
}

export async function backup(given: string, { config, json }: Flags): Promise<number> {
  if (/[/\\]$/.test(given)) throw new RouterError('USAGE', `Name a file, such as ${given}tasks.sqlite3.`);
  const routers = await routersOf(config);
  const stateDirs = routers.map(({ client }) => client.stateDir).filter(hasOwnDatabase);
  if (stateDirs.length === 0)
    throw errors.nothingStored(routers.map(({ client }) => client.stateDir).join(' or '));

  const backups = [];
  for (const [at, stateDir] of stateDirs.entries()) {
    // With no config there may be two routers, of which the second is the outbound one.
    const file = resolvePath(process.cwd(), at === 0 ? given : `${given}.outbound`);
    const { tasks, open } = await backUp(stateDir, file);
    backups.push({ stateDir, file, tasks, open });
    if (!json) print(`Copied ${tasks} ${tasks === 1 ? 'task' : 'tasks'} from ${stateDir} to ${file}.`);
    if (!json && open > 0)
      note(
        `${open} had not ended. The copy has them as failed with an unknown outcome, so that none runs twice.`,
      );
  }
  if (json) printJson({ backups });
  return EXIT.ok;
}
