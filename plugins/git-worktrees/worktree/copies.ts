import type { Stats } from 'node:fs';
import { lstat, mkdir, readdir, readlink, realpath, rename, rm, stat, symlink } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { diffs, fileRules } from '../../../adapters/kits/agent/index.js';
import { filesIn, ownIn, type Plan, stateDirOf } from './place.js';
import { copyInto, find, removeFolder } from './system-tools.js';

const { isWithin } = fileRules;

const statsOf = (path: string): Promise<Stats | undefined> => lstat(path).catch(() => undefined);

/** What the owner's checkout ignores and the patterns ask for. A folder has its slash. */
async function wantedIn(git: diffs.Git, owners: diffs.Repository, { copy, signal }: Plan): Promise<string[]> {
  const include = join(owners.top, '.worktreeinclude');
  const patterns = [
    ...((await stat(include).catch(() => undefined))?.isFile() ? [`--exclude-from=${include}`] : []),
    ...copy.map((pattern) => `--exclude=${pattern}`),
  ];
  if (patterns.length === 0 || owners.isBare) return [];
  const matching = async (rules: string[]): Promise<Set<string>> => {
    const args = ['ls-files', '-z', '--others', '--ignored', '--directory', ...rules];
    const config = diffs.pick(owners.settings, diffs.OWNERS_KEYS);
    return new Set(
      diffs.withoutMereFolders(diffs.namesIn(await git(args, { cwd: owners.top, config, signal }))),
    );
  };
  const [ignored, asked] = await Promise.all([matching(['--exclude-standard']), matching(patterns)]);
  const within = (names: Set<string>, others: Set<string>): string[] =>
    [...names].filter((name) => diffs.withFolders(name).some((path) => others.has(path)));
  return [...new Set([...within(asked, ignored), ...within(ignored, asked)])];
}

/** What of `name` has a free place in the worktree. The base may track files where the owner's checkout ignores them. */
async function freePartsOf(name: string, from: string, to: string): Promise<string[]> {
  const path = name.replace(/\/$/, '');
  for (const folder of diffs.withFolders(path).slice(1))
    if ((await statsOf(join(to, folder.slice(0, -1))))?.isDirectory() === false) return [];
  const taken = await statsOf(join(to, path));
  if (!taken) return [name];
  if (!taken.isDirectory() || path === name) return [];
  const parts: string[][] = [];
  for (const entry of await readdir(join(from, path), { withFileTypes: true }))
    if (entry.name !== '.git')
      parts.push(await freePartsOf(`${name}${entry.name}${entry.isDirectory() ? '/' : ''}`, from, to));
  return parts.flat();
}

/** A link into the owner's checkout leads to the same place in the worktree. Any other leads where it did. */
async function redirect(link: string, from: string, to: string): Promise<void> {
  const written = await readlink(link);
  const target = resolve(from, relative(to, dirname(link)), written);
  if (!isAbsolute(written) && isWithin(target, from) && isWithin(resolve(dirname(link), written), to)) return;
  const real = await realpath(target).catch(() =>
    realpath(dirname(target)).then(
      (folder) => join(folder, basename(target)),
      () => target,
    ),
  );
  const inCheckout = [target, real].find((path) => isWithin(path, from));
  const wanted = inCheckout ? relative(dirname(link), join(to, relative(from, inCheckout))) || '.' : target;
  if (wanted === written) return;
  await rm(link);
  await symlink(wanted, link);
}

const pathsIn = (top: string, names: string[]): string[] => names.map((name) => resolve(top, name));
/** The copies wait here, so that they can be made while the tracked files are written. */
const waitingIn = (folder: string): string => join(ownIn(folder), 'copies');

/** Copies the ignored files that the plan and `.worktreeinclude` ask for. Resolves with what to give `moveIn`. */
export async function copyIgnored(git: diffs.Git, owners: diffs.Repository, plan: Plan): Promise<string[]> {
  const { folder, signal } = plan;
  const [from, state] = [owners.top, await realpath(stateDirOf(folder))];
  const byFolder = new Map<string, string[]>();
  for (const name of (await wantedIn(git, owners, plan)).map(diffs.readable)) {
    const path = resolve(from, name);
    // A checkout that no agent writes may hold the state folder.
    const isState = isWithin(state, from) && (isWithin(state, path) || isWithin(path, state));
    if (isState || !(await statsOf(path))) continue;
    const siblings = byFolder.get(dirname(name)) ?? [];
    siblings.push(name);
    byFolder.set(dirname(name), siblings);
  }
  for (const [parent, names] of byFolder) {
    const target = join(waitingIn(folder), parent);
    await mkdir(target, { recursive: true });
    await copyInto(target, pathsIn(from, names), signal);
  }
  return [...byFolder.values()].flat();
}

/** Puts the copies among the tracked files. Resolves with the names of those that had a place there, as git has them. */
export async function moveIn(
  copies: string[],
  owners: diffs.Repository,
  { folder, signal }: Plan,
): Promise<string[]> {
  if (copies.length === 0) return [];
  const [from, to] = [waitingIn(folder), filesIn(folder)];
  const moved: string[] = [];
  for (const copy of copies) {
    for (const name of await freePartsOf(copy, from, to)) {
      await mkdir(join(to, dirname(name)), { recursive: true });
      await rename(resolve(from, name), resolve(to, name));
      moved.push(name);
    }
  }
  await removeFolder(from);
  for (const link of await find(pathsIn(to, moved), ['-type', 'l', '-print0'], signal))
    await redirect(link, owners.top, to);
  return moved.map((name) => Buffer.from(name).toString('latin1'));
}
