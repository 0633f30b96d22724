import { RouterError } from '../../../core/control/index.js';
import { millisecondsOf } from '../../duration.js';
import { routersOf } from '../../lookup/routers.js';
import { EXIT } from '../../output/exit-status.js';
import { note, print, printJson } from '../../output/terminal.js';

interface Flags {
  config?: string;
  json?: boolean;
  olderThan: string;
}

function ageOf(age: string): number {
  const ms = millisecondsOf(age);
  if (ms === undefined)
    throw new RouterError(
      'USAGE',
      `"${age}" is no age. Give a number and a unit, as in 30d, 12h, 90m or 0s.`,
    );
  return ms;
}

async function pruneStopped(stateDir: string, before: number): Promise<number> {
  const { withOwnStore } = await import('../../../core/control/stored-tasks.js');
  const pruning = await import('../../../core/router/pruning.js');
  return (await withOwnStore(stateDir, (store) => pruning.prune(store, stateDir, before))) ?? 0;
}

export async function prune({ olderThan, config, json }: Flags): Promise<number> {
  const before = Math.round(Date.now() - ageOf(olderThan));
  let pruned = 0;
  for (const { client, info } of await routersOf(config))
    pruned += await (info ? client.prune(before) : pruneStopped(client.stateDir, before));
  if (json) printJson({ pruned });
  else
    print(
      `Removed ${pruned} ${pruned === 1 ? 'task' : 'tasks'} that had ended before ${new Date(before).toISOString()}.`,
    );
  if (!json && pruned > 0)
    note("Backups, worktrees and the agents' own records, as in CODEX_HOME, are not touched.");
  return EXIT.ok;
}
