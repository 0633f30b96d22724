import { backUp } from './backup-file.js';
import { hasOwnDatabase } from '../../../core/control/state-folder.js';
import { errors, resolvePath, RouterError } from '../../../core/control/index.js';
import { EXIT } from '../../output/exit-status.js';
import { routersOf } from '../../lookup/routers.js';
import { note, print, printJson } from '../../output/terminal.js';

interface Flags {
  config?: string;
  json?: boolean;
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
