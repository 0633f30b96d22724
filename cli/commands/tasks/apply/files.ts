import * as fs from 'node:fs';
import { join } from 'node:path';
import { hasCode, RouterError } from '../../../../core/control/index.js';
import { type Change, type Checkout, fieldsOf } from './checkout.js';
import { refusals } from './refusals.js';

const pathIn = ({ cwd }: Checkout, name: string): Buffer =>
  Buffer.concat([Buffer.from(`${cwd}/`), Buffer.from(name, 'latin1')]);

/** `a/b/c` gives `a`, `a/b` and `a/b/c`. */
const pathsTo = (name: string): string[] =>
  name.split('/').map((_, at, parts) => parts.slice(0, at + 1).join('/'));

function statsOf(path: Buffer): fs.Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** Lists what `apply` itself has staged. That is not the owner's own work, so the next job may be merged into it. */
const ledgerOf = ({ gitDir }: Checkout): string => join(gitDir, 'a2a-router-applied');
const entryOf = ({ version, name }: Change): string => `${version} ${name}`;

/** The staged changes, as those of earlier jobs and the owner's. */
async function stagedChanges(checkout: Checkout, staged: string) {
  const ledger = ledgerOf(checkout);
  const entries = new Set(fs.existsSync(ledger) ? fieldsOf(fs.readFileSync(ledger, 'latin1')) : []);
  const all = await checkout.changes(await checkout.committedTree(), staged);
  return {
    applied: all.filter((change) => entries.has(entryOf(change))),
    owners: all.filter((change) => !entries.has(entryOf(change))),
  };
}

/** What git does not track where the work puts a file. Git itself would write over an ignored one. */
function untrackedInTheWay(checkout: Checkout, changes: Change[]): string[] {
  const deleted = new Set(changes.flatMap(({ status, name }) => (status === 'D' ? name : [])));
  const filesAt = (name: string): string[] =>
    statsOf(pathIn(checkout, name))?.isDirectory()
      ? fs.readdirSync(pathIn(checkout, name), 'latin1').flatMap((child) => filesAt(`${name}/${child}`))
      : [name];
  return changes
    .filter(({ status }) => status === 'A' || status === 'T')
    .flatMap(({ name, status }) => {
      for (const path of pathsTo(name)) {
        const stats = statsOf(pathIn(checkout, path));
        if (!stats) return [];
        if (!stats.isDirectory()) return path === name && status === 'T' ? [] : [path];
      }
      return filesAt(name);
    })
    .filter((name) => !deleted.has(name));
}

function copy(from: Buffer | string, to: Buffer | string): void {
  if (fs.lstatSync(from).isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from, 'buffer'), to);
  else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
}

/** Copies the files aside, and returns the way to put them back. That needs no filter, which may be what has failed. */
function backUp(checkout: Checkout, changes: Change[]): () => void {
  const saved = changes.flatMap(({ name, status }, at) => {
    const [path, backup] = [pathIn(checkout, name), join(checkout.scratch, String(at))];
    if (status === 'A' || statsOf(path)?.isDirectory() !== false) return [];
    copy(path, backup);
    return { name, path, backup, stats: fs.lstatSync(path) };
  });
  const created = [...new Set(changes.flatMap(({ name, status }) => (status === 'A' ? pathsTo(name) : [])))]
    .map((name) => pathIn(checkout, name))
    .filter((path) => !statsOf(path));
  const remove = (path: Buffer): void => {
    if (statsOf(path)) fs.rmSync(path, { recursive: true });
  };
  return () => {
    created.forEach(remove);
    for (const { name, path, backup, stats } of saved) {
      // A folder may have become a link, which must not be followed.
      for (const folder of pathsTo(name)
        .slice(0, -1)
        .map((one) => pathIn(checkout, one))) {
        if (statsOf(folder)?.isDirectory()) continue;
        remove(folder);
        fs.mkdirSync(folder);
      }
      if (statsOf(path)?.ctimeMs === stats.ctimeMs) continue;
      remove(path);
      copy(backup, path);
    }
  };
}

/** Takes the index and the files from the staged tree to `result`: all of them, or none. */
export async function updateFiles(checkout: Checkout, staged: string, result: string, changes: Change[]) {
  await checkout.attempt(['update-index', '-q', '--refresh']);
  const [{ applied, owners }, unstaged] = await Promise.all([
    stagedChanges(checkout, staged),
    checkout.run(['diff-files', '-z', '--name-only', '--ignore-submodules']).then(fieldsOf),
  ]);
  const touched = new Set(changes.map(({ name }) => name));
  const inTheWay = [
    ...[...owners.map(({ name }) => name), ...unstaged].filter((name) => touched.has(name)),
    ...untrackedInTheWay(checkout, changes),
  ];
  if (inTheWay.length > 0) throw refusals.uncommitted(inTheWay);

  const update = ['read-tree', '-m', '-u', staged, result];
  const restore = backUp(checkout, changes);
  // What git itself refuses, such as a file that has just been edited, must not be put back.
  await checkout.run([...update, '--dry-run']);
  // Ctrl-C ends git, and this process stays to put the files back.
  const stay = (): void => undefined;
  process.on('SIGINT', stay).on('SIGTERM', stay);
  const { ok, complaint } = await checkout.attempt(update);
  if (!ok) restore();
  process.off('SIGINT', stay).off('SIGTERM', stay);
  if (!ok)
    throw new RouterError(
      'GIT_FAILED',
      `Git could not write every file, so all are as they were. ${complaint}`,
    );
  const entries = [...applied, ...changes].map((change) => `${entryOf(change)}\0`);
  fs.writeFileSync(ledgerOf(checkout), entries.join(''), 'latin1');
}
