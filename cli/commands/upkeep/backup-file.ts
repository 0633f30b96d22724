import { constants, existsSync } from 'node:fs';
import { copyFile, link, mkdir, mkdtemp, open, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { errors, hasCode, messageOf, RouterError } from '../../../core/api/errors.js';
import { advance, failure } from '../../../core/log/state-machine.js';
import { assertIntact, openDatabase, readDatabase } from '../../../core/store/sqlite/database.js';
import { sqliteStore } from '../../../core/store/sqlite/sqlite-store.js';
import { register } from '../../../adapters/kits/agent/registry.js';
import { databaseIn, hasOwnDatabase } from '../../../core/control/state-folder.js';

export interface Backup {
  tasks: number;
  /** Those that had not ended. */
  open: number;
}

/** An open task goes on after the backup, so a router on the copy must not run it a second time. */
async function sealCopy(file: string): Promise<Backup> {
  const database = openDatabase(file);
  const store = sqliteStore(database);
  try {
    assertIntact(database);
    const end = failure(
      new RouterError(
        'RESTORED_FROM_BACKUP',
        'The router was restored from a backup that was made before this task had ended.',
        { outcome: 'unknown' },
      ),
    );
    let open = 0;
    for (let heads; (heads = await store.heads()).length > 0; open += heads.length)
      await Promise.all(heads.map(({ id }) => store.append(id, (task) => advance(task, [end]))));
    return { tasks: await store.count({}), open };
  } finally {
    await store.close();
  }
}

/** Writes one moment of a state folder's database to a new file. A router that runs on it is not disturbed. */
export async function backUp(stateDir: string, file: string): Promise<Backup> {
  if (!hasOwnDatabase(stateDir)) throw errors.nothingStored(stateDir);
  readDatabase(databaseIn(stateDir)).close();
  let scratch: string | undefined;
  try {
    if (existsSync(file)) throw new Error('it exists already');
    await mkdir(dirname(file), { recursive: true });
    scratch = await mkdtemp(join(dirname(file), '.a2a-backup-'));
    const copy = databaseIn(scratch);
    await writeFile(copy, '', { mode: 0o600 });
    const source = new Database(databaseIn(stateDir), { readonly: true });
    try {
      source.prepare('VACUUM INTO ?').run(copy);
    } finally {
      source.close();
    }
    const backup = await sealCopy(copy);
    register('backups', resolve(file), { file: resolve(file) });
    // Neither overwrites a file. Some file systems have no links.
    await link(copy, file).catch((error: unknown) => {
      if (hasCode(error, 'EEXIST')) throw error;
      return copyFile(copy, file, constants.COPYFILE_EXCL);
    });
    const written = await open(file, 'r+');
    await written.sync().finally(() => written.close());
    return backup;
  } catch (error) {
    const cause = error instanceof RouterError ? (error.cause ?? error) : error;
    throw new RouterError('BACKUP_FAILED', `${file} was not written: ${messageOf(cause)}.`);
  } finally {
    if (scratch) await rm(scratch, { recursive: true, force: true });
  }
}
