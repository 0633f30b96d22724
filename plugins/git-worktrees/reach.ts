import { basename, dirname, resolve } from 'node:path';
import { type diffs, fileRules, type Reach } from '../../adapters/kits/agent/index.js';
import { type ContextKey, DEFAULT_CALLER, type Host, type Router } from '../../core/index.js';
import { type Options, settingsOf } from './options.js';
import type { Waiting, Worktree } from './worktree/worktree.js';

export interface Setting {
  router: Router;
  host: Host;
  options: Options;
  repositories: diffs.Repositories;
}

interface Folders {
  top: string;
  gitDir: string;
  callers: string[] | undefined;
}

/** The router has several callers, so a repository may hold the work of others. */
export function isShared(router: Router, caller: string): boolean {
  return caller !== DEFAULT_CALLER || router.hooks.authenticate.taps.length > 0;
}

/** The checkout and the git folder of each repository that has worktrees. One that is gone has only its path. */
function foldersOf({ router, host, options, repositories }: Setting): Promise<Folders[]> {
  const all = [
    ...Object.keys(options.repositories ?? {}).map((name) => settingsOf(options, host, name, '')),
    ...(options.agents ?? router.agents)
      .flatMap((agent) => router.describe(agent).workspace ?? [])
      .map((workspace) => settingsOf(options, host, undefined, workspace)),
  ].filter((settings) => settings !== undefined);
  return Promise.all(
    all.map(async ({ path, callers }) => {
      const [cwd = path] = fileRules.realPaths([path]);
      const found = await repositories
        .git(['rev-parse', '--git-common-dir', '--show-cdup'], { cwd })
        .catch(() => '');
      const [gitDir = '', wayUp = ''] = String(found).split('\n');
      return { top: resolve(cwd, wayUp), gitDir: resolve(cwd, gitDir), callers };
    }),
  );
}

/** The repositories that `isClosed` names, and with several callers each git folder, which has the branches of all. */
async function workOfOthers(
  setting: Setting,
  caller: string,
  isClosed: (callers: string[]) => boolean,
): Promise<string[]> {
  const isAmongOthers = isShared(setting.router, caller);
  if (!isAmongOthers && !Object.values(setting.options.repositories ?? {}).some(({ callers }) => callers))
    return [];
  return (await foldersOf(setting)).flatMap(({ top, gitDir, callers }) => {
    if (callers && isClosed(callers)) return [top, gitDir];
    return isAmongOthers ? gitDir : [];
  });
}

/** What a context's agent, its `setup` and its `check` may reach besides the worktree, and what they must not. */
export async function reachOf(
  setting: Setting,
  task: ContextKey & Waiting,
  worktree: Worktree,
): Promise<Reach> {
  const { caller } = task;
  const [reach, others] = await Promise.all([
    worktree.openToAgent(isShared(setting.router, caller), task),
    workOfOthers(setting, caller, (callers) => !callers.includes(caller)),
  ]);
  return { ...reach, hidden: [...new Set([...reach.hidden, ...others])] };
}

/**
 * The same for an agent that works in its own `workspace`, whose repository stays open. One process may serve all of its
 * callers, so what any of them must not read is hidden.
 */
export async function reachInPlace(
  setting: Setting,
  { caller }: ContextKey,
  workspace: string,
): Promise<Reach> {
  const own = fileRules.realPaths([setting.host.resolvePath(workspace)]);
  const isOwn = (path: string): boolean =>
    own.some((folder) => fileRules.isWithin(folder, basename(path) === '.git' ? dirname(path) : path));
  const others = await workOfOthers(setting, caller, () => true);
  return { writable: [], readOnly: [], hidden: others.filter((path) => !isOwn(path)), visible: [] };
}
